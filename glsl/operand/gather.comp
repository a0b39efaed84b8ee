#version 450
// The steps from an index to its element, which src/launch/gather.rs and gatherer.rs chain.
#include <vkarray/table.glsl>
#include "halves.glsl"

// The position, and the place, of an index that is out of range.
const Bits NOWHERE = Bits(~0u);

vka_export Bits position_of_unsigned(const Bits index, const Bits extent) {
    return mix(NOWHERE, index, bvec2(vka_less64(index, extent)));
}

vka_export Bits position_of_signed(const Bits index, const Bits extent) {
    return position_of_unsigned(vka_add64(index, extent & uint(int(index.y) >> 31)), extent);
}

vka_export bool is_in_range(const Bits position) { return int(position.y) >= 0; }

vka_export Bits place_of(const Bits position, const Bits stride, const Bits first) {
    return vka_add64(first, vka_mul64(position, stride)) | uint(int(position.y) >> 31);
}

vka_export Bits quad_of(const Bits place) { return vka_shr64(place, 2u); }

// The place within a piece of the buffer, or all ones.
vka_export uint place_in_piece(const Bits place, const Bits start, const uint length) {
    Bits within = vka_sub64(place, start);
    return all(bvec2(within.y == 0u, within.x < length)) ? within.x : ~0u;
}

// The place within an array that fits one piece. 32 bits hold it, and `first` counts from the piece's start.
vka_export uint place_along(const uint position, const uint stride, const uint first) { return first + position * stride; }
vka_export uint place_after(const uint position, const uint first) { return first + position; }

#define LOOK_UPS(element, take, decoded)                    \
    vka_export Bits element(const uint at) {                \
        Bits x = vka_table(at);                             \
        return Bits(decoded, x.y);                          \
    }                                                       \
    vka_export Bits take(const uint at, const Bits other) { \
        Bits x = other;                                     \
        if (at != ~0u) x = element(at);                     \
        return x;                                           \
    }

LOOK_UPS(element, take, x.x)
LOOK_UPS(element_f16, take_f16, f32_from_f16(x.x))
LOOK_UPS(element_bf16, take_bf16, f32_from_bf16(x.x))

#define OR_FILL(type) \
    vka_export Bits or_fill_##type(const bool keeps, const Bits x, const Bits fill) { return mix(fill, x, bvec2(keeps)); }

OR_FILL(f32) OR_FILL(f64) OR_FILL(i32) OR_FILL(u32) OR_FILL(i64) OR_FILL(u64)
