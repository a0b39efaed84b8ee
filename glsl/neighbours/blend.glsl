#include <vkarray/real.glsl>

// The value `fraction` of the way from `near` to `far`. A neighbour of no weight is left out, so its NaN or infinity does not spread,
// and equal neighbours give their own value.
vka_export Real VKA_TYPED(blend)(const Real near, const Real far, const Real fraction) {
    bool is_near = any(bvec2(fraction == Real(0), all(bvec2(vka_bits(near) == vka_bits(far), !vka_is_nan(fraction)))));
    return mix((Real(1) - fraction) * near + fraction * far, near, is_near);
}
