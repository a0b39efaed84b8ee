// The base of every skeleton: the placeholders through which it reaches its operands, and the
// arithmetic that turns a task number into coordinates.

#extension GL_EXT_control_flow_attributes : require

#include <vkarray/internal/divisor.glsl>
#include <vkarray/internal/place.glsl>

// Invocations in a workgroup.
layout(constant_id = 103) const uint VKA_GROUP = 1;
// Quads that an invocation loads before it needs the first.
layout(constant_id = 104) const uint VKA_BLOCK = 1;
// In a band, the quads that an invocation takes from each line: up to four, or any number in streams.
layout(constant_id = 122) const uint VKA_SPAN = 1;
// Whether the last quad of a line has fewer than four columns.
layout(constant_id = 105) const bool VKA_RAGGED = true;
// Where the divisors of the outer axes, and of the line axes, start among the parameters.
layout(constant_id = 106) const uint VKA_OUTER_AT = 0;
layout(constant_id = 107) const uint VKA_LINE_AT = 0;

// The first parameters, as src/launch/builder.rs writes them.
const uint VKA_FIRST_GROUP = 0, VKA_TASKS = 1, VKA_REPEAT = 2, VKA_COLUMNS = 3, VKA_QUADS = 4;
// The parameters that follow them in a reduction or a scan, as src/launch/shares.rs writes them.
const uint VKA_UNITS = 6, VKA_STEPS = 8, VKA_RUN = 9, VKA_OUTPUTS = 10, VKA_FIRST_STATE = 11, VKA_ARGUMENT = 12;

// Placeholders. The linker calls the function of the same role on every operand.
void vka_begin() {}
void vka_seek(const VkaPlace outer) {}
void vka_load(const VkaPlace line, const uint column, const uint last_column) {}
// Placeholders for the operands that repeat from line to line. These load a quad, and can hold a span of quads in
// registers.
void vka_load_repeated(const VkaPlace line, const uint column, const uint last_column) {}
void vka_hold(const uint quad) {}
void vka_recall(const uint quad) {}
// The expression at one lane of the loaded quad.
Bits vka_element(const uint lane) { return Bits(0); }
// A result in the output's dtype.
Bits vka_encode(const Bits result) { return result; }
void vka_store(const VkaPlace place, const uint plane, const uint column, const uint lanes,
               const uvec4 low, const uvec4 high) {}

#define VKA_EACH_LANE [[unroll]] for (uint lane = 0u; lane < 4u; lane++)

// For a statement with a loop in it, around which lavapipe would unroll nothing.
#define VKA_LANE(index, statement) { const uint lane = index; statement; }
#define VKA_FOUR_LANES(s) VKA_LANE(0u, s) VKA_LANE(1u, s) VKA_LANE(2u, s) VKA_LANE(3u, s)

VkaPlace vka_unravel(const uint index, const uint rank, const uint divisors) {
    uint at[8] = uint[](rank > 0u ? index : 0u, 0, 0, 0, 0, 0, 0, 0);
    [[unroll]] for (uint axis = 1u; axis < rank; axis++) {
        uvec2 parts = vka_split(at[axis - 1u], vka_divisor(divisors + 2u * (axis - 1u)));
        at[axis - 1u] = parts.y;
        at[axis] = parts.x;
    }
    return VkaPlace(uvec4(at[0], at[1], at[2], at[3]), uvec4(at[4], at[5], at[6], at[7]));
}

VkaPlace vka_outer(const uint index) { return vka_unravel(index, VKA_OUTER_RANK, VKA_OUTER_AT); }
VkaPlace vka_line(const uint index) { return vka_unravel(index, VKA_LINE_RANK, VKA_LINE_AT); }

// The place in an output whose axes are the line axes and then the outer ones.
VkaPlace vka_joined(const VkaPlace line, const VkaPlace outer) {
    uint at[8];
    [[unroll]] for (uint axis = 0u; axis < 8u; axis++) {
        bool is_outer = axis >= VKA_LINE_RANK;
        VkaPlace place = is_outer ? outer : line;
        uint own = is_outer ? axis - VKA_LINE_RANK : axis;
        at[axis] = own < 4u ? place.near[own % 4u] : place.far[own % 4u];
    }
    return VkaPlace(uvec4(at[0], at[1], at[2], at[3]), uvec4(at[4], at[5], at[6], at[7]));
}

// The line and the first column of a quad, when `rank` axes lie above the columns.
uvec2 vka_locate(const uint quad, const VkaDivisor quads, const uint rank) {
    return (rank > 0u ? vka_split(quad, quads) : uvec2(0, quad)) * uvec2(1, 4);
}

// Each quad of a span lies beside the same quad of the next invocation's. `located` is the column that
// `vka_locate` gives for the span. The result may be past the last column.
uint vka_column_in_span(const uint located, const uint quad) {
    uint stretch = 4u * VKA_GROUP;
    return located + (located / stretch * (VKA_SPAN - 1u) + quad) * stretch;
}

uint vka_lanes(const uint column, const uint columns) {
    return VKA_RAGGED ? min(columns - column, 4u) : 4u;
}

// The first of the rounds that this workgroup runs.
uint vka_first_round() {
    return (vka_param(VKA_FIRST_GROUP) + gl_WorkGroupID.x) * vka_param(VKA_REPEAT);
}
