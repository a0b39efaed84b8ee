#version 450
#define INTEGERS
#include "direct.glsl"
