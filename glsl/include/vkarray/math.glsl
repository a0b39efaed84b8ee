// The library's own exp, log, log1p and pow. Unlike GLSL's, they have the same bounds and special values on
// every driver, and exist for f64. Define VKA_REAL as 64 before including this for f64.
#ifndef VKA_MATH_GLSL
#define VKA_MATH_GLSL

#include <vkarray/real.glsl>

// Placeholders. The linker puts the element functions of these names in their place.
Real VKA_TYPED(vka_library_exp)(const Real x) { return x; }
Real VKA_TYPED(vka_library_log)(const Real x) { return x; }
Real VKA_TYPED(vka_library_log1p)(const Real x) { return x; }
Real VKA_TYPED(vka_library_pow)(const Real base, const Real exponent) { return base; }

Real vka_exp(const Real x) { return VKA_TYPED(vka_library_exp)(x); }
Real vka_log(const Real x) { return VKA_TYPED(vka_library_log)(x); }
Real vka_log1p(const Real x) { return VKA_TYPED(vka_library_log1p)(x); }
Real vka_pow(const Real base, const Real exponent) { return VKA_TYPED(vka_library_pow)(base, exponent); }

#endif
