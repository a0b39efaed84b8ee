#version 450
// What a team needs to merge through subgroups: see `vka_subgroup_tree` in team.glsl.

#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require

#include <vkarray/bits.glsl>

layout(constant_id = 0) const uint VKA_GROUP = 1;

// Whether every subgroup is full. A driver may overstate their size, and may leave gaps in them. Neither is the case if
// they add up to the workgroup.
bool are_full() { return gl_NumSubgroups * gl_SubgroupSize == VKA_GROUP; }

vka_export uint reach() { return are_full() ? gl_SubgroupSize : 1u; }

// Lanes have no promised relation to gl_LocalInvocationIndex, so the invocations are numbered anew.
vka_export uint local() {
    return are_full() ? gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID : gl_LocalInvocationIndex;
}

vka_export uint shuffle_uint(const uint x, const uint distance) {
    return subgroupShuffle(x, (gl_SubgroupInvocationID + distance) & (gl_SubgroupSize - 1u));
}

vka_export int shuffle_int(const int x, const uint distance) { return int(shuffle_uint(uint(x), distance)); }
vka_export bool shuffle_bool(const bool x, const uint distance) { return shuffle_uint(uint(x), distance) != 0u; }

vka_export float shuffle_float(const float x, const uint distance) {
    return uintBitsToFloat(shuffle_uint(floatBitsToUint(x), distance));
}

vka_export double shuffle_double(const double x, const uint distance) {
    uvec2 words = unpackDouble2x32(x);
    return packDouble2x32(uvec2(shuffle_uint(words.x, distance), shuffle_uint(words.y, distance)));
}
