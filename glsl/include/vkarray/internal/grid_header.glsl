// The first parameters of a kernel over a grid, as src/launch/lines/grid.rs writes them.
const uint VKA_GRID_DEPTH = 0, VKA_FIRST_WORKGROUP = 2, VKA_FIRST_PARAMETER = 5;

// The workgroups along z count the grid's layers, and above those the batches: the indices of the other axes.
// This gives a workgroup's layer and its batch, in a grid of `rank` axes.
uvec2 vka_layer_and_batch(const uint rank) {
    if (rank < 3u) return uvec2(0, gl_WorkGroupID.z);
    uint depth = vka_param(VKA_GRID_DEPTH), batch = gl_WorkGroupID.z / depth;
    return uvec2(gl_WorkGroupID.z - batch * depth, batch);
}
