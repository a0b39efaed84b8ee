#version 450
// Decides which indirect dispatches run. Each gets its own counts of workgroups if a value on the device lies in its interval, and zeros otherwise.
#include <vkarray/lines.glsl>

layout(local_size_x = 1) in;

// The slots, and the parameters of one entry, as src/dispatch/gating.rs lists them.
const uint VALUE = 0, COUNTS = 1, OPENINGS = 2;
const uint LEAST = 0, MOST = 1, GRID = 2, ENTRY_WORDS = 5;

void main() {
    uint value = vka_read(VALUE, 0u, 0u).x;
    for (uint entry = 0u; entry < vka_length(COUNTS) / 3u; entry++) {
        uint first = entry * ENTRY_WORDS;
        bool is_open = value >= vka_parameter(first + LEAST) && value <= vka_parameter(first + MOST);
        for (uint axis = 0u; axis < 3u; axis++) {
            vka_write(COUNTS, 0u, 3u * entry + axis, Bits(is_open ? vka_parameter(first + GRID + axis) : 0u, 0));
        }
    }
    vka_write(OPENINGS, 0u, 0u, vka_add64(vka_read(OPENINGS, 0u, 0u), Bits(value != 0u, 0)));
}
