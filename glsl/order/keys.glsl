// The key of an element is an unsigned integer that orders as the element should. Both zeros have one key, and
// so do all NaNs. The first parameters describe the keys, as src/ops/order/keys.rs writes them.
#extension GL_EXT_control_flow_attributes : require
#include <vkarray/lines.glsl>

layout(constant_id = 0) const bool WIDE = false;
layout(constant_id = 1) const bool FLOAT = false;

const uint FIRST_OWN_PARAMETER = 6;

// `sign_bit` and `infinity` are bit patterns of an element's top word. `sign_bit` is 0 for an unsigned dtype.
uint sign_bit, infinity, flip, nan_key;
uvec2 key_mask;

void open_keys() {
    sign_bit = vka_parameter(0u);
    infinity = vka_parameter(1u);
    flip = vka_parameter(2u);
    nan_key = vka_parameter(3u);
    key_mask = uvec2(vka_parameter(4u), WIDE ? vka_parameter(5u) : 0u);
}

uint own_parameter(const uint index) { return vka_parameter(FIRST_OWN_PARAMETER + index); }

bool is_nan(const Bits x) {
    return FLOAT && (WIDE ? x.y & ~VKA_SIGN | uint(x.x != 0u) : x.x & (sign_bit - 1u)) > infinity;
}

uvec2 key_of(const Bits x) {
    uvec2 key = x ^ (WIDE ? uvec2(0, sign_bit) : uvec2(sign_bit, 0));
    // A negative float lies as far below the sign bit as its magnitude.
    if (FLOAT) key = mix(key, vka_neg64(x), bvec2(((WIDE ? x.y : x.x) & sign_bit) != 0u));
    return mix(key ^ flip, uvec2(nan_key), bvec2(is_nan(x))) & key_mask;
}

// The element that has this key. The order must be rising, and the key must not be that of NaN.
Bits element_of(const uvec2 key) {
    Bits x = key ^ (WIDE ? uvec2(0, sign_bit) : uvec2(sign_bit, 0));
    return FLOAT && ((WIDE ? x.y : x.x) & sign_bit) != 0u ? vka_neg64(key) & key_mask : x;
}

const uint DIGITS = 256;

uint digit_of(const uvec2 key, const uint shift) { return (WIDE && shift >= 32u ? key.y : key.x) >> (shift & 31u) & DIGITS - 1u; }
