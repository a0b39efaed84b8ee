//! Files for the tests of streaming and of MPI.

use std::path::Path;

/// `descr` is NumPy's name of the dtype.
pub(crate) fn write(
    path: &Path,
    descr: &str,
    is_fortran: bool,
    shape: &[usize],
    data: impl IntoIterator<Item = u8>,
) {
    let (order, shape) = (
        if is_fortran { "True" } else { "False" },
        shape.iter().map(|extent| format!("{extent},")).collect::<String>(),
    );
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape})}}");
    let start = b"\x93NUMPY\x01\x00\x76\x00".iter().copied();
    std::fs::write(
        path,
        start.chain(format!("{header:117}\n").into_bytes()).chain(data).collect::<Vec<_>>(),
    )
    .unwrap();
}

/// `x.npy` has f32 at an offset, with a constant column; `f.npy` is in Fortran's order, big-endian, with a NaN and an infinity.
/// `keys.npy`, `mask.npy` and `weights.npy` have a value for each row, and `cells.npy` one for each element.
pub(crate) fn write_all(folder: &Path, rows: usize) {
    let (mut rng, shape) = (fastrand::Rng::with_seed(7), [rows, 6]);
    let mut values: Vec<_> =
        (0..6 * rows).map(|at| if at % 6 == 2 { 0.1 } else { 1e4 + rng.f32() }).collect();
    write(&folder.join("x.npy"), "<f4", false, &shape, values.iter().flat_map(|x| x.to_le_bytes()));
    (values[1], values[6 * rows - 1]) = (f32::NAN, f32::INFINITY);
    write(&folder.join("f.npy"), ">f4", true, &shape, values.iter().flat_map(|x| x.to_be_bytes()));
    for (name, shape, below) in [
        ("keys", &[rows][..], 4),
        ("mask", &[rows], 2),
        ("weights", &[rows], 5),
        ("cells", &shape, 4),
    ] {
        let bytes: Vec<_> = (0..shape.iter().product()).map(|_: usize| rng.u8(..below)).collect();
        write(&folder.join(format!("{name}.npy")), "|u1", false, shape, bytes);
    }
}
