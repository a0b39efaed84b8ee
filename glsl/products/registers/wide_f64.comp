#version 450
#define VKA_REAL 64
#define GROUP 64
#include "../registers.glsl"
