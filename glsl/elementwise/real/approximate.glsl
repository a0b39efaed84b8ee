// The hardware's own instructions. None exists for f64.

#if VKA_REAL == 64
#define APPROXIMATELY(name) CALL(name)
#else
#define APPROXIMATELY(name) name
#endif

UNARY(approx_exp) { return APPROXIMATELY(exp)(x); }
UNARY(approx_log) { return APPROXIMATELY(log)(x); }
UNARY(approx_sin) { return APPROXIMATELY(sin)(x); }
UNARY(approx_cos) { return APPROXIMATELY(cos)(x); }
BINARY(approx_pow) { return APPROXIMATELY(pow)(a, b); }
#if VKA_REAL == 64
UNARY(approx_recip) { return CALL(recip)(x); }
UNARY(approx_rsqrt) { return CALL(rsqrt)(x); }
#else
UNARY(approx_recip) { return ONE / x; }
UNARY(approx_rsqrt) { return inversesqrt(x); }
#endif
// Some drivers divide two exponentials, which overflow.
UNARY(approx_tanh) { return APPROXIMATELY(tanh)(VKA_REAL == 64 ? x : vka_copysign(size_up_to(x, Real(20)), x)); }
