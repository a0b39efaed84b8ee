#version 450
#define GROUP 8u
#include "norm_slopes.glsl"
