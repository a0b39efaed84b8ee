#version 450
// A line is the 3 x 3 weights of one pair of channels, and their transform.
#include "winograd.glsl"

const uint WEIGHTS = 0, TRANSFORMED = 1;

void main() {
    uint line = vka_own_line();
    clear_tile();
    EACH(tap, 9u) tile[tap / 3u][tap % 3u] = value_of(vka_read(WEIGHTS, line, tap));
    TRANSFORM(of_weights)
    EACH(row, POINTS) EACH(column, POINTS) vka_write(TRANSFORMED, line, row * POINTS + column, bits_of(tile[row][column]));
}
