#version 450
#define VKA_REAL 32
#include "length.glsl"
