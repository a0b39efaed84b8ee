#version 450
// An invocation holds the keys of one block of a line. The whole line goes by, and it counts for each key those that go before it.
#include "keys.glsl"
#include "moves.glsl"

layout(local_size_x = 32) in;

const uint QUADS = 8, BLOCK = 4u * QUADS;

#define EACH_QUAD [[unroll]] for (uint quad = 0u; quad < QUADS; quad++)
#define EACH_LANE [[unroll]] for (uint lane = 0u; lane < 4u; lane++)

uvec4 low[QUADS], high[QUADS], ranks[QUADS];

// Which keys of a quad are above `key`. With `wins_ties`, an equal one is too.
bvec4 are_above(const uint quad, const uvec2 key, const bvec4 wins_ties) {
    bvec4 above = mix(greaterThan(low[quad], key.xxxx), wins_ties, equal(low[quad], key.xxxx));
    return WIDE ? mix(greaterThan(high[quad], key.yyyy), above, equal(high[quad], key.yyyy)) : above;
}

void main() {
    open_keys();
    uint line = vka_own_line(), len = vka_length(KEYS), first = vka_crew_member() * BLOCK;
    EACH_QUAD {
        vka_fetch(KEYS, line, first / 4u + quad);
        EACH_LANE {
            uvec2 key = key_of(vka_fetched(KEYS, lane));
            low[quad][lane] = key.x;
            high[quad][lane] = key.y;
        }
        ranks[quad] = uvec4(0);
    }
    // An element of an earlier block wins its ties, so 1 is taken from its key. The key 0 wraps instead, and `before_all` counts it.
    const uvec2 NEVER_BELOW = uvec2(~0u);
    uint before_all = 0u;
    for (uint from = 0u; from < len; from += 4u) {
        vka_fetch(KEYS, line, from / 4u);
        EACH_LANE {
            uvec2 key = key_of(vka_fetched(KEYS, lane));
            before_all += uint(all(bvec2(from < first, key == uvec2(0))));
            key = vka_sub64(key, uvec2(from < first, 0));
            key = mix(key, NEVER_BELOW, bvec2(any(bvec2(from - first < BLOCK, from + lane >= len))));
            EACH_QUAD ranks[quad] += uvec4(WIDE ? are_above(quad, key, bvec4(false)) : greaterThan(low[quad], key.xxxx));
        }
    }
    for (uint at = 0u; at < BLOCK; at++) {
        uvec2 key = key_of(vka_read(KEYS, line, first + at));
        uvec4 counts = uvec4(first + at < len);
        EACH_QUAD ranks[quad] += counts * uvec4(are_above(quad, key, greaterThan(4u * quad + uvec4(0, 1, 2, 3), uvec4(at))));
    }
    // A copy, as a driver keeps an array that a loop indexes in memory.
    uint places[BLOCK];
    EACH_QUAD EACH_LANE places[4u * quad + lane] = before_all + ranks[quad][lane];
    [[dont_unroll]] for (uint at = 0u; at < BLOCK; at++) {
        move(line, first + at, vka_read(KEYS, line, first + at), first + at < len ? places[at] : ~0u);
    }
}
