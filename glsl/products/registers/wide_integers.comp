#version 450
#define INTEGERS
#define GROUP 64
#include "../registers.glsl"
