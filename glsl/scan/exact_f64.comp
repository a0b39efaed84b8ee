#version 450
#define WORDS 68u
#define POINT 1074
#define INPUT VKA_F64
#define EACH_WORD [[dont_unroll]] for (uint word = 0u; word < WORDS; word++)
#define VKA_LARGE_STATE
#include "exact.glsl"
