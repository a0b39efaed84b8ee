#version 450
#define AS_DOUBLES
#include "input.glsl"
