#version 450
// A slot of a kernel over a grid: brings a place inside the slot's extents, as its border says. The linker makes
// a copy of it for each slot, with placeholders that reach that slot's operands. Its line axes are the grid's.

#include <vkarray/internal/walk.glsl>
#include <vkarray/internal/grid_header.glsl>
#include <vkarray/internal/borders.glsl>
#include "slot_output.glsl"

// Where the slot's extents are among the parameters, from x on. Each is 1 to 2^30. The two words of a constant
// border follow them.
layout(constant_id = 0) const uint RECORD = 0;

layout(constant_id = 1) const uint BORDER = VKA_EDGE;

ivec3 extents;
Bits beyond;
VkaPlace batch;

int extent(const uint axis) { return axis < VKA_LINE_RANK ? int(vka_param(RECORD + axis)) : 1; }

vka_export void begin() {
    vka_begin();
    extents = ivec3(extent(0u), extent(1u), extent(2u));
    const uint BEYOND = RECORD + VKA_LINE_RANK;
    if (BORDER == VKA_CONSTANT) beyond = Bits(vka_param(BEYOND), vka_param(BEYOND + 1u));
    batch = vka_outer(vka_layer_and_batch(VKA_LINE_RANK).y);
    vka_seek(batch);
}

vka_export ivec3 slot_extents() { return extents; }

bool is_inside(const ivec3 place) { return all(lessThan(uvec3(place), uvec3(extents))); }

VkaPlace as_place(const ivec3 inside) { return VkaPlace(uvec4(inside, 0), uvec4(0)); }

// The index that `at` repeats, under a border that wraps or mirrors.
int repeated(const int at, const int extent) {
    uint n = uint(extent), period = BORDER == VKA_WRAP ? n : BORDER == VKA_SYMMETRIC ? 2u * n : max(2u * n - 2u, 1u);
    // Vulkan leaves the remainder of a negative number undefined.
    uint distance = uint(max(at, ~at)) % period;
    return vka_folded(BORDER, int(mix(distance, ~distance, at < 0)), extent);
}

VkaPlace nearest(const ivec3 place) {
    if (BORDER <= VKA_EDGE) return as_place(clamp(place, ivec3(0), extents - 1));
    // The branch spares the interior its divisions.
    ivec3 inside = place;
    if (!is_inside(place)) {
        inside = ivec3(repeated(place.x, extents.x), repeated(place.y, extents.y), repeated(place.z, extents.z));
    }
    return as_place(inside);
}

Bits bordered(const ivec3 place, const Bits element) {
    return BORDER == VKA_CONSTANT ? mix(beyond, element, bvec2(is_inside(place))) : element;
}

vka_export Bits read_input(const ivec3 place) {
    vka_load(nearest(place), 0u, 0u);
    return bordered(place, vka_element(0u));
}

vka_export Bits read_output(const ivec3 place) { return bordered(place, vka_decode(vka_get(batch, nearest(place)))); }

vka_export void write_output(const ivec3 place, const Bits value) {
    if (is_inside(place)) vka_put(batch, as_place(place), vka_encode(value));
}

#define ATOMIC(name)                                                                    \
    vka_export uint atomic_##name(const ivec3 place, const uint value) {                \
        uint before = 0u;                                                               \
        if (is_inside(place)) before = vka_##name##_at(batch, as_place(place), value);  \
        return before;                                                                  \
    }

ATOMIC(add)
ATOMIC(max)
