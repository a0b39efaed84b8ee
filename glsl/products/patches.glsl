// Reads the patches of a convolution's source, which are never stored. They are a matrix with a row for each pixel of each result's
// image, and a column for each tap of each channel. src/ops/products/patches.rs is the other side.
//
// The includer defines SOURCE, a flat slot, and FIRST_OF_PATCHES, the number of the first parameter here.

#include <vkarray/internal/divisor.glsl>

#define EACH(index, count) [[unroll]] for (uint index = 0u; index < (count); index++)

// The spatial axes, of which the fastest comes first.
layout(constant_id = 20) const uint AXES = 1;
// Whether any tap of any pixel lies outside the source.
layout(constant_id = 21) const bool IS_PADDED = true;
// Whether neighbouring columns have neighbouring channels of one tap, and not neighbouring taps.
layout(constant_id = 22) const bool CHANNELS_LAST = false;

struct SpatialAxis {
    uint extent, stride;
    VkaDivisor results, taps;
    // The place under the first tap of the first result, which wraps around if it is negative; and the distances between results and between taps.
    uint first, step, dilation;
};

SpatialAxis spatial[3];
VkaDivisor channels;
uint channel_stride, image_stride;

// Reads the parameters once, since CPU drivers do not move reads out of loops.
void begin_patches() {
    const uint AT = VKA_FIRST_PARAMETER + FIRST_OF_PATCHES;
    channels = vka_divisor(AT);
    channel_stride = vka_param(AT + 2u);
    image_stride = vka_param(AT + 3u);
    EACH(axis, 3u) {
        uint at = AT + 4u + 9u * min(axis, AXES - 1u);
        spatial[axis] = SpatialAxis(vka_param(at), vka_param(at + 1u), vka_divisor(at + 2u), vka_divisor(at + 4u),
                                    vka_param(at + 6u), vka_param(at + 7u), vka_param(at + 8u));
    }
}

// What a pixel, or a tap, adds to an element's place on each spatial axis, and to its index in the source.
struct Offset {
    uvec3 place;
    uint index;
};

const Offset NO_OFFSET = Offset(uvec3(0), 0u);

Offset offset_by(const uvec3 place, uint index) {
    EACH(axis, AXES) index += place[axis] * spatial[axis].stride;
    return Offset(place, index);
}

// Takes the fastest coordinate off a row-major index.
uint take(inout uint index, const VkaDivisor extent) {
    uvec2 parts = vka_split(index, extent);
    index = parts.x;
    return parts.y;
}

Offset offset_of_pixel(uint row) {
    uvec3 place = uvec3(0);
    EACH(axis, AXES) place[axis] = spatial[axis].first + take(row, spatial[axis].results) * spatial[axis].step;
    return offset_by(place, row * image_stride);
}

// The columns of each group of channels follow those of the last.
Offset offset_of_tap(uint column) {
    uvec3 place = uvec3(0);
    uint channel = 0u;
    if (CHANNELS_LAST) channel = take(column, channels);
    EACH(axis, AXES) place[axis] = take(column, spatial[axis].taps) * spatial[axis].dilation;
    return offset_by(place, (CHANNELS_LAST ? channel + column * channels.value : column) * channel_stride);
}

Value patch_element(const Offset pixel, const Offset tap) {
    bvec3 is_inside = bvec3(true);
    if (IS_PADDED) EACH(axis, AXES) is_inside[axis] = pixel.place[axis] + tap.place[axis] < spatial[axis].extent;
    Value element = value_of(vka_read(SOURCE, 0u, pixel.index + tap.index));
    return all(is_inside) ? element : Value(0);
}
