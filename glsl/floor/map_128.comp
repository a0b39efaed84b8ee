#version 450
#define GROUP 128
#include "floor.glsl"
