#include <vkarray/real.glsl>

// What rounding a b leaves out, or 0 if that overflows.
vka_export Real VKA_TYPED(product_error)(const Real a, const Real b) {
    Real error = vka_two_product(a, b).y;
    return vka_is_finite(error) ? error : Real(0);
}
