#version 450
// Replaces one matrix eight times by the mean of itself and its inverse transpose.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Matrices { float matrices[]; };
layout(binding = 1) writeonly buffer Rotations { float rotations[]; };

void main() {
    uint first = 9u * gl_GlobalInvocationID.x;
    mat3 rows;
    for (uint at = 0u; at < 9u; at++) rows[at / 3u][at % 3u] = matrices[first + at];
    for (int round = 0; round < 8; round++) {
        mat3 cofactors = mat3(cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1]));
        rows = 0.5 * (rows + cofactors * (1.0 / dot(rows[0], cofactors[0])));
    }
    for (uint at = 0u; at < 9u; at++) rotations[first + at] = rows[at / 3u][at % 3u];
}
