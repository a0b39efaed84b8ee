#version 450
#define VKA_REAL 32
#include "standardize.glsl"
#include <vkarray/skeletons.glsl>
