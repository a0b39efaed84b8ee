#version 450
#include <vkarray/lines.glsl>
#include <vkarray/real.glsl>

layout(local_size_x = 64) in;

// The slots. The carry takes the maximum and its position from one piece of a line to the next.
const uint X = 0, VALUES = 1, POSITIONS = 2, CARRY = 3;

void main() {
    uint line = vka_own_line();
    if (line >= vka_line_count()) return;
    float best = vka_real(vka_read(CARRY, line, 0u));
    Bits best_position = vka_read(CARRY, line, 1u), start = vka_piece_start();
    for (uint i = 0u; i < vka_length(X); i++) {
        float x = vka_real(vka_read(X, line, i));
        Bits position = vka_add64(start, Bits(i, 0));
        // The first NaN wins, and stays.
        if (position == Bits(0) || (!vka_is_nan(best) && (vka_is_nan(x) || x > best))) {
            best = x;
            best_position = position;
        }
        vka_write(VALUES, line, i, vka_bits(best));
        vka_write(POSITIONS, line, i, best_position);
    }
    vka_write(CARRY, line, 0u, vka_bits(best));
    vka_write(CARRY, line, 1u, best_position);
}
