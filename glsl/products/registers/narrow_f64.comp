#version 450
#define VKA_REAL 64
#define GROUP 8
#include "../registers.glsl"
