#version 450
#define WORDS 11u
#define POINT 149
#define INPUT VKA_F32
#define EACH_WORD [[unroll]] for (uint word = 0u; word < WORDS; word++)
#include "exact.glsl"
