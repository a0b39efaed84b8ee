use vkarray::extend::Family;

/// The workgroups to choose among. One that is taller than wide would read memory in short runs.
pub(super) fn workgroups() -> Family {
    Family::new()
        .axis("local_size_x", [8, 32, 128])
        .axis("local_size_y", [1, 4, 16])
        .only(["local_size_x", "local_size_y"], |[width, height]| width >= height)
}
