#version 450
#define Texture texture2D
#define bits_of floatBitsToUint
#include "image.glsl"
