#version 450
#extension GL_EXT_samplerless_texture_functions : require
layout(binding = 0) uniform utexture2DArray sampled;
layout(binding = 0, rgba32ui) uniform writeonly uimage2DArray stored;
#define bits_of uvec4
#define texel_of uvec4
#include "pixels.glsl"
#include "loads.glsl"
#include "stores.glsl"
