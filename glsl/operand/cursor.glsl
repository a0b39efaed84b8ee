// An operand's address arithmetic. The linker makes a copy of it for each operand.

#include <vkarray/internal/place.glsl>

// Where this operand's record starts among the parameters: its offset, its column stride, its outer
// strides and its line strides, in elements. Negative strides wrap around.
layout(constant_id = 0) const uint RECORD = 0;
const uint RECORD_END = RECORD + 2u + VKA_OUTER_RANK + VKA_LINE_RANK;
// The strides along the columns and along the first line axis, if they are constants. Otherwise 0.
layout(constant_id = 5) const uint COLUMN_STRIDE = 0;
layout(constant_id = 6) const uint LINE_STRIDE = 0;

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
    column_stride = COLUMN_STRIDE > 0u ? COLUMN_STRIDE : vka_param(RECORD + 1u);
    outer_strides = strides(RECORD + 2u, VKA_OUTER_RANK);
    line_strides = strides(RECORD + 2u + VKA_OUTER_RANK, VKA_LINE_RANK);
    if (LINE_STRIDE > 0u) line_strides.near.x = LINE_STRIDE;
}

uint distance_to(const VkaPlace place, const VkaPlace strides) {
    uvec4 terms = place.near * strides.near + place.far * strides.far;
    return terms.x + terms.y + terms.z + terms.w;
}

// An operand may have no outer axes where its kernel has some.
vka_export void seek(const VkaPlace outer) { cursor = offset + (VKA_OUTER_RANK == 0u ? 0u : distance_to(outer, outer_strides)); }
