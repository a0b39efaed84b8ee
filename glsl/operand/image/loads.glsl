// Reads an image, with the loads of input.glsl.

// Devices divide and apply the sRGB curve only roughly. So the code is recovered, and decoded here.
float code_of(const float x, const float largest) { return floor(x * largest + 0.5); }

float grown(const float x, const float by) { return x + x * by; }

// This is code / largest, correctly rounded, for every code of 2, 7, 8, 10, 15 or 16 bits. It divides only constants.
#define SHARE(x, largest) grown(code_of(x, largest) * (1.0 / (largest + 1.0)), 1.0 / largest)

float from_srgb(const float rough) {
    float curved = mix(1.055 * pow(max(rough, 0.001), 1.0 / 2.4) - 0.055, 12.92 * rough, rough <= 0.0031308);
    float code = code_of(curved, 255.0), above_toe = vka_pow((code + 14.025) * (1.0 / 269.025), 2.4);
    return mix(mix(above_toe, code * (1.0 / 3294.6), code <= 10.0), 1.0, code == 255.0);
}

// Floats, and depths of 24 bits, are taken as the device gives them.
uint decoded(const uint fetched, const bool is_alpha) {
    float x = uintBitsToFloat(fetched);
    if (ENCODING == UNORM && BITS == 8u) return floatBitsToUint(SHARE(x, 255.0));
    if (ENCODING == UNORM && BITS == 10u) return floatBitsToUint(mix(SHARE(x, 1023.0), SHARE(x, 3.0), is_alpha));
    if (ENCODING == UNORM && BITS == 16u) return floatBitsToUint(SHARE(x, 65535.0));
    // The lowest code stands for -1, as the next one does. Not every device clamps it.
    if (ENCODING == SNORM && BITS == 8u) return floatBitsToUint(SHARE(max(x, -1.0), 127.0));
    if (ENCODING == SNORM && BITS == 16u) return floatBitsToUint(SHARE(max(x, -1.0), 32767.0));
    if (ENCODING == SRGB) return floatBitsToUint(mix(from_srgb(x), SHARE(x, 255.0), is_alpha));
    // A load leaves the bits above a small integer zero.
    return ENCODING == SINT ? fetched & ~0u >> (32u - BITS) : fetched;
}

uvec4 fetch(const uint pixel) { return bits_of(texelFetch(sampled, coordinates_of(pixel), 0)); }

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
