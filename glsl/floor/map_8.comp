#version 450
#define GROUP 8
#include "floor.glsl"
