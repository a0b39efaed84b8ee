#version 450
#define GROUP 8
#define READ
#define AS_DOUBLES
#include "floor.glsl"
