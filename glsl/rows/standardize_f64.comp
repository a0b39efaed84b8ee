#version 450
#define VKA_REAL 64
#include "standardize.glsl"
#include <vkarray/skeletons.glsl>
