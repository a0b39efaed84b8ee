// A product of any number of floats. The exponent is kept apart, so that the order of the factors cannot make a part
// overflow or vanish when the product does not. The mantissa is a pair, so that rounding errors do not pile up.
#include "wide.glsl"

struct Product {
    Pair mantissa;
    int exponent;
};

const Product EMPTY_PRODUCT = Product(Pair(1, 0), 0);

Product product_of(const Pair x) {
    int exponent = invertible(vka_exponent(x.x));
    return Product(x * vka_pow2(-exponent), exponent);
}

Product times(const Product a, const Product b) {
    // Far beyond any float's range, and safe to double.
    const int LIMIT = 1 << 29;
    Real plain = a.mantissa.x * b.mantissa.x;
    // Zeros keep their signs, and infinities have no rounding error to keep.
    Product product = product_of(vka_is_normal(plain) ? vka_multiply(a.mantissa, b.mantissa) : Pair(plain, 0));
    return Product(product.mantissa, clamp(a.exponent + b.exponent + product.exponent, -LIMIT, LIMIT));
}
