#version 450
#include "input.glsl"
