#version 450
// f64 arithmetic for a device that has none. src/link/soft_float64 calls these functions in place of the instructions of
// the same names. A number is its two words. Every result is IEEE's, rounded to nearest, with subnormals.
// The arithmetic has no branch, as the invocations of a GPU would take different ones.
#include <vkarray/internal/soft_float.glsl>

// Set for SwiftShader, whose compile time grows with the square of a basic block's length.
layout(constant_id = 100) const bool VKA_WANTS_SHORT_BLOCKS = false;

// Returns `result`, after a loop whose only purpose is to end the basic block. The loop runs once, as no sum or product
// is a NaN with these digits.
#define RETURN_IN_OWN_BLOCK(result)                      \
    if (!VKA_WANTS_SHORT_BLOCKS) return result;          \
    Bits value;                                          \
    do value = result; while (value == Bits(1, NAN.y));  \
    return value;

const uint INFINITE = 0x7ff00000u;
const Bits NAN = Bits(0, 0x7ff80000u), ONE = Bits(0, 0x3ff00000u);
// An estimate in f32 is within 7 parts in 2^23 on any driver. Times this, it is never too large.
const float CAUTION = 1.0 - 1.0 / 1048576.0;

#define EITHER(a, b) any(bvec2(a, b))
#define BOTH(a, b) all(bvec2(a, b))
#define PICK(condition, a, b) mix(b, a, bvec2(condition))
#define SIZE(v) Bits(v.x, v.y & ~VKA_SIGN)
#define FIELD(v) int(v.y >> 20 & 0x7ffu)
#define IS_ZERO(v) ((v.x | v.y << 1) == 0u)
#define IS_NAN(v) ((v.y & ~VKA_SIGN | min(v.x, 1u)) > INFINITE)
#define IS_SPECIAL(v) ((v.y & INFINITE) == INFINITE)

bool below(const uvec2 a, const uvec2 b) { return mix(a.y < b.y, a.x < b.x, a.y == b.y); }
int leading_zeros(const uvec2 a) { return mix(31 - findMSB(a.y), 63 - findMSB(a.x), a.y == 0u); }

// A shift by 1 to 31 places.
#define UP(a, by) uvec2(a.x << by, a.y << by | a.x >> (32 - by))

uvec2 shifted_up(const uvec2 a, const int by) {
    uint n = uint(by) & 31u, low = a.x << n;
    return PICK(by < 32, uvec2(low, a.y << n | a.x >> 1 >> (31u - n)), uvec2(0, low));
}

// Shifts right by 0 or more places. The last bit is set if any set bit is lost, so that rounding still sees it.
uvec2 shifted_down(const uvec2 a, const int by) {
    uint n = uint(min(by, 63)) & 31u;
    uvec2 near = PICK(by < 32, a, uvec2(a.y, 0));
    uint lost = near.x << 1 << (31u - n) | mix(a.x, 0u, by < 32);
    return uvec2(near.x >> n | near.y << 1 << (31u - n) | min(lost, 1u), near.y >> n);
}

// The 53 digits of x as an integer. Those of a subnormal have no leading one.
uvec2 digits_of(const Bits x) { return uvec2(x.x, x.y & 0xfffffu | min(x.y & INFINITE, 0x100000u)); }

// The digits of x with their leading one at bit 52, and in z the exponent field that then goes with them.
uvec3 normalised(const Bits x) {
    uvec2 digits = digits_of(x);
    int missing = leading_zeros(digits) - 11;
    return uvec3(shifted_up(digits, missing) | uvec2(0, 0x100000u), max(FIELD(x), 1) - missing);
}

// Rounds away the last ten bits of `digits`, whose leading one is at bit 62 unless `field` is 1 and the result subnormal.
// That one, and any carry out of the fraction, add themselves to the exponent field.
Bits rounded(const uvec2 digits, const int field) {
    uint low = digits.x + 0x1ffu + (digits.x >> 10 & 1u), high = digits.y + uint(low < digits.x);
    return PICK(field < 0x7ff, Bits(low >> 10 | high << 22, (high >> 10) + (uint(field - 1) << 20)), Bits(0, INFINITE));
}

