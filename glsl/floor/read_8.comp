#version 450
#define GROUP 8
#define READ
#include "floor.glsl"
