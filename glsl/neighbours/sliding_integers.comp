#version 450
#define INTEGERS
#include "sliding.glsl"
