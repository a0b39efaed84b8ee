#version 450
#define VKA_REAL 64
#include "team.glsl"
