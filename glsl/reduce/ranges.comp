#version 450
// The steps that turn a call's starts and ends into what `internal/ranges.glsl` reads. Both are i64.
#include <vkarray/bits.glsl>

bool is_before(const Bits a, const Bits b) { return vka_less64(a ^ Bits(0, VKA_SIGN), b ^ Bits(0, VKA_SIGN)); }

// The nearest of the places 0 to `length` that count from `first`.
uint nearest(const Bits place, const Bits first, const uint length) {
    Bits within = vka_sub64(place, first);
    return is_before(place, first) ? 0u : within.y == 0u ? min(within.x, length) : length;
}

// The part of a range that lies in the `length` columns from `first` on: where it starts among those, and its length.
vka_export Bits range_in_tile(const Bits start, const Bits end, const Bits first, const uint length) {
    uint from = nearest(start, first, length);
    return Bits(from, max(nearest(end, first, length), from) - from);
}

vka_export Bits range_length(const Bits start, const Bits end) { return mix(Bits(0), vka_sub64(end, start), bvec2(is_before(start, end))); }

vka_export uint fault_of_range(const Bits start, const Bits end, const Bits extent, const uint code) {
    bool leaves = any(bvec2(vka_is_negative64(start), vka_less64(extent, end)));
    return mix(0u, code, all(bvec2(leaves, is_before(start, end))));
}

// The places that a range of a tile takes among the long ones.
vka_export Bits places_of_range(const Bits range, const uint shortest_long, const uint fewest) {
    return Bits(range.y < shortest_long ? 0u : max(range.y, fewest), 0);
}
