// 128-bit unsigned arithmetic, low word first.

#include <vkarray/bits.glsl>

// Adds with the carry in, and leaves the carry out.
uint add_word(const uint a, const uint b, inout uint carry) {
    uint partial = a + b, sum = partial + carry;
    carry = uint(partial < a) | uint(sum < partial);
    return sum;
}

uvec4 add_carrying(const uvec4 a, const uvec4 b, inout uint carry) {
    uint x = add_word(a.x, b.x, carry), y = add_word(a.y, b.y, carry);
    uint z = add_word(a.z, b.z, carry), w = add_word(a.w, b.w, carry);
    return uvec4(x, y, z, w);
}

uvec4 add128(const uvec4 a, const uvec4 b) {
    uint carry = 0u;
    return add_carrying(a, b, carry);
}

// The bits that shifting left by 0 to 31 pushes out of each word.
uvec4 overflow(const uvec4 a, const uint by) { return a >> 1 >> (31u - by); }

uvec4 shl128(const uvec4 a, const uint by) { return a << by | uvec4(0, overflow(a, by).xyz); }

// The full product.
uvec4 mul128(const uvec2 a, const uvec2 b) {
    uvec4 ends = uvec4(vka_mul32(a.x, b.x), vka_mul32(a.y, b.y));
    return add128(add128(ends, uvec4(0, vka_mul32(a.x, b.y), 0)), uvec4(0, vka_mul32(a.y, b.x), 0));
}

// Multiplies `low` by `factor`, and leaves what does not fit in `high`.
void multiply(inout uvec4 low, out uvec4 high, const uvec2 factor) {
    uvec4 lower = mul128(low.xy, factor), upper = add128(mul128(low.zw, factor), uvec4(lower.zw, 0, 0));
    low = uvec4(lower.xy, upper.xy);
    high = uvec4(upper.zw, 0, 0);
}
