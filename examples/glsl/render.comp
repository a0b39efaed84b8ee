#version 450
// Stands in for a renderer: an HDR image whose brightness changes with time.

layout(local_size_x = 64) in;

layout(binding = 0, std430) readonly buffer Time { uint frame; };
layout(binding = 1, rgba32f) writeonly uniform image2D image;

void main() {
    uint pixel = gl_GlobalInvocationID.x;
    vec3 colour = vec3(1u + pixel % 7u, 1u + pixel % 50u, 1u + pixel % 300u);
    imageStore(image, ivec2(gl_LocalInvocationID.x, gl_WorkGroupID.x), vec4(colour * float(1u + frame % 90u), 1.0));
}
