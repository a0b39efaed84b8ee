// Makes a linked kernel over a grid of two axes. grid_1d.glsl and grid_3d.glsl are the same, with `int`
// and `ivec3` for `ivec2`. A place's x is on the last of the grid's axes, so it is the column, and y the row.
//
// Declare the operands at the top level:
//
//   VKA_INPUT(type, name);      read with    vka_at(name, place), anywhere; its border says what lies outside
//   VKA_OUTPUT(type, name);     written with vka_set(name, place, value), every element of it; outside, nothing happens
//   VKA_UPDATED(type, name);    both
//   VKA_ATOMIC(name);           words for    vka_add_to(name, place, value), vka_raise and vka_at
//   VKA_PARAMETER(type, name);  a variable that holds the launch's value
//
// A slot's type is float, double, int, uint, bool, int64 or uint64; the last two are `Bits`. A parameter's is
// one of the first five, or a vector of float, int or uint. A slot with no elements reads as 0, and its shape is 0.
//
//   ivec2 vka_invocation();     this invocation's place, which gl_GlobalInvocationID gives too
//   ivec2 vka_workgroup();      its workgroup's place, which gl_WorkGroupID gives too
//   ivec2 vka_shape(name);      a slot's extents
//
// There is an invocation for each element of the first output, and more to fill the last workgroups. To change that:
//
//   VKA_GRID_OF(name);          the grid has the shape of this slot
//   VKA_COVERS(axis, count);    an invocation stands for `count` elements along x, y or z; it may be a specialization constant
//
// The kernel runs once for each index of the operands' other axes, and sees only that part of each.
#define VKA_GRID 2
#define VkaPoint ivec2
#define VKA_IN_SPACE(place) ivec3(place, 0)
#include <vkarray/internal/grid.glsl>
