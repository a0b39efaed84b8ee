#version 450
#include <vkarray/grid_2d.glsl>

// A workgroup is SIDE x SIDE, and an invocation sums ROWS results. They take DEPTH terms at a time.
layout(constant_id = 0) const int SIDE = 8;
layout(constant_id = 1) const int ROWS = 2;
layout(constant_id = 2) const int DEPTH = 16;
layout(local_size_x_id = 0, local_size_y_id = 0) in;
VKA_INPUT(float, a); VKA_INPUT(float, b); VKA_OUTPUT(float, c); VKA_COVERS(y, ROWS);
shared float left[SIDE * ROWS][DEPTH], right[DEPTH][SIDE];

void main() {
    ivec2 own = ivec2(gl_LocalInvocationID), at = vka_invocation() * ivec2(1, ROWS);
    float sums[ROWS];
    for (int r = 0; r < ROWS; r++) sums[r] = 0.0;
    for (int start = 0; start < vka_shape(a).x; start += DEPTH) {
        for (int k = own.x; k < DEPTH; k += SIDE)
            for (int r = 0; r < ROWS; r++) left[own.y * ROWS + r][k] = vka_at(a, ivec2(start + k, at.y + r));
        for (int k = own.y; k < DEPTH; k += SIDE) right[k][own.x] = vka_at(b, ivec2(at.x, start + k));
        barrier(); // The tiles are loaded.
        for (int k = 0; k < DEPTH; k++)
            for (int r = 0; r < ROWS; r++) sums[r] += left[own.y * ROWS + r][k] * right[k][own.x];
        barrier(); // The tiles are used up.
    }
    for (int r = 0; r < ROWS; r++) vka_set(c, at + ivec2(0, r), sums[r]);
}
