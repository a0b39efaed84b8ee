#version 450
#define AS_DOUBLES
#include "output.glsl"
