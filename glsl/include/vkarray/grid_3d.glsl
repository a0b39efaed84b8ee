// Makes a linked kernel over a grid of three axes, whose places are `ivec3`. grid_2d.glsl describes it.
#define VKA_GRID 3
#define VkaPoint ivec3
#define VKA_IN_SPACE(place) place
#include <vkarray/internal/grid.glsl>
