//! Public data with known answers, from the folder that `VKARRAY_REFERENCE_DATA` names. It is not
//! part of the repository; without it, these tests say so.

mod validated;

use serde_json::Value;
use std::path::{Path, PathBuf};
use vkarray::files;
use vkarray::{Array, Context, DType, Error, Reduce, Result};

/// Runs `test` on a validated context and a subfolder of the reference data.
fn with_data(name: &str, test: impl FnOnce(&Context, &Path)) {
    let Some(folder) = std::env::var_os("VKARRAY_REFERENCE_DATA").map(PathBuf::from) else {
        // Not through `eprintln`, which the test runner would hide.
        let note =
            format!("note: VKARRAY_REFERENCE_DATA is not set, so `{name}` was not checked\n");
        return std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
    };
    validated::with_context(|gpu| test(gpu, &folder.join(name)));
}

fn json(path: PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// A number, a bool or a name such as "-Inf", or a list of them.
fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(list) => list.iter().flat_map(numbers).collect(),
        Value::Bool(truth) => vec![f64::from(*truth)],
        Value::String(name) => vec![name.parse().unwrap()],
        other => vec![other.as_f64().unwrap()],
    }
}

fn floats(array: &Array) -> Vec<f64> {
    array.to_scalars().unwrap().into_iter().map(|value| value.to_f64()).collect()
}

#[track_caller]
fn assert_close(what: &str, actual: &[f64], expected: &[f64], relative: f64) {
    let close = |(a, e): (&f64, &f64)| {
        a == e || (a.is_nan() && e.is_nan()) || (a - e).abs() <= relative * e.abs()
    };
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(close),
        "{what}: {actual:?}, not {expected:?}"
    );
}

#[test]
fn digits() {
    with_data("digits", |gpu, folder| {
        let (x, expected) = (
            files::load(gpu, folder.join("digits.npy")).unwrap(),
            json(folder.join("expected.json")),
        );
        let check = |key: &str, result: Result<Array>, relative| {
            assert_close(
                key,
                &floats(&result.unwrap()),
                &numbers(&expected["axis0"][key]),
                relative,
            );
        };
        assert_eq!(floats(&x.sum(..).unwrap()), numbers(&expected["total_sum"]));
        for (key, operation) in [
            ("mean", "mean"),
            ("min", "min"),
            ("max", "max"),
            ("argmin", "argmin"),
            ("argmax", "argmax"),
        ] {
            check(key, gpu.request(operation).operand(&x).reduce(0).run(), 0.0);
        }
        let precisions = [
            (Reduce::over(0).dtype(DType::F32), f32::EPSILON.into()),
            (Reduce::over(0), f64::EPSILON),
        ];
        for (reduce, epsilon) in precisions {
            check("var_ddof0", x.var(reduce.clone().ddof(0)), 256.0 * epsilon);
            check("var_ddof1", x.var(reduce.clone()), 256.0 * epsilon);
            check("std_ddof1", x.std(reduce), 256.0 * epsilon);
        }
    });
}

#[test]
fn npy_files() {
    with_data("npy", |gpu, folder| {
        let listed = json(folder.join("expected.json"));
        assert!(listed.as_object().unwrap().len() > 40);
        for (name, expected) in listed.as_object().unwrap() {
            let read = files::load(gpu, folder.join(name));
            if expected["real_numeric"] == false {
                let message = read.unwrap_err().to_string();
                assert!(
                    message.contains("'<c16' is complex") || message.contains("is structured"),
                    "{message}"
                );
                continue;
            }
            let x = read.unwrap();
            let dtype = expected["dtype"]
                .as_str()
                .unwrap()
                .replace("uint", "u")
                .replace("int", "i")
                .replace("float", "f");
            assert_eq!(x.dtype().name(), dtype, "{name}");
            assert_eq!(
                x.shape().iter().map(|&n| n as f64).collect::<Vec<_>>(),
                numbers(&expected["shape"]),
                "{name}"
            );
            let first = numbers(&expected["first_values_c_order"]);
            assert_close(name, &floats(&x)[..first.len()], &first, 0.0);

            assert_close(name, &floats(&x.sum(..).unwrap()), &numbers(&expected["sum"]), 1e-6);
            if let Some(sums) = expected.get("sum_axis0_first_values").map(numbers) {
                assert_close(name, &floats(&x.sum(0).unwrap())[..sums.len()], &sums, 1e-6);
            }
        }
    });
}

