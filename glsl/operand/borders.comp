#version 450
// The steps from an index that may lie anywhere to a position on its axis, which src/launch/borders.rs chains.
#include <vkarray/internal/borders.glsl>

#define FOLD(name, border) \
    vka_export int name(const int index, const int by, const int extent) { return vka_folded(border, index + by, extent); }

FOLD(fold_edge, VKA_EDGE)
FOLD(fold_reflect, VKA_REFLECT)
FOLD(fold_symmetric, VKA_SYMMETRIC)
FOLD(fold_wrap, VKA_WRAP)

vka_export bool stays_inside(const bool so_far, const int index, const int by, const uint extent) {
    return all(bvec2(so_far, uint(index + by) < extent));
}