// Like `rounded`, for a leading one at bit 61 or 62 and any field. The field is that of a one at bit 62.
Bits rounded_anywhere(const uvec2 digits, const int field) {
    bool is_low = digits.y < 0x40000000u;
    int own = field - int(is_low);
    return rounded(shifted_down(PICK(is_low, UP(digits, 1), digits), max(1 - own, 0)), max(own, 1));
}

// A result of this size and sign, unless the arguments make it zero, infinite or NaN.
Bits settled(const Bits size, const uint sign, const bool is_zero, const bool is_infinite, const bool has_nan) {
    Bits result = PICK(EITHER(is_zero, is_infinite), Bits(0, mix(0u, INFINITE, is_infinite)), size);
    return PICK(EITHER(has_nan, BOTH(is_zero, is_infinite)), NAN, Bits(result.x, result.y | sign & VKA_SIGN));
}

vka_export Bits negate(const Bits x) { return Bits(x.x, x.y ^ VKA_SIGN); }
vka_export Bits absolute(const Bits x) { return SIZE(x); }
vka_export Bits select(const bool condition, const Bits a, const Bits b) { return PICK(condition, a, b); }

Bits sum_of(const Bits a, const Bits b) {
    bool swaps = below(SIZE(a), SIZE(b)), subtracts = int(a.y ^ b.y) < 0;
    Bits large = PICK(swaps, b, a), small = PICK(swaps, a, b);
    int field = max(FIELD(large), 1);
    // Bit 62 is left free for a carry.
    uvec2 first = digits_of(large), second = digits_of(small);
    first = UP(first, 9);
    second = shifted_down(UP(second, 9), field - max(FIELD(small), 1));
    uvec2 sum = PICK(subtracts, vka_sub64(first, second), vka_add64(first, second));
    int missing = min(leading_zeros(sum) - 1, field);
    Bits size = rounded(shifted_up(sum, missing), field + 1 - missing);
    Bits result = PICK(sum == uvec2(0), Bits(0, a.y & b.y & VKA_SIGN), Bits(size.x, size.y | large.y & VKA_SIGN));
    bool is_nan = EITHER(IS_NAN(large), BOTH(IS_SPECIAL(small), subtracts));
    return PICK(IS_SPECIAL(large), PICK(is_nan, NAN, large), result);
}

vka_export Bits add(const Bits a, const Bits b) { RETURN_IN_OWN_BLOCK(sum_of(a, b)) }
vka_export Bits subtract(const Bits a, const Bits b) { return add(a, negate(b)); }

Bits product_of(const Bits a, const Bits b) {
    // If both are subnormal, the product is zero. So only the smaller has to be normalised.
    bool swaps = (a.y & INFINITE) < (b.y & INFINITE);
    Bits large = PICK(swaps, b, a), small = PICK(swaps, a, b);
    uvec3 second = normalised(small);
    uvec2 x = digits_of(large), y = UP(second.xy, 10);
    x = UP(x, 11);
    uvec2 low = vka_mul32(x.x, y.x), cross = vka_mul32(x.y, y.x);
    uvec2 middle = vka_add64(vka_add64(vka_mul32(x.x, y.y), uvec2(low.y, 0)), uvec2(cross.x, 0));
    uvec2 high = vka_add64(vka_add64(vka_mul32(x.y, y.y), uvec2(cross.y, 0)), uvec2(middle.y, 0));
    Bits size = rounded_anywhere(uvec2(high.x | min(low.x | middle.x, 1u), high.y), FIELD(large) + int(second.z) - 1022);
    return settled(size, a.y ^ b.y, IS_ZERO(small), IS_SPECIAL(large), EITHER(IS_NAN(a), IS_NAN(b)));
}

vka_export Bits multiply(const Bits a, const Bits b) { RETURN_IN_OWN_BLOCK(product_of(a, b)) }

