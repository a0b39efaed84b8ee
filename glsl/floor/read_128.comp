#version 450
#define GROUP 128
#define READ
#include "floor.glsl"
