#version 450
// Evenly spaced edges between two ends. Each is worked out in integers and rounded once, so every device agrees.
#include <vkarray/lines.glsl>
#include "../order/exact_value.glsl"
#include "../reduce/exact/wide.glsl"

layout(local_size_x = 64) in;

// The ends are f64.
const uint ENDS = 0, EDGES = 1;

layout(constant_id = 0) const uint EXPONENT_BITS = 8;
layout(constant_id = 1) const uint FRACTION_BITS = 23;
// Whether the ends are the extremes of the finite elements, and so are NaN if there are none.
layout(constant_id = 2) const bool FOUND = false;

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

// (a * factors.x + b * factors.y) / divisor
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
    return VkaSoft(is_negative, false, exponent + bit, digits | uvec2(sum != uvec4(0) || rest != 0u, 0));
}

void main() {
    VkaSoft low = value_of(vka_read(ENDS, 0u, 0u), 64u | 11u << 8), high = value_of(vka_read(ENDS, 0u, 1u), 64u | 11u << 8);
    if (FOUND && low.special) low = ZERO, high = ONE;
    VkaSoft width = combination(low, high, ivec2(-1, 1), 1u);
    int bins = int(vka_length(EDGES)) - 1;
    for (int at = int(vka_crew_member()); at <= bins; at += int(vka_crew_size())) {
        // Equal ends are moved apart by a half each.
        bool is_point = width.digits == uvec2(0);
        VkaSoft other = high;
        if (is_point) other = ONE;
        VkaSoft edge = combination(low, other, is_point ? ivec2(2 * bins, 2 * at - bins) : ivec2(bins - at, at), is_point ? 2 * bins : bins);
        if (!is_point && at == 0) edge = low;
        if (!is_point && at == bins) edge = high;
        if (low.special || high.special || width.negative) edge = VkaSoft(false, true, 0, uvec2(1, 0));
        vka_write(EDGES, 0u, at, vka_pack(edge, uvec2(EXPONENT_BITS, FRACTION_BITS)));
    }
}
