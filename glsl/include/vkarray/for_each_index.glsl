// Makes a kernel that runs a body once for each index. After including this, declare the buffers
// from binding 0 on, and define:
//
//   void body(const uvec2 index);

#include <vkarray/index.glsl>

layout(local_size_x = 128) in;

// The push constants, as src/launch/for_each_index.rs writes them.
layout(push_constant, std430) uniform VkaIndices {
    // These two are for `main` alone.
    uvec2 vka_first_index;
    uint vka_index_count;
    // For each binding, where its array starts in its buffer, in elements of the array's dtype.
    uint vka_offsets[8];
    // The caller's parameters, and then zeros.
    uint vka_params[21];
};

void body(const uvec2 index);

void main() {
    uint id = gl_GlobalInvocationID.x;
    if (id < vka_index_count) body(vka_add64(vka_first_index, uvec2(id, 0)));
}
