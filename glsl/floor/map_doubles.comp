#version 450
#define GROUP 8
#define AS_DOUBLES
#include "floor.glsl"
