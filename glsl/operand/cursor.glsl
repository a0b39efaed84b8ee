// An operand's address arithmetic. The linker makes a copy of it for each operand.

#include <vkarray/internal/place.glsl>

// Where this operand's record starts among the parameters: its offset, its column stride, its outer
// strides and its line strides, in elements. Negative strides wrap around.
layout(constant_id = 0) const uint RECORD = 0;
const uint RECORD_END = RECORD + 2u + VKA_OUTER_RANK + VKA_LINE_RANK;

uint offset, column_stride, cursor;
VkaPlace outer_strides, line_strides;

// Past the rank it reads the last stride again, which only ever meets a coordinate of zero.
uvec4 four_strides(const uint first, const uint last) {
    uvec4 at = min(first + uvec4(0, 1, 2, 3), last);
    return uvec4(vka_param(at.x), vka_param(at.y), vka_param(at.z), vka_param(at.w));
}

VkaPlace strides(const uint first, const uint rank) {
    uint last = first + rank - 1u;
    return VkaPlace(four_strides(first, last), four_strides(first + 4u, last));
}

// Reads the record once, since CPU drivers do not move reads out of loops.
vka_export void begin() {
    offset = vka_param(RECORD);
    column_stride = vka_param(RECORD + 1u);
    outer_strides = strides(RECORD + 2u, VKA_OUTER_RANK);
    line_strides = strides(RECORD + 2u + VKA_OUTER_RANK, VKA_LINE_RANK);
}

uint distance_to(const VkaPlace place, const VkaPlace strides) {
    uvec4 terms = place.near * strides.near + place.far * strides.far;
    return terms.x + terms.y + terms.z + terms.w;
}

vka_export void seek(const VkaPlace outer) { cursor = offset + distance_to(outer, outer_strides); }
