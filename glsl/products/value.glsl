// The values that a sum of products is made of: reals; or 64-bit integers if INTEGERS is defined; or with WORDS, words, of which a
// factor has four bytes.

#ifdef INTEGERS
#define Value Bits
Value value_of(const Bits bits) { return bits; }
Bits bits_of(const Value value) { return value; }
Value multiply_add(const Value a, const Value b, const Value c) { return vka_add64(vka_mul64(a, b), c); }
Value plus(const Value a, const Value b) { return vka_add64(a, b); }
#elif defined(WORDS)
#define Value uint
layout(constant_id = 30) const bool LEFT_IS_SIGNED = false;
layout(constant_id = 31) const bool RIGHT_IS_SIGNED = false;
// A placeholder, which gives the sum of the products of the bytes. The linker defines it, by those two constants.
uint vka_dot_bytes(const uint left, const uint right) { return 0u; }
Value value_of(const Bits bits) { return bits.x; }
Bits bits_of(const Value value) { return Bits(value, 0); }
Value multiply_add(const Value a, const Value b, const Value c) { return vka_dot_bytes(a, b) + c; }
#else
#include <vkarray/real.glsl>
#define Value Real
Value value_of(const Bits bits) { return vka_real(bits); }
Bits bits_of(const Value value) { return vka_bits(value); }
Value multiply_add(const Value a, const Value b, const Value c) { return fma(a, b, c); }
Value plus(const Value a, const Value b) { return a + b; }
#endif

// A placeholder, which stores four neighbours in a row of a slot. It drops those that lie outside.
void vka_write_quad(const uint slot, const uint line, const uint row, const uint quad, const uvec4 low, const uvec4 high) {}

void write_values(const uint slot, const uint line, const uint row, const uint quad, const Value a, const Value b, const Value c, const Value d) {
    uvec4 first = uvec4(bits_of(a), bits_of(b)), second = uvec4(bits_of(c), bits_of(d));
    vka_write_quad(slot, line, row, quad, uvec4(first.xz, second.xz), uvec4(first.yw, second.yw));
}
