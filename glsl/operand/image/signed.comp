#version 450
#extension GL_EXT_samplerless_texture_functions : require
layout(binding = 0) uniform itexture2DArray sampled;
layout(binding = 0, rgba32i) uniform writeonly iimage2DArray stored;
#define bits_of uvec4
#define texel_of ivec4
#include "pixels.glsl"
#include "loads.glsl"
#include "stores.glsl"
