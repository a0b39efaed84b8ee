// Winograd's transforms for 3 x 3 taps, which turn a tile of TILE x TILE results into (TILE + 2)^2 multiplications for each channel.
// They evaluate polynomials at 0, at 1 and -1, and at infinity; or for tiles of 4, at the points below.

#extension GL_EXT_control_flow_attributes : require
#define VKA_REAL 32
#include <vkarray/lines.glsl>
#include "../products/value.glsl"

layout(local_size_x = 64) in;

const uint SOURCE = 0, FIRST_OF_PATCHES = 6;
#include "../products/patches.glsl"

layout(constant_id = 0) const uint TILE = 2;
const uint POINTS = TILE + 2u;
// Whether the rows of the transformed matrices are tiles, and their columns channels. Otherwise it is the other way round.
layout(constant_id = 1) const bool ROWS_ARE_TILES = false;

// With the signs, these points magnify rounding errors a quarter as much as 1 and 2 do, and their powers are exact.
const float A = 0.625, B = 1.5, A2 = A * A, B2 = B * B;

// A row or a column of a tile, of which only the first places may be used.
#define Strip float[6]

Strip of_weights(const Strip g) {
    if (TILE == 2u) return Strip(g[0], 0.5 * (g[0] + g[2] + g[1]), 0.5 * (g[0] + g[2] - g[1]), g[2], 0, 0);
    vec2 even = g[0] + vec2(A2, B2) * g[2], odd = vec2(A, B) * g[1];
    const vec2 SCALES = 0.5 / (vec2(A2, B2) * vec2(A2 - B2, B2 - A2));
    vec2 above = SCALES * (even + odd), below = SCALES * (even - odd);
    return Strip(g[0] * (1.0 / (A2 * B2)), above.x, below.x, above.y, below.y, g[2]);
}

Strip of_source(const Strip d) {
    if (TILE == 2u) return Strip(d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1], 0, 0);
    vec2 even = d[4] - vec2(B2, A2) * d[2], odd = vec2(A, B) * (d[3] - vec2(B2, A2) * d[1]);
    vec2 ends = A2 * B2 * vec2(d[0], d[1]) - (A2 + B2) * vec2(d[2], d[3]) + vec2(d[4], d[5]);
    return Strip(ends.x, even.x + odd.x, even.x - odd.x, even.y + odd.y, even.y - odd.y, ends.y);
}

Strip of_products(const Strip m) {
    if (TILE == 2u) return Strip(m[0] + m[1] + m[2], m[1] - m[2] + m[3], 0, 0, 0, 0);
    vec2 even = vec2(m[1], m[3]) + vec2(m[2], m[4]), odd = vec2(m[1], m[3]) - vec2(m[2], m[4]);
    return Strip(m[0] + even.x + even.y, A * odd.x + B * odd.y, A2 * even.x + B2 * even.y, A * A2 * odd.x + B * B2 * odd.y + m[5], 0, 0);
}

Strip tile[6];

// Transforms each row of `tile`, and then each column.
#define TRANSFORM(strip)                                                                                            \
    EACH(pass, 2u) {                                                                                                \
        Strip rows[6];                                                                                              \
        EACH(row, 6u) rows[row] = strip(tile[row]);                                                                 \
        EACH(row, 6u) EACH(column, 6u) tile[row][column] = rows[column][row];                                       \
    }

void clear_tile() { EACH(row, 6u) EACH(column, 6u) tile[row][column] = 0.0; }

// The rows and the columns of each point's matrix.
uint matrix_rows() { return vka_parameter(0u); }
uint matrix_columns() { return vka_parameter(1u); }

// The first column and the first row of results that the tile of this number has, and its image.
uvec3 corner_of(uint number) {
    uint across = take(number, vka_divisor(VKA_FIRST_PARAMETER + 2u)), down = take(number, vka_divisor(VKA_FIRST_PARAMETER + 4u));
    return uvec3(TILE * across, TILE * down, number);
}

Offset offset_of_corner(const uvec3 corner, const uint channel) {
    return offset_by(uvec3(spatial[0].first + corner.x, spatial[1].first + corner.y, 0), corner.z * image_stride + channel * channel_stride);
}

float source_at(const Offset corner, const uint row, const uint column) { return patch_element(corner, offset_by(uvec3(column, row, 0), 0u)); }
