// What grid_1d.glsl, grid_2d.glsl and grid_3d.glsl share. Each defines VKA_GRID, VkaPoint and VKA_IN_SPACE first.

#include <vkarray/internal/place.glsl>
#include <vkarray/internal/grid_header.glsl>

// The library reads the grid's rank from this default.
layout(constant_id = 130) const uint VKA_GRID_RANK = VKA_GRID;
// The workgroup's size. GLSL allows gl_WorkGroupSize only after the kernel has declared that.
layout(constant_id = 131) const uint VKA_GROUP_X = 1;
layout(constant_id = 132) const uint VKA_GROUP_Y = 1;
layout(constant_id = 133) const uint VKA_GROUP_Z = 1;
// Whether the driver is told that all of the workgroup lies along x: see src/device/quirks.rs.
layout(constant_id = 134) const bool VKA_FLAT_GROUP = false;

// Placeholders, which the linker defines with the functions of glsl/operand/grid_slot.comp.
ivec3 vka_grid_extents(const uint slot) { return ivec3(0); }
Bits vka_grid_read(const uint slot, const ivec3 place) { return Bits(0); }
void vka_grid_write(const uint slot, const ivec3 place, const Bits value) {}
uint vka_grid_add(const uint slot, const ivec3 place, const uint value) { return 0u; }
uint vka_grid_max(const uint slot, const ivec3 place, const uint value) { return 0u; }

#define VKA_WHERE const VkaPoint place
#define VKA_READ_FROM(slot) vka_grid_read(slot, VKA_IN_SPACE(place))
#define VKA_WRITE_TO(slot, bits) vka_grid_write(slot, VKA_IN_SPACE(place), bits)
#define VKA_ADD_TO(slot, value) vka_grid_add(slot, VKA_IN_SPACE(place), value)
#define VKA_RAISE(slot, value) vka_grid_max(slot, VKA_IN_SPACE(place), value)
#include <vkarray/internal/declarations.glsl>

#define VKA_GRID_OF(name) uint vka_grid_of_##name = name.slot
#define VKA_COVERS(axis, count) VKA_SETTING(covers_##axis, count)

#define vka_shape(name) VkaPoint(vka_grid_extents(name.slot))

// A large grid takes several dispatches, in each of which Vulkan counts the workgroups from 0.
uvec3 vka_workgroup_in_grid() {
    const uint AT = VKA_FIRST_WORKGROUP;
    uvec3 first = uvec3(vka_param(AT), VKA_GRID > 1 ? vka_param(AT + 1u) : 0u, VKA_GRID > 2 ? vka_param(AT + 2u) : 0u);
    return first + uvec3(gl_WorkGroupID.xy, vka_layer_and_batch(VKA_GRID).x);
}

uvec3 vka_invocation_in_workgroup() {
    if (!VKA_FLAT_GROUP) return gl_LocalInvocationID;
    uint index = gl_LocalInvocationID.x, row = index / VKA_GROUP_X;
    return uvec3(index % VKA_GROUP_X, row % VKA_GROUP_Y, row / VKA_GROUP_Y);
}

uvec3 vka_invocation_in_grid() {
    return vka_workgroup_in_grid() * uvec3(VKA_GROUP_X, VKA_GROUP_Y, VKA_GROUP_Z) + vka_invocation_in_workgroup();
}

VkaPoint vka_workgroup() { return VkaPoint(vka_workgroup_in_grid()); }
VkaPoint vka_invocation() { return VkaPoint(vka_invocation_in_grid()); }

// A kernel that uses Vulkan's own names would otherwise be right only until its grid is split.
#define gl_LocalInvocationID vka_invocation_in_workgroup()
#define gl_WorkGroupID vka_workgroup_in_grid()
#define gl_GlobalInvocationID vka_invocation_in_grid()
#define gl_NumWorkGroups gl_NumWorkGroups_is_not_the_size_of_a_grid_so_use_vka_shape
