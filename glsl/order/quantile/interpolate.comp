#version 450
// An invocation gives one quantile of a line, from the sorted line or from the targets that selection found.
// It uses integers alone, so nothing overflows and every device gives the same bits.
#include "position.glsl"
#include "targets.glsl"
#include "../exact_value.glsl"

layout(local_size_x = 32) in;

const uint RESULTS = 0, SOURCE = 1, KEEPS = 2;

layout(constant_id = 2) const bool IS_SORTED = false;
// The format of the elements, as `value_of` takes it.
layout(constant_id = 3) const uint FORMAT = 0;
// Whether to give the two neighbours and the weight, in place of the quantile.
layout(constant_id = 4) const bool NEIGHBOURS = false;

// Whether the host has found the positions. The second target of each q then has the weight in place of its rank.
layout(constant_id = 5) const bool IS_PLACED = false;
// Whether each quantile is an integer among the elements, which is given as it is.
layout(constant_id = 6) const bool KEEPS_INTEGERS = false;

uvec2 result_format() { return FLOAT && !WIDE ? VKA_F32 : VKA_F64; }

// The number of elements of a sorted line that count. A binary search finds the first NaN, as NaNs are sorted last.
uint count_of_sorted(const uint line) {
    uint len = vka_length(SOURCE), n = 0u;
    for (uint step = 1u << findMSB(max(len, 1u)); step > 0u; step /= 2u) {
        if (n + step <= len && !is_nan(vka_read(SOURCE, line, n + step - 1u))) n += step;
    }
    return counted(n, vka_read(KEEPS, line, 0u).x);
}

// x as a signed multiple of 2^exponent.
uvec2 in_units(const VkaSoft x, const int exponent) {
    uvec2 size = vka_shr64(vka_shr64(x.digits, 1u), min(exponent - x.exponent - 1, 63));
    return x.negative ? vka_neg64(size) : size;
}

Bits between(const VkaSoft a, const VkaSoft b, const uvec2 weight) {
    Bits lowest = vka_pack(a, result_format()), highest = vka_pack(b, result_format());
    if (weight == uvec2(0) || lowest == highest) return lowest;
    if (a.special || b.special) {
        return vka_pack(VkaSoft(!b.special, true, 0, uvec2(a.special && b.special, 0)), result_format());
    }
    // Two spare bits keep the gap within a signed integer.
    int exponent = max(a.exponent, b.exponent) + 2;
    uvec2 from = in_units(a, exponent), to = in_units(b, exponent), gap = vka_sub64(to, from);
    uvec4 share = add128(times(uvec4(gap, 0, 0), weight.x), times(uvec4(0, gap, 0), weight.y));
    uvec2 sum = vka_add64(from, share.zw);
    // The smaller neighbour may have lost digits, and the result must not pass it.
    if (sum == from) return lowest;
    if (sum == to) return highest;
    return vka_pack(VkaSoft(vka_is_negative64(sum), false, exponent, vka_abs64(sum)), result_format());
}

void main() {
    open_keys();
    uint line = vka_own_line(), q = vka_crew_member();
    uint n = IS_SORTED ? count_of_sorted(line) : vka_read(SOURCE, line, 1u).y;
    Position position = position_of(q, max(n, 1u));
    if (IS_PLACED) position.weight = vka_read(SOURCE, line, (2u * q + 1u) * TARGET_VALUES + 1u);
    uvec2 below = IS_SORTED ? key_of(vka_read(SOURCE, line, position.below)) : vka_read(SOURCE, line, 2u * q * TARGET_VALUES);
    uvec2 above = IS_SORTED ? key_of(vka_read(SOURCE, line, position.above)) : vka_read(SOURCE, line, (2u * q + 1u) * TARGET_VALUES);
    VkaSoft a = value_of(element_of(below), FORMAT), b = value_of(element_of(above), FORMAT);
    if (n == 0u) a = b = VkaSoft(false, true, 0, uvec2(1, 0));
    if (NEIGHBOURS) {
        vka_write(RESULTS, line, 3u * q, vka_pack(a, result_format()));
        vka_write(RESULTS, line, 3u * q + 1u, vka_pack(b, result_format()));
        vka_write(RESULTS, line, 3u * q + 2u, vka_pack(VkaSoft(false, false, -64, position.weight), result_format()));
    } else {
        vka_write(RESULTS, line, q, KEEPS_INTEGERS ? element_of(below) : between(a, b, position.weight));
    }
}
