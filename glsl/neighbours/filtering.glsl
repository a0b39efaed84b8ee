// What the kernels of filters share: up to three axes, and what lies beyond their ends.

#include "pixels.glsl"
#include <vkarray/internal/borders.glsl>

const uint WEIGHTS = 2;
layout(constant_id = 1) const uint BORDER = VKA_EDGE;

// One axis of the image. An axis that the image lacks has one pixel and one tap.
struct Axis {
    uint results, sources, taps;
    // The index of the source that the first result has under its first tap.
    int first;
    // The distances between neighbours along it, in the numbers of pixels and of weights.
    uint result_stride, source_stride, weight_stride;
};

// The parameters are the two words of a constant border, and then those of each axis.
Axis axis_of(const uint number) {
    uint at = OWN_PARAMETERS + 2u + 7u * number;
    return Axis(vka_parameter(at), vka_parameter(at + 1u), vka_parameter(at + 2u), int(vka_parameter(at + 3u)),
                vka_parameter(at + 4u), vka_parameter(at + 5u), vka_parameter(at + 6u));
}

// Where a source lies along some axes: its share of the pixel's number, and whether it is inside them all.
struct Place {
    uint pixel;
    bool is_inside;
};

// The source that lies `steps` after the first result's first.
Place along(const Axis axis, const uint steps) {
    int at = axis.first + int(steps);
    return Place(uint(vka_folded(BORDER, at, int(axis.sources))) * axis.source_stride, uint(at) < axis.sources);
}

Place joined(const Place a, const Place b) { return Place(a.pixel + b.pixel, all(bvec2(a.is_inside, b.is_inside))); }

Cell source_at(const uint line, const Place place, const uint cell) {
    Cell loaded = load(line, place.pixel, cell);
    Value beyond = value_of(Bits(vka_parameter(OWN_PARAMETERS), vka_parameter(OWN_PARAMETERS + 1u)));
    if (BORDER == VKA_CONSTANT) EACH_LANE loaded.lanes[lane] = place.is_inside ? loaded.lanes[lane] : beyond;
    return loaded;
}

Value weight_at(const uint slot, const uint index) { return value_of(vka_read(slot, 0u, index)); }
