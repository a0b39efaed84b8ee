#ifndef VKA_DIVISOR_GLSL
#define VKA_DIVISOR_GLSL

#include <vkarray/internal/place.glsl>

// Division by multiplication, for dividends below 2^31.
struct VkaDivisor {
    uint value;
    uint magic;
    uint shift;
};

VkaDivisor vka_divisor(const uint at) {
    uint value = vka_param(at);
    return VkaDivisor(value, vka_param(at + 1u), uint(findMSB(value - 1u) + 1));
}

// The quotient and the remainder.
uvec2 vka_split(const uint n, const VkaDivisor divisor) {
    uint quotient = (vka_mul32(n, divisor.magic).y + n) >> divisor.shift;
    return uvec2(quotient, n - quotient * divisor.value);
}

#endif
