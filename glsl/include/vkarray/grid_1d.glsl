// Makes a linked kernel over a grid of one axis, whose places are `int`. grid_2d.glsl describes it.
#define VKA_GRID 1
#define VkaPoint int
#define VKA_IN_SPACE(place) ivec3(place, 0, 0)
#include <vkarray/internal/grid.glsl>
