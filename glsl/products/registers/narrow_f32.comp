#version 450
#define VKA_REAL 32
#define GROUP 8
#include "../registers.glsl"
