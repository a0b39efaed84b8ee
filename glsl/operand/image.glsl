// Reads an image as the row-major array [height, width, channels], with the loads of input.glsl.

#extension GL_EXT_samplerless_texture_functions : require
#include <vkarray/math.glsl>
#include "quad.glsl"

layout(binding = 0) uniform Texture image;

layout(constant_id = 1) const uint CHANNELS = 1;
layout(constant_id = 2) const uint ENCODING = 0;
// The encodings that are decoded here, numbered as in src/dtype/texel.rs. The others are taken as the device gives
// them.
const uint UNORM_8 = 0, SRGB_8 = 1, UNORM_10 = 2, DEPTH_16 = 3;

// The width, and what divides by it, come before the record.
uint width, multiplier, shift;

vka_export void begin_image() {
    begin();
    width = vka_param(RECORD - 3u);
    multiplier = vka_param(RECORD - 2u);
    shift = vka_param(RECORD - 1u);
}

// Devices divide and apply the sRGB curve only roughly. So the code is recovered, and decoded here.
float code_of(const float x, const float largest) { return floor(x * largest + 0.5); }

float grown(const float x, const float by) { return x + x * by; }

// This is code / largest, correctly rounded, for every code of 2, 8, 10 or 16 bits. It divides only constants.
#define UNORM(x, largest) grown(code_of(x, largest) * (1.0 / (largest + 1.0)), 1.0 / largest)

float from_srgb(const float rough) {
    float curved = mix(1.055 * pow(max(rough, 0.001), 1.0 / 2.4) - 0.055, 12.92 * rough, rough <= 0.0031308);
    float code = code_of(curved, 255.0), above_toe = vka_pow((code + 14.025) * (1.0 / 269.025), 2.4);
    return mix(mix(above_toe, code * (1.0 / 3294.6), code <= 10.0), 1.0, code == 255.0);
}

uint decoded(const uint fetched, const bool is_alpha) {
    float x = uintBitsToFloat(fetched);
    if (ENCODING == UNORM_8) return floatBitsToUint(UNORM(x, 255.0));
    if (ENCODING == SRGB_8) return floatBitsToUint(mix(from_srgb(x), UNORM(x, 255.0), is_alpha));
    if (ENCODING == UNORM_10) return floatBitsToUint(mix(UNORM(x, 1023.0), UNORM(x, 3.0), is_alpha));
    if (ENCODING == DEPTH_16) return floatBitsToUint(UNORM(x, 65535.0));
    return fetched;
}

uvec4 fetch(const uint pixel) {
    uint row = (vka_mul32(pixel, multiplier).y + pixel) >> shift;
    return bits_of(texelFetch(image, ivec2(pixel - row * width, row), 0));
}

Bits read_32(const uint at) {
    uvec4 texel = fetch(at / CHANNELS);
    uint channel = at % CHANNELS;
    uvec2 pair = mix(texel.xy, texel.zw, bvec2(channel >= 2u));
    return Bits(decoded(channel % 2u == 0u ? pair.x : pair.y, channel == 3u), 0);
}

SCALAR_LOADS(32)

// Loads a pixel as one quad, so it is only for images of four channels.
void hold_quad_32(const uint at) {
    uvec4 texel = fetch(at >> 2);
    hold_words(uvec4(decoded(texel.r, false), decoded(texel.g, false), decoded(texel.b, false), decoded(texel.a, true)));
}

VECTOR_LOADS(32)
