#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#include <vkarray/lines.glsl>
#include <vkarray/real.glsl>

// A workgroup sums a line. Only subgroupAdd drops its rounding errors, and in a group this small it
// makes too few to pass the bound, in whatever order it adds.
const uint GROUP = 32;
layout(local_size_x = GROUP) in;

const uint X = 0, SUM = 1, CARRY = 2, SKIPS_NAN = 0;

// Subgroups may be of any size, and partly filled, so there may be one for each invocation.
shared float subtotals[GROUP];

// subgroupAdd need not keep infinity and NaN, so they go round it as flags.
float subgroup_total(const float x) {
    const uint ABOVE = 1, BELOW = 2, BOTH = 3;
    uint own = vka_is_finite(x) ? 0u : vka_is_nan(x) ? BOTH : vka_has_sign(x) ? BELOW : ABOVE;
    uint flags = subgroupOr(own);
    float total = subgroupAdd(own == 0u ? x : 0.0);
    if (flags == ABOVE) total = vka_infinity();
    if (flags == BELOW) total = vka_neg(vka_infinity());
    return flags == BOTH ? vka_nan() : total;
}

void main() {
    uint line = vka_own_line(), member = vka_crew_member();
    bool skips_nan = vka_parameter(SKIPS_NAN) != 0u;
    Pair share = Pair(0);
    for (uint i = member; i < vka_length(X); i += GROUP) {
        float x = vka_real(vka_read(X, line, i));
        vka_accumulate(share, skips_nan && vka_is_nan(x) ? 0.0 : x);
    }
    float subtotal = subgroup_total(vka_total(share));
    if (subgroupElect()) subtotals[gl_SubgroupID] = subtotal;
    barrier();
    if (member != 0u) return;

    Pair total = uintBitsToFloat(vka_read(CARRY, line, 0u));
    for (uint i = 0u; i < gl_NumSubgroups; i++) vka_accumulate(total, subtotals[i]);
    vka_write(CARRY, line, 0u, floatBitsToUint(total));
    if (vka_is_last_piece()) vka_write(SUM, line, 0u, vka_bits(vka_total(total)));
}
