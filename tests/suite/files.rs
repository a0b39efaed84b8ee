//! Loading and saving. The command's tests hold the formats to NumPy and to the `safetensors` package.

use crate::support::{gpu, read, seed};
use vkarray::files::{self, ArrayFile, Format};
use vkarray::{DType, Error};

#[test]
fn every_dtype_and_any_part_comes_back_from_every_format() {
    let (gpu, folder) = (gpu(), tempfile::tempdir().unwrap());
    let x = gpu.array(&(0..24).collect::<Vec<u8>>(), [2, 3, 4]).unwrap();
    for name in ["x.npy", "x.NPZ", "x.safetensors"] {
        let path = folder.path().join(name);
        for dtype in DType::all() {
            let (bytes, before) = (
                (0..2 * dtype.size() as u8).map(|at| at % 2).collect::<Vec<_>>(),
                std::fs::read(&path).ok(),
            );
            let outcome = files::save(&path, &gpu.array_from_bytes(&bytes, [2], dtype).unwrap());
            if dtype == DType::BF16 && name != "x.safetensors" {
                assert!(
                    outcome.unwrap_err().to_string().contains("no bf16")
                        && std::fs::read(&path).ok() == before
                );
            } else {
                let loaded = files::load(&gpu, &path).unwrap();
                assert_eq!((loaded.dtype(), loaded.to_bytes().unwrap()), (dtype, bytes));
            }
        }
        files::save(&path, &x.flip(0).unwrap()).unwrap();
        let mut stored = ArrayFile::open(&path).unwrap().only_array().unwrap();
        assert_eq!(read::<u8>(stored.read_part(&gpu, &[0..2, 1..3, 3..4])), [19, 23, 7, 11]);
        assert_eq!(read::<u8>(stored.read_part(&gpu, &[1..2, 2..3, 0..4])), [8, 9, 10, 11]);
        assert_eq!(stored.read_part(&gpu, &[0..2, 3..3, 1..2]).unwrap().shape(), [2, 0, 1]);
        assert!(
            stored.read_part(&gpu, &[0..2, 0..4, 0..4]).is_err()
                && stored.read_part(&gpu, &[]).is_err()
        );
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn names_are_listed_and_must_differ() {
    let (gpu, folder) = (gpu(), tempfile::tempdir().unwrap());
    let (x, path) = (gpu.vector(&[1u8]), folder.path().join("two.npz"));
    files::save_all(&path, &[("a/b", &x), ("\x1b[2J", &x)]).unwrap();
    assert_eq!(files::load_all(&gpu, &path).unwrap().len(), 2);
    assert!(
        files::load(&gpu, &path)
            .unwrap_err()
            .to_string()
            .ends_with(r"has 2 arrays, so name one of: a/b, \u{1b}[2J")
    );
    assert!(matches!(ArrayFile::open(&path).unwrap().array("c"), Err(Error::UnknownArray { .. })));
    assert!(files::save_all(&path, &[("a", &x), ("a", &x)]).is_err());
    assert!(files::save_all(folder.path().join("x.npy"), &[("a", &x), ("b", &x)]).is_err());
    assert!(matches!(files::save(folder.path().join("x.csv"), &x), Err(Error::File { .. })));
}

#[test]
fn a_damaged_file_is_an_error_and_an_archive_notices_any_change_to_its_data() {
    let (gpu, folder, mut rng) =
        (gpu(), tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed("files")));
    let (x, path) = (gpu.array(&[0x0102_0304u32; 6], [2, 3]).unwrap(), folder.path().join("x"));
    for format in [Format::Npy, Format::Npz, Format::Safetensors] {
        let mut whole = Vec::new();
        format.write(&[("x", &x)], &mut whole).unwrap();
        for round in 0..400 {
            let (mut bytes, at) = (whole.clone(), rng.usize(..whole.len()));
            if round % 8 == 0 {
                bytes.truncate(at)
            } else {
                bytes[at] = [0, 0xff, b'9', rng.u8(..)][round % 4]
            }
            std::fs::write(&path, &bytes).unwrap();
            let part = ArrayFile::open(&path)
                .and_then(|mut file| file.only_array()?.read_part(&gpu, &[0..1, 0..1]));
            for outcome in [part, files::load(&gpu, &path)].into_iter().flatten() {
                assert_eq!(
                    bytes.len(),
                    whole.len(),
                    "a {format:?} file that is cut short was read"
                );
                assert!(
                    format != Format::Npz
                        || read::<u32>(Ok(outcome)).iter().all(|&word| word == 0x0102_0304)
                );
            }
        }
    }
}
