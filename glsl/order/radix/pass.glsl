// One pass of a radix sort, on one piece of each line. A piece is cut into tiles. One kernel counts each tile's
// digits into a table; once that is scanned, another finds there where each tile's keys go.
#include "../keys.glsl"
#include "../moves.glsl"

// The table has a row for each digit, with the tiles side by side. The scan leaves in one more row how many keys are sorted.
const uint TABLE = 4;
// Only the kernels that count have this slot: how many leading keys are sorted.
const uint WANTED = 5;

uint shift, tiles, first_place;

// Gives the range of the piece's keys that the tile takes.
uvec2 open_tile(const bool counts, const uint line, const uint tile) {
    open_keys();
    shift = own_parameter(0u);
    tiles = own_parameter(1u);
    first_place = own_parameter(4u);
    uint tile_length = own_parameter(2u), first_read = own_parameter(3u);
    uint wanted = counts ? vka_read(WANTED, line, 0u).x : vka_read(TABLE, line, DIGITS * tiles).x;
    uint end = min(max(wanted, first_read) - first_read, vka_length(KEYS));
    return min(uvec2(tile, tile + 1u) * tile_length, end);
}

uint digit_at(const uint line, const uint at) { return digit_of(key_of(vka_read(KEYS, line, at)), shift); }
