#version 450
// Evenly spaced edges between two ends. Each is worked out in integers and rounded once, so every device agrees.
#include <vkarray/lines.glsl>
#include "../order/exact_value.glsl"
#include "../reduce/exact/wide.glsl"

layout(local_size_x = 64) in;

// The slots. The ends of the range are f64, or integers of 64 bits.
const uint ENDS = 0, EDGES = 1;

layout(constant_id = 0) const uint EXPONENT_BITS = 8;
layout(constant_id = 1) const uint FRACTION_BITS = 23;
// Whether the ends are the extremes of the finite elements, and so are NaN if there are none.
layout(constant_id = 2) const bool FOUND = false;

// The format of the ends, as `value_of` takes it.
layout(constant_id = 3) const uint ENDS_FORMAT = 0;

#define FORMAT uvec2(EXPONENT_BITS, FRACTION_BITS)

const VkaSoft ZERO = VkaSoft(false, false, -2000, uvec2(0)), ONE = VkaSoft(false, false, -63, uvec2(0, VKA_SIGN));

uvec4 negated_if(const bool negates, const uvec4 x) { return negates ? add128(~x, uvec4(1, 0, 0, 0)) : x; }

// factor * x in units of 2^exponent, which leave 94 bits for the larger end. The last bit stands for any that are lost.
uvec4 term(const VkaSoft x, const int factor, const int exponent) {
    uint drop = min(exponent - x.exponent + 64, 128);
    uvec2 low = drop < 64u ? vka_shl64(x.digits, 64u - drop) : drop < 128u ? vka_shr64(x.digits, drop - 64u) : uvec2(0);
    uvec2 high = drop < 64u ? vka_shr64(x.digits, drop) : uvec2(0);
    low.x |= uint(drop > 64u && vka_shl64(x.digits, 128u - drop) != uvec2(0));
    uvec4 product = add128(mul128(low, uvec2(abs(factor), 0)), uvec4(0, 0, vka_mul64(high, uvec2(abs(factor), 0))));
    return negated_if(x.negative != factor < 0, product);
}

// (a * factors.x + b * factors.y) / divisor, with its leading digit at the top.
VkaSoft combination(const VkaSoft a, const VkaSoft b, const ivec2 factors, const uint divisor) {
    int exponent = max(a.exponent, b.exponent) - 30, bit = 128;
    uvec4 sum = add128(term(a, factors.x, exponent), term(b, factors.y, exponent));
    bool is_negative = int(sum.w) < 0;
    sum = negated_if(is_negative, sum);
    uvec2 digits = uvec2(0);
    uint rest = 0u;
    for (; digits.y < 1u << 28 && (sum != uvec4(0) || rest != 0u); bit--) {
        rest = rest << 1 | sum.w >> 31;
        sum = shl128(sum, 1u);
        digits = vka_shl64(digits, 1u) | uvec2(rest >= divisor, 0);
        rest -= rest >= divisor ? divisor : 0u;
    }
    int unused = 63 - max(vka_msb64(digits), 0);
    return VkaSoft(is_negative, false, exponent + bit - unused, vka_shl64(digits, unused) | uvec2(sum != uvec4(0) || rest != 0u, 0));
}

// An end that the edges' dtype can reach. An integer is rounded away from the range, which must not lose it.
VkaSoft end_of_range(const bool is_upper) {
    VkaSoft end = value_of(vka_read(ENDS, 0u, uint(is_upper)), ENDS_FORMAT);
    if ((end.digits.x & 0x7ffu) != 0u) {
        uvec2 digits = vka_add64(vka_shr64(end.digits, 11u), uvec2(is_upper != end.negative, 0));
        end = value_of(vka_pack(VkaSoft(end.negative, false, end.exponent + 11, digits), VKA_F64), 64u | 11u << 8);
    }
    VkaSoft largest = VkaSoft(end.negative, false, vka_bias(FORMAT) - 63, vka_shl64(uvec2(~0u), 63u - FRACTION_BITS));
    bool is_beyond = end.exponent == largest.exponent ? vka_less64(largest.digits, end.digits) : end.exponent > largest.exponent;
    if (is_beyond && !end.special) end = largest;
    return end;
}

// The floor of x in units of 2^unit, or its ceiling, as a signed integer. The units are larger than x's last digit.
uvec2 in_units(const VkaSoft x, const int unit, const bool ceils) {
    uint dropped = uint(clamp(unit - x.exponent, 1, 64));
    uvec2 size = vka_shr64(vka_shr64(x.digits, dropped - 1u), 1u);
    size = vka_add64(size, uvec2(ceils != x.negative && vka_shl64(x.digits, 64u - dropped) != uvec2(0), 0));
    return x.negative ? vka_neg64(size) : size;
}

bool is_less(const uvec2 a, const uvec2 b) { return vka_is_negative64(vka_sub64(a, b)); }

// Where a range has too few floats for its bins, the edges are multiples of a unit that the dtype holds, around the range.
// Twice the last digit still serves if they pass into the next binade, and the top binade has none after it.
VkaSoft spread_edge(const VkaSoft first, const VkaSoft last, const int last_digit, const int at, const int bins) {
    bool is_top = last_digit == vka_bias(FORMAT) - int(FRACTION_BITS);
    int unit = last_digit + int(!is_top);
    uvec2 start = in_units(first, unit, false);
    int needed = int(in_units(last, unit, true).x - start.x), stride = (needed + bins - 1) / bins;
    start = vka_sub64(start, uvec2((stride * bins - needed) / 2, 0));
    uvec2 largest = vka_shr64(uvec2(~0u), 63u - FRACTION_BITS), latest = vka_sub64(largest, uvec2(stride * bins, 0));
    if (is_less(latest, start)) start = latest;
    if (is_less(start, vka_neg64(largest))) start = vka_neg64(largest);
    uvec2 edge = vka_add64(start, uvec2(stride * at, 0));
    return VkaSoft(vka_is_negative64(edge), false, unit, vka_abs64(edge));
}

void main() {
    VkaSoft low = end_of_range(false), high = end_of_range(true);
    if (FOUND && low.special) low = ZERO, high = ONE;
    bool is_finite = !low.special && !high.special;
    VkaSoft width = combination(low, high, ivec2(-1, 1), 1u), first = low, last = high;
    // Equal ends are moved apart by a half each.
    bool is_point = width.digits == uvec2(0);
    if (is_point) {
        high = ONE;
        first = combination(low, ONE, ivec2(2, -1), 2u);
        last = combination(low, ONE, ivec2(2, 1), 2u);
    }
    int bins = int(vka_length(EDGES)) - 1;
    int last_digit = max(vka_unpack(vka_pack(first, FORMAT), FORMAT).exponent, vka_unpack(vka_pack(last, FORMAT), FORMAT).exponent);
    bool is_crowded = is_less(vka_sub64(in_units(last, last_digit, false), in_units(first, last_digit, true)), uvec2(bins, 0));
    for (int at = int(vka_crew_member()); at <= bins; at += int(vka_crew_size())) {
        VkaSoft edge = combination(low, high, is_point ? ivec2(2 * bins, 2 * at - bins) : ivec2(bins - at, at), is_point ? 2 * bins : bins);
        if (at == 0) edge = first;
        if (at == bins) edge = last;
        if (is_crowded) edge = spread_edge(first, last, last_digit, at, bins);
        if (!is_finite || width.negative) edge = VkaSoft(false, true, 0, uvec2(1, 0));
        vka_write(EDGES, 0u, at, vka_pack(edge, FORMAT));
    }
}
