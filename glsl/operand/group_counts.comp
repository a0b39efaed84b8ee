#version 450
// Copies the counts of workgroups for an indirect dispatch, and brings them within the device's limits.

layout(local_size_x = 3) in;

layout(binding = 0, std430) readonly buffer Given { uint given[]; };
layout(binding = 1, std430) writeonly buffer Counts { uint counts[3]; };

// The parameters, as src/launch/indirect.rs writes them.
layout(push_constant, std430) uniform Params { uint offset, stride, axes, max_along_x, max_along_others; };

void main() {
    uint axis = gl_LocalInvocationIndex;
    uint count = given[offset + min(axis, axes - 1u) * stride];
    counts[axis] = axis < axes ? min(count, axis == 0u ? max_along_x : max_along_others) : 1u;
}