fn onnx_node(attributes: &Value, inputs: &[Array]) -> Result<Array> {
    let axes = attributes.get("resolved_axes").map(numbers).unwrap_or_default();
    let over = Reduce::over(axes.into_iter().map(|axis| axis as isize).collect::<Vec<_>>());
    let reduce = if attributes["keepdims"] == 0 { over } else { over.keepdims() };
    let (x, gpu) = (&inputs[0], inputs[0].context());
    match attributes["op"].as_str().unwrap().to_lowercase().trim_start_matches("reduce") {
        // ONNX's quotient of integers is an integer.
        "div" if !x.dtype().is_float() => (x / &inputs[1]).cast(x.dtype()).eval(),
        name @ ("add" | "sub" | "mul" | "div" | "pow") => {
            gpu.request(name).operand(x).operand(&inputs[1]).run()
        }
        "l1" => x.abs().sum(reduce),
        "l2" => x.square().sum(reduce)?.sqrt().eval(),
        "sumsquare" => x.square().sum(reduce),
        "meanvariancenormalization" => {
            ((x - x.mean(reduce.clone())?) / (x.std(reduce.ddof(0))? + 1e-9)).eval()
        }
        name => gpu.request(name).operand(x).reduce(reduce).run(),
    }
}

#[test]
fn onnx_nodes() {
    with_data("onnx", |gpu, folder| {
        let cases: Vec<_> =
            std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(cases.len() > 70);
        for case in cases {
            let (name, attributes) =
                (case.file_name().unwrap().to_str().unwrap(), json(case.join("attrs.json")));
            let read = |file: String| files::load(gpu, case.join(file)).unwrap();
            let inputs: Vec<_> = (0..attributes["data_inputs"].as_u64().unwrap())
                .map(|i| read(format!("input_{i}.npy")))
                .collect();
            let (result, expected) =
                (onnx_node(&attributes, &inputs), read("output_0.npy".to_owned()));
            // ONNX gives infinities here.
            if ["reduce_min_empty_set", "reduce_max_empty_set"].contains(&name) {
                assert!(matches!(result, Err(Error::EmptyReduction { .. })), "{name}");
                continue;
            }
            let result = result.unwrap();
            assert_eq!(
                (result.shape(), result.dtype()),
                (expected.shape(), expected.dtype()),
                "{name}"
            );
            // ONNX made the normalisation with E[x^2] - E[x]^2 in f32, and allows 1e-3 for all.
            let relative = if name == "mvn" { 1e-4 } else { 1e-6 };
            assert_close(
                name,
                &floats(&result),
                &floats(&expected),
                if result.dtype().is_float() { relative } else { 0.0 },
            );
        }
    });
}

/// The file gives each true value as the nearest f64. No f32 result is near a tie, which is asserted.
#[test]
fn the_nist_sets_are_right_to_the_last_bit() {
    with_data("nist", |gpu, folder| {
        for (name, set) in json(folder.join("certified.json")).as_object().unwrap() {
            let data = files::load(gpu, folder.join(format!("{name}.npy"))).unwrap();
            for dtype in [DType::F64, DType::F32] {
                let exact = || Reduce::all().dtype(dtype).accuracy(vkarray::Accuracy::Exact);
                for (key, result) in
                    [("mean", data.mean(exact())), ("std_ddof1", data.std(exact()))]
                {
                    let truth =
                        set[format!("exact_for_{dtype}_rounded_input")][key].as_f64().unwrap();
                    let rounded = |value: f64| vkarray::Scalar::Float(value).cast(dtype).to_f64();
                    assert!(
                        dtype == DType::F64
                            || rounded(truth.next_up()) == rounded(truth.next_down())
                    );
                    assert_eq!(
                        floats(&result.unwrap()),
                        [rounded(truth)],
                        "{key} of {name} as {dtype}"
                    );
                }
            }
        }
    });
}
