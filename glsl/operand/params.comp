#version 450
// The definitions of `vka_param`: the parameters lie either in push constants or in uniform memory.

const uint PUSHED = 32;

layout(push_constant, std430) uniform Pushed { uint pushed[PUSHED]; };
layout(binding = 0, std140) uniform Spilled { uvec4 spilled[1024]; };

vka_export uint pushed_param(const uint index) { return pushed[index]; }

// For more parameters than push constants hold.
vka_export uint spilled_param(const uint index) { return spilled[index / 4u][index % 4u]; }
