#version 450
#define WORDS
#define GROUP 8
#include "../registers.glsl"