// Vulkan lets `fma` round twice, and the built-in functions allow for that.
vka_export Bits multiply_add(const Bits a, const Bits b, const Bits c) { return add(multiply(a, b), c); }

// One step of a long division in digits of 18 bits. The quotient is in xy, and the remainder in zw. The digit is estimated
// in f32 and may be short, but the remainder is exact, and stays below twice the divisor.
uvec4 divided_further(const uvec4 so_far, const uvec2 divisor, const float inverse) {
    uint digit = uint(int(float(int(so_far.w << 9 | so_far.z >> 23)) * inverse));
    return uvec4(vka_add64(UP(so_far.xy, 18), uvec2(digit, 0)), vka_sub64(UP(so_far.zw, 18), vka_mul64(divisor, uvec2(digit, 0))));
}

// A quotient or a root that is short by at most 1, made whole and moved up by 8 places. It is short if `remainder`
// reaches `step`. Its last bit says whether it is still inexact.
uvec2 corrected(const uvec2 estimate, const uvec2 remainder, const uvec2 step) {
    bool is_short = !below(remainder, step);
    uvec2 digits = vka_add64(estimate, uvec2(is_short, 0));
    return UP(digits, 8) | uvec2(remainder != PICK(is_short, step, uvec2(0)), 0);
}

vka_export Bits divide(const Bits a, const Bits b) {
    uvec3 x = normalised(a), y = normalised(b);
    float inverse = CAUTION * 524288.0 / float(int(y.y << 10 | y.x >> 22));
    uvec4 done = divided_further(uvec4(0, 0, x.xy), y.xy, inverse);
    done = divided_further(divided_further(done, y.xy, inverse), y.xy, inverse);
    Bits size = rounded_anywhere(corrected(done.xy, done.zw, y.xy), int(x.z - y.z) + 1023);
    bool is_zero = EITHER(IS_ZERO(a), IS_SPECIAL(b)), is_infinite = EITHER(IS_SPECIAL(a), IS_ZERO(b));
    return settled(size, a.y ^ b.y, is_zero, is_infinite, EITHER(IS_NAN(a), IS_NAN(b)));
}

// The root of x in [1, 4) is found in units of 2^-20, then 2^-37, then 2^-54. Each step divides the exact remainder by twice
// the root, in f32. The remainders are small, so only the low bits of the squares are needed.
vka_export Bits root(const Bits a) {
    uvec3 parts = normalised(a);
    uvec2 x = PICK((parts.z & 1u) == 0u, UP(parts.xy, 1), parts.xy);
    float rough = float(int(x.y << 9 | x.x >> 23)) * (1.0 / 536870912.0), inverse = CAUTION * inversesqrt(rough);
    uvec2 first = uvec2(int(rough * inverse * 1048576.0), 0);
    float gap = float(int((x.y << 20 | x.x >> 12) - first.x * first.x));
    uvec2 second = vka_add64(UP(first, 17), uvec2(int(gap * inverse * (1.0 / 16.0)), 0));
    uvec2 remainder = vka_sub64(UP(x, 22), vka_mul64(second, second));
    gap = float(int(remainder.y << 22 | remainder.x >> 10));
    uvec2 third = vka_add64(UP(second, 17), uvec2(int(gap * inverse * (1.0 / 2048.0)), 0));
    remainder = vka_sub64(uvec2(0, x.x << 24), vka_mul64(third, third));
    Bits size = rounded(corrected(third, remainder, UP(third, 1) | uvec2(1, 0)), (int(parts.z) - 1023 >> 1) + 1023);
    return PICK(IS_ZERO(a), a, PICK(int(a.y) < 0, NAN, PICK(IS_SPECIAL(a), a, size)));
}

vka_export Bits inverse_root(const Bits x) { return divide(ONE, root(x)); }

vka_export bool is_nan(const Bits x) { return IS_NAN(x); }
vka_export bool is_infinite(const Bits x) { return SIZE(x) == Bits(0, INFINITE); }

vka_export bool equal_to(const Bits a, const Bits b) { return EITHER(BOTH(a == b, !IS_NAN(a)), IS_ZERO((a | b))); }
vka_export bool unequal_to(const Bits a, const Bits b) { return !equal_to(a, b); }

