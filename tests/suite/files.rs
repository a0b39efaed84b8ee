//! Loading and saving. The command's tests hold the formats to NumPy and to the `safetensors` package.

use crate::support::{assert_same, gpu, read, seed};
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

/// The value of each code of a format of 8 bits, up to the largest: the values are evenly spaced, and the step doubles with each
/// exponent after the first two.
fn rising_values(fraction_bits: u32, least: f64, largest: f64) -> Vec<f64> {
    let step = |code: usize| least * 2f64.powi((code >> fraction_bits).max(1) as i32 - 1);
    let mut values = vec![0.0];
    while let Some(&last) = values.last().filter(|&&last| last < largest) {
        values.push(last + step(values.len() - 1));
    }
    assert_eq!(values.last(), Some(&largest));
    values
}

#[test]
fn every_float_of_8_bits_is_read_exactly_whole_and_in_parts() {
    let (gpu, folder) = (gpu(), tempfile::tempdir().unwrap());
    let path = folder.path().join("f8.safetensors");
    for (dtype, fraction_bits, least, largest) in [
        ("F8_E4M3", 3, -9, 448.0),
        ("F8_E5M2", 2, -16, 57344.0),
        ("F8_E4M3FNUZ", 3, -10, 240.0),
        ("F8_E5M2FNUZ", 2, -17, 57344.0),
    ] {
        let mut expected = rising_values(fraction_bits, 2f64.powi(least), largest);
        expected.extend((dtype == "F8_E5M2").then_some(f64::INFINITY));
        expected.resize(128, f64::NAN);
        expected.extend(expected.clone().into_iter().map(|value| -value));
        if dtype.ends_with("FNUZ") {
            expected[0x80] = f64::NAN;
        }
        let header =
            format!(r#"{{"x":{{"dtype":"{dtype}","shape":[16,16],"data_offsets":[0,256]}}}}"#);
        let (length, codes) = ((header.len() as u64).to_le_bytes(), Vec::from_iter(0..=255));
        std::fs::write(&path, [&length[..], header.as_bytes(), &codes].concat()).unwrap();

        let mut stored = ArrayFile::open(&path).unwrap().only_array().unwrap();
        assert_eq!(stored.dtype(), DType::F16);
        assert_same(stored.read(&gpu), &expected);
        assert_same(stored.read_part(&gpu, &[7..16, 0..16]), &expected[112..]);
        let part = [55, 56, 57, 71, 72, 73].map(|code| expected[code]);
        assert_same(stored.read_part(&gpu, &[3..5, 7..10]), &part);
    }
}

#[test]
fn elements_that_no_dtype_holds_have_their_own_error() {
    let (gpu, folder) = (gpu(), tempfile::tempdir().unwrap());
    let path = folder.path().join("x.npy");
    files::save(&path, &gpu.vector(&[1u64])).unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    let at = bytes.windows(2).position(|descr| descr == b"u8").unwrap();
    bytes[at] = b'c';
    std::fs::write(&path, bytes).unwrap();
    assert!(matches!(files::load(&gpu, &path), Err(Error::UnsupportedElements { .. })));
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
