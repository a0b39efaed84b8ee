// Unsigned integers that order as floats do. The zeros share one, and NaN has the greatest.
#include <vkarray/bits.glsl>

uvec2 key_of(const Bits x, const bool is_wide) {
    uvec2 bits = is_wide ? x : uvec2(0, x.x);
    bool is_nan = (bits.y & ~VKA_SIGN | uint(bits.x != 0u)) > (is_wide ? 0x7ff00000u : 0x7f800000u);
    return (vka_is_negative64(bits) ? vka_neg64(bits) : bits | uvec2(0, VKA_SIGN)) | (0u - uint(is_nan));
}
