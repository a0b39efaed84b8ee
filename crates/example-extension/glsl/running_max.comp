#version 450
#include <vkarray/named_lines.glsl>
#include <vkarray/real.glsl>

layout(local_size_x = 64) in;
VKA_INPUT(float, elements);
VKA_OUTPUT(float, values);
VKA_OUTPUT(int64, positions);
// This takes the maximum and its position from one piece of a line to the next.
VKA_CARRY(2, so_far);

void main() {
    uint line = vka_own_line();
    if (line >= vka_line_count()) return;
    float best = vka_real(vka_read(so_far.slot, line, 0u));
    Bits best_position = vka_read(so_far.slot, line, 1u), start = vka_piece_start();
    for (uint i = 0u; i < vka_shape(elements); i++) {
        float x = vka_at(elements, line, i);
        Bits position = vka_add64(start, Bits(i, 0));
        // The first NaN wins, and stays.
        if (position == Bits(0) || (!vka_is_nan(best) && (vka_is_nan(x) || x > best))) {
            best = x;
            best_position = position;
        }
        vka_set(values, line, i, best);
        vka_set(positions, line, i, best_position);
    }
    vka_write(so_far.slot, line, 0u, vka_bits(best));
    vka_write(so_far.slot, line, 1u, best_position);
}
