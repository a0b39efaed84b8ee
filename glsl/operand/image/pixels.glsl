// An image as the row-major array [slices, height, width, channels]. The linker gives its type the image's own dimensions and format.

#include <vkarray/math.glsl>
#include "../quad.glsl"

layout(constant_id = 1) const uint CHANNELS = 1;
// The encodings are numbered as in src/dtype/texel.rs.
layout(constant_id = 2) const uint ENCODING = 0;
const uint UNORM = 0, SNORM = 1, SRGB = 2, FLOAT = 3, SMALL_FLOATS = 4, UINT = 5, SINT = 6;
// The bits of the first channel.
layout(constant_id = 3) const uint BITS = 8;
layout(constant_id = 4) const bool HAS_SLICES = false;

// The bits of a channel's code, apart from the sign of an snorm.
uint digits(const uint channel) {
    if (ENCODING == SNORM) return BITS - 1u;
    return BITS == 10u && channel == 3u ? 2u : BITS == 11u && channel == 2u ? 10u : BITS;
}

// An extent, with the multiplier and the shift that divide by it. The width comes just before the record, and the height before that.
uvec3 width, height;

uvec3 extent_before(const uint end) { return uvec3(vka_param(end - 3u), vka_param(end - 2u), vka_param(end - 1u)); }

vka_export void begin_image() {
    begin();
    width = extent_before(RECORD);
    if (HAS_SLICES) height = extent_before(RECORD - 3u * uint(HAS_SLICES));
}

uvec2 remainder_and_quotient(const uint index, const uvec3 extent) {
    uint quotient = (vka_mul32(index, extent.y).y + index) >> extent.z;
    return uvec2(index - quotient * extent.x, quotient);
}

ivec3 coordinates_of(const uint pixel) {
    uvec3 place = uvec3(remainder_and_quotient(pixel, width), 0);
    if (HAS_SLICES) place.yz = remainder_and_quotient(place.y, height);
    return ivec3(place);
}
