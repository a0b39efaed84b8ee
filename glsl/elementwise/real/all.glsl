// The element functions of floats. But for the approximate ones, they rest on +, -, * and the corrected division
// and square root, never on GLSL's own exp, log, pow or sin, whose accuracy and special values vary by driver.

#extension GL_EXT_control_flow_attributes : require
#include <vkarray/real.glsl>

#define UNARY(name) vka_export Real VKA_TYPED(name)(const Real x)
#define BINARY(name) vka_export Real VKA_TYPED(name)(const Real a, const Real b)
#define CALL(name) VKA_TYPED(name)

// One term of Horner's rule.
#define TERM(coefficient) p = fma(p, t, Real(coefficient));

#if VKA_REAL == 64
#define BY_WIDTH(for_f32, for_f64) (for_f64)

// The terms that the macro `list` applies its argument to. With f64 in software they are a loop, as each is hundreds of instructions.
// Written out, a few series take a GPU's driver seconds to compile, and overflow the stack that SwiftShader allows a kernel.
layout(constant_id = 129) const bool VKA_LOOPS_OVER_TERMS = false;
#define LISTED(coefficient) , coefficient
#define TERMS(list)                                                                           \
    if (VKA_LOOPS_OVER_TERMS) {                                                               \
        const Real coefficients[] = Real[](0.0LF list(LISTED));                               \
        [[dont_unroll]] for (int at = 1; at < coefficients.length(); at++) TERM(coefficients[at]) \
    } else {                                                                                  \
        list(TERM)                                                                            \
    }
#else
#define BY_WIDTH(for_f32, for_f64) (for_f32)
#endif

const Real ZERO = Real(0), HALF = Real(0.5), ONE = Real(1), TWO = Real(2);

// The integer mantissa of a finite, non-zero x, and the power of two of its last digit.
uvec2 digits_of(const Real x, out int exponent) {
    uvec2 one = vka_shl64(uvec2(1, 0), VKA_FRACTION_BITS);
    uvec2 fraction = vka_bits(x) & vka_sub64(one, uvec2(1, 0));
    exponent = max(vka_exponent(x), 1 - VKA_BIAS) - VKA_FRACTION_BITS;
    return vka_is_normal(x) ? fraction | one : fraction;
}

// |x|, or `limit` if that is less. GLSL's `min` need not know of infinity.
Real size_up_to(const Real x, const Real limit) { return mix(limit, vka_abs(x), vka_abs(x) < limit); }

// Converts a whole number below 2^22 in size to an int, by a sum that leaves it in the last digits. A plain conversion
// would be slow, as lavapipe converts one invocation's float at a time.
int small_integer(const Real k) {
    const Real SHIFT = BY_WIDTH(12582912.0, 6755399441055744.0LF);
    precise Real shifted = k + SHIFT;
    return int(vka_bits(shifted).x - vka_bits(SHIFT).x);
}

#include "basic.glsl"
#include "remainder.glsl"
#include "exponential.glsl"
#include "logarithm.glsl"
#include "power.glsl"
#include "trigonometry.glsl"
#include "angles.glsl"
#include "hyperbolic.glsl"
#include "gaussian.glsl"
#include "activation.glsl"
#include "approximate.glsl"
