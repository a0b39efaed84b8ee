#version 450
#define INTEGERS
#define GROUP 8
#include "../registers.glsl"
