#version 450
#extension GL_EXT_samplerless_texture_functions : require
layout(binding = 0) uniform texture2DArray sampled;
layout(binding = 0, rgba32f) uniform writeonly image2DArray stored;
#define bits_of floatBitsToUint
#define texel_of uintBitsToFloat
#include "pixels.glsl"
#include "loads.glsl"
#include "stores.glsl"
