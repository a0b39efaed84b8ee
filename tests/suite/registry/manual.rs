//! The manual keeps up with the registry.

#[test]
fn the_table_of_operations_names_every_one() {
    let (page, gpu) = (include_str!("../../../docs/operations.md"), crate::support::gpu());
    let registry = gpu.registry();
    let missing: Vec<_> = registry
        .operations()
        .into_iter()
        .filter(|name| !page.contains(&format!("`{name}`")))
        .collect();
    assert_eq!(missing, [""; 0]);
}
