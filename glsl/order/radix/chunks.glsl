// A workgroup moves a tile a chunk at a time. It orders the chunk in shared memory first, so that neighbours
// write to neighbouring places. Define PARTS before including this, and `rank` after.
#include "pass.glsl"

layout(local_size_x = 128) in;

const uint GROUP = 128, CHUNK = 2048, PART = CHUNK / PARTS;

// An entry for each key of the chunk. It has the key's digit, then its rank among its part's keys of that digit, and
// then which key moves to this position. After those, each invocation has a spare one.
shared uint entries[CHUNK + GROUP];
const uint RANK_SHIFT = 8, SOURCE_SHIFT = 20;

// For each part and digit: first how many keys it has, and later where they start in the ordered chunk.
shared uint counts[PARTS * DIGITS];
// For each digit, the distance from a position in the ordered chunk to its place in the output.
shared uint distances[DIGITS];
shared uint sums[GROUP];

// Adds the ranks to the first `len` entries, and fills `counts`, which are zeros.
void rank(const uint len);

uint sum_before(const uint own, const uint value) {
    uint sum = value;
    for (uint gap = 1u; gap < GROUP; gap *= 2u) {
        sums[own] = sum;
        barrier();
        if (own >= gap) sum += sums[own - gap];
        barrier();
    }
    return sum - value;
}

// An invocation looks after two digits. `next` says where the tile's next keys with those go.
void place_digits(const uint own, inout uvec2 next) {
    uvec2 totals = uvec2(0);
    for (uint at = 2u * own; at < PARTS * DIGITS; at += DIGITS) totals += uvec2(counts[at], counts[at + 1u]);
    uvec2 starts = sum_before(own, totals.x + totals.y) + uvec2(0, totals.x);
    distances[2u * own] = next.x - starts.x, distances[2u * own + 1u] = next.y - starts.y;
    next += totals;
    for (uint at = 2u * own; at < PARTS * DIGITS; at += DIGITS) {
        uvec2 in_part = uvec2(counts[at], counts[at + 1u]);
        counts[at] = starts.x, counts[at + 1u] = starts.y;
        starts += in_part;
    }
}

void main() {
    uint line = vka_own_line(), tile = vka_crew_member() / GROUP, own = gl_LocalInvocationIndex;
    uvec2 range = open_tile(false, line, tile);
    uint row = 2u * own * tiles + tile;
    uvec2 next = uvec2(vka_read(TABLE, line, row).x, vka_read(TABLE, line, row + tiles).x) - first_place;
    for (uint first = range.x; first < range.y; first += CHUNK) {
        uint len = min(range.y - first, CHUNK);
        for (uint at = own; at < len; at += GROUP) entries[at] = digit_at(line, first + at);
        for (uint at = own; at < PARTS * DIGITS; at += GROUP) counts[at] = 0u;
        barrier();
        rank(len);
        barrier();
        place_digits(own, next);
        barrier();
        for (uint at = own; at < len; at += GROUP) {
            // Another invocation may be adding its top bits.
            uint entry = atomicOr(entries[at], 0u) % (1u << SOURCE_SHIFT);
            atomicOr(entries[counts[at / PART * DIGITS + entry % DIGITS] + (entry >> RANK_SHIFT)], at << SOURCE_SHIFT);
        }
        barrier();
        for (uint at = own; at < len; at += GROUP) {
            uint source = entries[at] >> SOURCE_SHIFT;
            move(line, first + source, vka_read(KEYS, line, first + source), at + distances[entries[source] % DIGITS]);
        }
        barrier();
    }
}
