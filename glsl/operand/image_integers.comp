#version 450
#define Texture utexture2D
#define bits_of uvec4
#include "image.glsl"
