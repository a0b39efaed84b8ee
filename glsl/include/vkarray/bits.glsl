// Values as raw bits, and 64-bit integer arithmetic from 32-bit words.
#ifndef VKA_BITS_GLSL
#define VKA_BITS_GLSL

// An element of any dtype: low word first. Types of up to 32 bits use only `x`, signed ones
// sign-extended to it.
#define Bits uvec2

const uint VKA_SIGN = 0x80000000u;

uvec2 vka_add64(const uvec2 a, const uvec2 b) {
    uint low = a.x + b.x;
    return uvec2(low, a.y + b.y + uint(low < a.x));
}

uvec2 vka_sub64(const uvec2 a, const uvec2 b) {
    return uvec2(a.x - b.x, a.y - b.y - uint(a.x < b.x));
}

uvec2 vka_neg64(const uvec2 a) { return vka_sub64(uvec2(0), a); }

bool vka_is_negative64(const uvec2 a) { return int(a.y) < 0; }

uvec2 vka_abs64(const uvec2 a) { return vka_is_negative64(a) ? vka_neg64(a) : a; }

bool vka_less64(const uvec2 a, const uvec2 b) { return a.y == b.y ? a.x < b.x : a.y < b.y; }

// The full product of two words.
uvec2 vka_mul32(const uint a, const uint b) {
    uint high, low;
    umulExtended(a, b, high, low);
    return uvec2(low, high);
}

// The low 64 bits of the product.
uvec2 vka_mul64(const uvec2 a, const uvec2 b) {
    return vka_mul32(a.x, b.x) + uvec2(0, a.x * b.y + a.y * b.x);
}

// Shifts by 0 to 63 bits. The double shift avoids shifting a word by 32, which is undefined.
uvec2 vka_shl64(const uvec2 a, const uint by) {
    uint n = by & 31u;
    uvec2 near = uvec2(a.x << n, a.y << n | a.x >> 1 >> (31u - n));
    return by < 32u ? near : uvec2(0, near.x);
}

uvec2 vka_shr64(const uvec2 a, const uint by) {
    uint n = by & 31u;
    uvec2 near = uvec2(a.x >> n | a.y << 1 << (31u - n), a.y >> n);
    return by < 32u ? near : uvec2(near.y, 0);
}

// The place of the highest set bit, or -1 for zero.
int vka_msb64(const uvec2 a) { return a.y != 0u ? 32 + findMSB(a.y) : findMSB(a.x); }

#endif
