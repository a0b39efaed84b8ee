#version 450
// Stands in for `vka_mul32` where `umulExtended` is slow.

vka_export uvec2 product_by_halves(const uint a, const uint b) {
    uint a_low = a & 0xffffu, a_high = a >> 16, b_low = b & 0xffffu, b_high = b >> 16;
    uint first = a_high * b_low + (a_low * b_low >> 16);
    uint second = a_low * b_high + (first & 0xffffu);
    return uvec2(a * b, a_high * b_high + (first >> 16) + (second >> 16));
}
