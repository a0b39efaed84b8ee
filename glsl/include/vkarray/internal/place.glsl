// What skeletons and operands share: coordinates, and the run-time parameters.
#ifndef VKA_PLACE_GLSL
#define VKA_PLACE_GLSL

#include <vkarray/bits.glsl>

// An index space is [outer axes] x [line axes] x columns. Outer axes change once per task, line
// axes inside its loop, and four neighbouring columns (a quad) are read at a time.
layout(constant_id = 101) const uint VKA_OUTER_RANK = 0;
layout(constant_id = 102) const uint VKA_LINE_RANK = 0;

// Coordinates on up to eight axes, fastest first.
struct VkaPlace {
    uvec4 near;
    uvec4 far;
};

const VkaPlace VKA_ORIGIN = VkaPlace(uvec4(0), uvec4(0));

// A placeholder: the linker puts a read of push constants or of uniform memory in its place.
uint vka_param(const uint index) { return 0u; }

#endif
