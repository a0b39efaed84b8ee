#version 450
// An invocation transforms the tiles of one quad of the matrices, and stores that quad in each point's matrix.
#include "winograd.glsl"

const uint TRANSFORMED = 1;

void main() {
    begin_patches();
    uint quads = matrix_columns() / 4u, own_row = gl_GlobalInvocationID.x / quads, quad = gl_GlobalInvocationID.x - own_row * quads;
    float each[4][6][6];
    EACH(lane, 4u) {
        uvec2 at = uvec2(own_row, 4u * quad + lane);
        Offset corner = offset_of_corner(corner_of(ROWS_ARE_TILES ? at.x : at.y), ROWS_ARE_TILES ? at.y : at.x);
        clear_tile();
        EACH(row, POINTS) EACH(column, POINTS) tile[row][column] = source_at(corner, row, column);
        TRANSFORM(of_source)
        each[lane] = tile;
    }
    EACH(row, POINTS) EACH(column, POINTS) {
        uint at = own_row < matrix_rows() ? (row * POINTS + column) * matrix_rows() + own_row : ~0u;
        write_values(TRANSFORMED, 0u, at, quad, each[0][row][column], each[1][row][column], each[2][row][column], each[3][row][column]);
    }
}
