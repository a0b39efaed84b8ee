#version 450
// Gathers, in a few words for each place of the result, what its values add up to or which of them wins.
// Only integer atomics are used, so the order of the values cannot matter.
#include <vkarray/lines.glsl>

layout(local_size_x = 64) in;

// The slots. FIRSTS has the place at index 0 of the axis, and RANKS has a value's index along that axis.
const uint INDICES = 0, VALUES = 1, FIRSTS = 2, RANKS = 3, TALLIES = 4;
// The parameters. All but the last have two words.
const uint EXTENT = 0, STRIDE = 2, FIRST_PLACE = 4, PLACES = 6;

const uint ADDS = 0, RANKS_HIGH_WORD = 1, RANKS_LOW_WORD = 2, NAMES_WINNER = 3;
layout(constant_id = 0) const uint PASS = ADDS;
// The words of a value that are added up or ranked: 0 to 2. A winner's rank, plus one, follows them.
layout(constant_id = 1) const uint VALUE_WORDS = 0;
layout(constant_id = 2) const bool SIGNED_INDICES = false;
layout(constant_id = 3) const bool LEAST = false;
layout(constant_id = 4) const bool SIGNED = false;
layout(constant_id = 5) const bool FLOAT = false;
// Whether the stride is 1, which spares a wide product.
layout(constant_id = 6) const bool UNIT_STRIDE = false;

const bool WIDE = VALUE_WORDS == 2u;
const uint WORDS = VALUE_WORDS + (PASS == ADDS ? 0u : 1u);

uvec2 wide_parameter(const uint index) { return uvec2(vka_parameter(index), vka_parameter(index + 1u)); }

// The best value has the greatest key, and NaN is best. A value of one word is in the high one.
uvec2 key_of(const Bits bits) {
    uvec2 x = WIDE ? bits : uvec2(0, bits.x);
    bool is_nan = FLOAT && (x.y & ~VKA_SIGN | uint(x.x != 0u)) > (WIDE ? 0x7ff00000u : 0x7f800000u);
    uvec2 key = x ^ uvec2(0, SIGNED || FLOAT ? VKA_SIGN : 0u);
    if (FLOAT && vka_is_negative64(x)) key = ~x;
    return (LEAST ? ~key : key) | (0u - uint(is_nan));
}

void tally(const uint at, const Bits value, const uint rank) {
    if (PASS == ADDS) {
        uint before = vka_atomic_add(TALLIES, 0u, at, value.x);
        if (WIDE) vka_atomic_add(TALLIES, 0u, at + 1u, value.y + uint(before > ~value.x));
    }
    if (PASS != ADDS) {
        uvec2 key = key_of(value);
        if (PASS == RANKS_HIGH_WORD) vka_atomic_max(TALLIES, 0u, at, key.y);
        bool leads = true;
        if (PASS >= RANKS_LOW_WORD && VALUE_WORDS > 0u) leads = vka_read(TALLIES, 0u, at).x == key.y;
        if (PASS == NAMES_WINNER && WIDE) leads = leads && vka_read(TALLIES, 0u, at + 1u).x == key.x;
        if (PASS == RANKS_LOW_WORD && leads) vka_atomic_max(TALLIES, 0u, at + 1u, key.x);
        if (PASS == NAMES_WINNER && leads) vka_atomic_max(TALLIES, 0u, at + VALUE_WORDS, rank + 1u);
    }
}

// Each workgroup takes a stretch of the values.
void main() {
    uint count = vka_length(INDICES), run = (count + vka_crew_size() - 1u) / vka_crew_size();
    uint first = gl_WorkGroupID.x * run * gl_WorkGroupSize.x, end = min(first + run * gl_WorkGroupSize.x, count);
    uvec2 extent = wide_parameter(EXTENT), stride = wide_parameter(STRIDE), first_place = wide_parameter(FIRST_PLACE);
    for (uint i = first + gl_LocalInvocationIndex; i < end; i += gl_WorkGroupSize.x) {
        uvec2 index = vka_read(INDICES, 0u, i);
        if (SIGNED_INDICES) index = vka_add64(index, extent & uint(int(index.y) >> 31));
        uvec2 along = UNIT_STRIDE ? index : vka_mul64(index, stride);
        uvec2 place = vka_sub64(vka_add64(vka_read(FIRSTS, 0u, i), along), first_place);
        if (all(bvec3(vka_less64(index, extent), place.y == 0u, place.x < vka_parameter(PLACES)))) {
            tally(place.x * WORDS, vka_read(VALUES, 0u, i), vka_read(RANKS, 0u, i).x);
        }
    }
}
