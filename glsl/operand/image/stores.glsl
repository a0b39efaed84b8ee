// Writes whole pixels of a storage image, with the stores of output.glsl. Devices round to a format as they like. So each value is
// rounded here, and the device gets one that it cannot mistake.

#include "../halves.glsl"
#include "codes.glsl"

// A quarter more than the code gives that code whether the device rounds or truncates.
float share_for(const uint code, const uint bits) { return (float(int(code)) + 0.25) / float((1u << bits) - 1u); }

uint encoded(const uint value, const uint channel) {
    uint bits = digits(channel);
    if (ENCODING == UNORM) return floatBitsToUint(share_for(unorm(value, bits), bits));
    if (ENCODING == SNORM) return floatBitsToUint(share_for(unorm(value & ~VKA_SIGN, bits), bits)) | value & VKA_SIGN;
    if (ENCODING == FLOAT && BITS == 16u) return f32_from_f16(f16_from_f32(value));
    // A small float is an f16 without its sign and its last digits.
    if (ENCODING == SMALL_FLOATS) return f32_from_f16(small_float(value, bits) << (15u - bits));
    if (ENCODING == UINT) return value & ~0u >> (32u - BITS);
    if (ENCODING == SINT) return uint(int(value << (32u - BITS)) >> (32u - BITS));
    return value;
}

// Stores the pixel whose first channel is the element `at`.
void store_pixel(const uint at, const uvec4 values) {
    uvec4 texel = uvec4(encoded(values.r, 0u), 0, 0, 0);
    if (CHANNELS > 1u) texel.g = encoded(values.g, 1u);
    if (CHANNELS > 2u) texel.b = encoded(values.b, 2u);
    if (CHANNELS > 3u) texel.a = encoded(values.a, 3u);
    imageStore(stored, coordinates_of(at / CHANNELS), texel_of(texel));
}

vka_export void scatter_pixels(const VkaPlace place, const uint plane, const uint column, const uint lanes, const uvec4 quad, const uvec4 unused) {
    uint at = offset + distance_to(place, outer_strides) + plane * line_strides.near.x + column * column_stride;
    store_pixel(at, quad);
    if (CHANNELS == 1u) {
        if (lanes > 1u) store_pixel(at + column_stride, quad.yyyy);
        if (lanes > 3u) store_pixel(at + 3u * column_stride, quad.wwww);
    }
    if (CHANNELS <= 2u) {
        if (lanes > 2u) store_pixel(at + 2u * column_stride, quad.zwzw);
    }
}

vka_export void vector_pixels(const VkaPlace place, const uint plane, const uint column, const uint lanes, const uvec4 quad, const uvec4 unused) {
    scatter_pixels(place, plane, column, lanes, quad, unused);
}

vka_export void put_pixels(const VkaPlace outer, const VkaPlace line, const Bits bits) {
    store_pixel(offset + distance_to(outer, outer_strides) + distance_to(line, line_strides), bits.xxxx);
}
