#version 450
// For CPU drivers: an invocation takes a tile alone, with its own counters.
#include "pass.glsl"

layout(local_size_x = 8) in;

layout(constant_id = 2) const bool COUNTS = false;

void main() {
    uint line = vka_own_line(), tile = vka_crew_member();
    uvec2 range = open_tile(COUNTS, line, tile);
    if (line >= vka_line_count()) return;
    uint next[DIGITS];
    for (uint digit = 0u; digit < DIGITS; digit++) {
        next[digit] = COUNTS ? 0u : vka_read(TABLE, line, digit * tiles + tile).x - first_place;
    }
    // Tiles start on whole quads.
    for (uint first = range.x; first < range.y; first += 4u) {
        vka_fetch(KEYS, line, first / 4u);
        if (!COUNTS) vka_fetch(VALUES, line, first / 4u);
        [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            Bits element = vka_fetched(KEYS, lane);
            uint digit = digit_of(key_of(element), shift), place = next[digit];
            bool is_key = first + lane < range.y;
            next[digit] = place + uint(is_key);
            if (!COUNTS) vka_write(MOVED_KEYS, line, is_key ? place : ~0u, element);
            if (!COUNTS) vka_write(MOVED_VALUES, line, is_key ? place : ~0u, vka_fetched(VALUES, lane));
        }
    }
    if (!COUNTS) return;
    for (uint digit = 0u; digit < DIGITS; digit++) vka_write(TABLE, line, digit * tiles + tile, Bits(next[digit], 0));
}