// Bits that are in the order of the numbers, with -0 below +0.
#define RANK(v) (v ^ uvec2(int(v.y) >> 31, int(v.y) >> 31 | int(VKA_SIGN)))

vka_export bool less_than(const Bits a, const Bits b) {
    return all(bvec4(below(RANK(a), RANK(b)), !IS_ZERO((a | b)), !IS_NAN(a), !IS_NAN(b)));
}

vka_export bool greater_than(const Bits a, const Bits b) { return less_than(b, a); }
vka_export bool at_most(const Bits a, const Bits b) { return EITHER(less_than(a, b), equal_to(a, b)); }
vka_export bool at_least(const Bits a, const Bits b) { return at_most(b, a); }
vka_export bool less_or_greater(const Bits a, const Bits b) { return EITHER(less_than(a, b), less_than(b, a)); }

vka_export Bits lesser(const Bits a, const Bits b) { return PICK(less_than(b, a), b, a); }
vka_export Bits greater(const Bits a, const Bits b) { return PICK(less_than(a, b), b, a); }
vka_export Bits clamped(const Bits x, const Bits low, const Bits high) { return lesser(greater(x, low), high); }
vka_export Bits sign_of(const Bits x) { return PICK(IS_ZERO(x), x, Bits(0, ONE.y | x.y & VKA_SIGN)); }
vka_export Bits step_at(const Bits edge, const Bits x) { return PICK(less_than(x, edge), Bits(0), ONE); }
vka_export Bits blend(const Bits a, const Bits b, const Bits share) { return multiply_add(a, subtract(ONE, share), multiply(b, share)); }

// The whole number next to x, on the side of zero or on the other.
Bits whole(const Bits x, const bool away) {
    uvec2 kept = shifted_up(uvec2(~0u), clamp(1075 - FIELD(x), 0, 52));
    Bits small = Bits(0, x.y & VKA_SIGN | mix(0u, ONE.y, BOTH(away, !IS_ZERO(x))));
    return PICK(FIELD(x) < 1023, small, PICK(away, vka_add64(x, ~kept), x) & kept);
}

vka_export Bits round_to_zero(const Bits x) { return whole(x, false); }
vka_export Bits round_down(const Bits x) { return whole(x, int(x.y) < 0); }
vka_export Bits round_up(const Bits x) { return whole(x, int(x.y) >= 0); }
vka_export Bits fraction(const Bits x) { return subtract(x, round_down(x)); }
vka_export Bits modulo(const Bits a, const Bits b) { return subtract(a, multiply(b, round_down(divide(a, b)))); }

// A sum with 2^52 has no room for a fraction.
vka_export Bits round_to_even(const Bits x) {
    const Bits SHIFT = Bits(0, 0x43300000u);
    return PICK(FIELD(x) < 1075, subtract(add(SIZE(x), SHIFT), SHIFT) | Bits(0, x.y & VKA_SIGN), x);
}

vka_export Bits from_uint(const uint n) {
    int top = findMSB(n);
    return PICK(n == 0u, Bits(0), shifted_up(uvec2(n, 0), 52 - top) + uvec2(0, top + 1022 << 20));
}

vka_export Bits from_int(const int n) { return from_uint(mix(uint(n), 0u - uint(n), n < 0)) | Bits(0, uint(n) & VKA_SIGN); }
vka_export uint to_uint(const Bits x) { return vka_shr64(digits_of(x), uint(clamp(1075 - FIELD(x), 0, 63))).x; }
vka_export int to_int(const Bits x) { return int(mix(to_uint(x), 0u - to_uint(x), int(x.y) < 0)); }

vka_export Bits from_float(const float x) { return vka_pack(vka_unpack(Bits(floatBitsToUint(x), 0), VKA_F32), VKA_F64); }
vka_export float to_float(const Bits x) { return uintBitsToFloat(vka_pack(vka_unpack(x, VKA_F64), VKA_F32).x); }
