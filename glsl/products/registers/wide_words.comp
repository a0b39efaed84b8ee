#version 450
#define WORDS
#define GROUP 64
#include "../registers.glsl"
