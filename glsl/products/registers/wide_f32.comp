#version 450
#define VKA_REAL 32
#define GROUP 64
#include "../registers.glsl"
