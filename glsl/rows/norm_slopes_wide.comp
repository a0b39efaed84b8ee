#version 450
#define GROUP 128u
#include "norm_slopes.glsl"
