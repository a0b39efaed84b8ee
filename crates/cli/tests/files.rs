//! How the command finds, reads, prints and saves arrays. Every driver runs these.

#[expect(dead_code, reason = "these tests write their own arrays")]
mod data;
mod process;

use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::{Cursor, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use zip::write::SimpleFileOptions;

/// Far longer than any command here takes, and far shorter than a walk over 2^40 indices.
const PATIENCE: Duration = Duration::from_secs(120);

/// Starts with the array [1, 2, 3] in `a.npy`, and with it as `x` and [10, 20, 30] as `y` in `two.npz` and `two.safetensors`.
struct Folder(tempfile::TempDir);

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    out: Vec<u8>,
    err: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let [x, y] = [[1, 2, 3], [10, 20, 30]];
        let y_npy = folder.npy("|u1", &[3], &y);
        folder.write("a.npy", folder.npy("|u1", &[3], &x));
        folder.write("two.npz", zip(&[("x.npy", &folder.read("a.npy")), ("y.npy", &y_npy)]));
        folder.write("two.safetensors", safetensors(&[("x", "U8", &x), ("y", "U8", &y)]));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn npy(&self, descr: &str, shape: &[usize], bytes: &[u8]) -> Vec<u8> {
        data::write(&self.path("scratch"), descr, false, shape, bytes.iter().copied());
        self.read("scratch")
    }

    fn command(&self, line: &str) -> Command {
        let mut command = process::command(env!("CARGO_BIN_EXE_vkarray"));
        command.args(line.split(' ')).current_dir(&self.0);
        command
    }

    fn run(&self, line: &str) -> Outcome {
        finish(&mut self.command(line))
    }

    /// Runs `line` with `bytes` coming through a pipe.
    fn feed(&self, bytes: &[u8], line: &str) -> Outcome {
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::thread::scope(|scope| {
            // The command may refuse the input before it has read it all.
            scope.spawn(move || drop(writer.write_all(bytes)));
            finish(self.command(line).stdin(reader))
        })
    }
}

/// The output has to fit in its pipes, since it is read only at the end.
fn finish(command: &mut Command) -> Outcome {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if start.elapsed() > PATIENCE {
            child.kill().unwrap();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let output = child.wait_with_output().unwrap();
    let err = String::from_utf8(output.stderr).unwrap();
    Outcome { status: output.status.code(), out: output.stdout, err }
}

impl Outcome {
    /// The output of a command that has succeeded with nothing to warn of.
    #[track_caller]
    fn text(&self) -> &str {
        assert_eq!((self.status, self.err.as_str()), (Some(0), ""));
        str::from_utf8(&self.out).unwrap().trim_end()
    }

    /// One field of each object that `describe --json` has printed.
    fn column(&self, key: &str) -> Value {
        let all: Vec<Value> = serde_json::from_slice(&self.out).unwrap();
        all.iter().map(|object| object[key].clone()).collect()
    }

    #[track_caller]
    fn assert_says(&self, status: i32, words: &str) {
        assert!(self.status == Some(status) && self.err.contains(words), "{self:?}");
    }
}

fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in entries {
        zip.start_file(name, stored).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Vectors by name, of dtypes that take one byte.
fn safetensors(vectors: &[(&str, &str, &[u8])]) -> Vec<u8> {
    let (mut header, mut data) = (json!({}), Vec::new());
    for &(name, dtype, bytes) in vectors {
        let offsets = [data.len(), data.len() + bytes.len()];
        header[name] = json!({ "dtype": dtype, "shape": [bytes.len()], "data_offsets": offsets });
        data.extend(bytes);
    }
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), &data].concat()
}

#[test]
fn an_empty_array_with_a_huge_axis_takes_no_time() {
    let folder = Folder::new();
    folder.write("wide.npy", folder.npy("<f4", &[0, 1 << 40], &[]));
    folder.write("tall.npy", folder.npy("<f4", &[1 << 40, 0], &[]));
    folder.write("deep.npy", folder.npy("<f4", &[3, 0, 1 << 40], &[]));
    assert_eq!(folder.run("describe wide.npy tall.npy --json").column("count"), json!([0, 0]));
    assert_eq!(folder.run("describe wide.npy --axis 1 --json").column("rows"), json!([[]]));
    assert_eq!(folder.run("describe deep.npy --axis 1 --axis 2").text().lines().count(), 5);
    folder.run("describe wide.npy --axis 0").assert_says(2, "a number of rows");
    for (call, expected) in [
        ("sum wide.npy", "0"),
        ("median tall.npy", "NaN"),
        ("sum wide.npy --axis 1", "[]"),
        ("mean deep.npy --axis 1 --axis 2", "[NaN, NaN, NaN]"),
        ("histogram wide.npy --param bins=1", "counts:\n[0]\nedges:\n[0, 1]"),
    ] {
        for way in ["", " --chunk-bytes 99"] {
            assert_eq!(folder.run(&format!("run {call}{way}")).text(), expected, "{call}{way}");
        }
    }
}

#[test]
fn an_archive_with_no_array_is_a_failure() {
    let folder = Folder::new();
    for bytes in [zip(&[("notes.txt", b"1,2,3")]), zip(&[]), safetensors(&[])] {
        folder.write("none.zip", bytes);
        for line in ["describe none.zip", "describe none.zip --json", "run sum none.zip"] {
            let outcome = folder.run(line);
            outcome.assert_says(1, "holds no array");
            assert_eq!(outcome.out, b"");
        }
    }
}

#[test]
fn an_array_is_found_in_a_zip_whatever_its_entry_is_called() {
    let folder = Folder::new();
    let (a, nine) = (folder.read("a.npy"), folder.npy("|u1", &[], &[9]));
    folder.write("m.npz", zip(&[("bare", &a), ("notes", b"text"), ("x", &a), ("x.npy", &nine)]));
    let outcome = folder.run("describe m.npz --json");
    assert_eq!(outcome.column("name"), json!(["bare", "x", "x.npy"]));
    assert_eq!(outcome.column("max"), json!([3, 3, 9]));
}

#[test]
fn a_member_that_is_not_numeric_gets_a_note_and_a_damaged_one_fails() {
    let folder = Folder::new();
    let (a, words) = (folder.read("a.npy"), folder.npy("<U1", &[1], b"w\0\0\0"));
    folder.write("m.npz", zip(&[("words.npy", &words), ("a.npy", &a)]));
    folder.write("m.safetensors", safetensors(&[("scales", "F8_E8M0", &[1]), ("a", "U8", &[1])]));
    for (file, member) in [("m.npz", "words"), ("m.safetensors", "scales")] {
        let outcome = folder.run(&format!("describe {file} --json"));
        outcome.assert_says(0, &format!("note: leaving out {file}:{member}"));
        assert_eq!((outcome.column("name"), outcome.err.lines().count()), (json!(["a"]), 1));
        folder.run(&format!("describe {file}:{member}")).assert_says(1, member);
    }
    folder.write("all.npz", zip(&[("v.npy", &words), ("w.npy", &words)]));
    folder.run("describe all.npz").assert_says(1, "holds no real or bool array");

    // The first is cut short. The second has had its dtype changed into one of strings, behind the checksum's back.
    let mut changed = zip(&[("bad.npy", &a), ("a.npy", &a)]);
    let at = changed.windows(3).position(|bytes| bytes == b"|u1").unwrap();
    changed[at + 1] = b'S';
    for bytes in [zip(&[("bad.npy", &a[..a.len() - 1]), ("a.npy", &a)]), changed] {
        folder.write("m.npz", bytes);
        let outcome = folder.run("describe m.npz --json");
        outcome.assert_says(1, "vkarray: m.npz:bad");
        assert_eq!(outcome.column("name"), json!(["a"]));
    }
}

#[test]
fn several_files_are_described_together() {
    let folder = Folder::new();
    let outcome = folder.run("describe a.npy missing.npy two.npz two.safetensors:y --json");
    outcome.assert_says(1, "missing.npy");
    assert_eq!(outcome.column("file"), json!(["a.npy", "two.npz", "two.npz", "two.safetensors"]));
    assert_eq!(outcome.column("name"), json!(["a", "x", "y", "y"]));
    assert_eq!(outcome.column("mean"), json!([2.0, 2.0, 20.0, 20.0]));

    let starts = |line| {
        let start = |row: &str| row.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
        folder.run(line).text().lines().map(start).collect::<Vec<_>>()
    };
    assert_eq!(starts("describe a.npy two.npz:y"), ["file name", "a.npy a", "two.npz y"]);
    assert_eq!(starts("describe a.npy two.npz:y --axis 0")[4], "two.npz y");
    assert_eq!(starts("describe a.npy"), ["name dtype", "a u8"]);
    assert!(folder.run("describe a.npy --json").text().starts_with(r#"[{"name":"a","#));
}

#[test]
fn standard_input_carries_any_format() {
    let folder = Folder::new();
    for (file, operand) in [("a.npy", "-"), ("two.npz", "-:x"), ("two.safetensors", "-:x")] {
        let bytes = folder.read(file);
        assert_eq!(folder.feed(&bytes, "describe - --json").column("max")[0], 3, "{file}");
        let line = format!("run sum {operand} --weights {operand} --chunk-bytes 1");
        assert_eq!(folder.feed(&bytes, &line).text(), "14", "{file}");
        let mut redirected = folder.command(&format!("run max {operand}"));
        assert_eq!(finish(redirected.stdin(File::open(folder.path(file)).unwrap())).text(), "3");
        folder.feed(&bytes[..bytes.len() - 1], "describe -").assert_says(1, "vkarray: stdin: ");
    }
    assert_eq!(folder.feed(&folder.read("two.npz"), "run add -:x -:y").text(), "[11, 22, 33]");
    folder.run("describe -").assert_says(1, "stdin: the file is empty");
    let profile = include_bytes!("../../../tests/samples/profile-v1.json");
    assert!(folder.feed(profile, "profile -").text().contains("winner"));

    // An earlier program has read the first of two arrays from the same file.
    let (first, second) = (folder.read("a.npy"), folder.npy("|u1", &[], &[9]));
    folder.write("both", [&first[..], &second].concat());
    let mut both = File::open(folder.path("both")).unwrap();
    both.read_exact(&mut first.clone()).unwrap();
    assert_eq!(finish(folder.command("run max -").stdin(both)).text(), "9");
}

#[test]
fn a_pipe_that_goes_on_after_a_long_array_gets_a_warning() {
    let folder = Folder::new();
    let long = folder.npy("|u1", &[1 << 18], &vec![1; 1 << 18]);
    assert_eq!(folder.feed(&long, "run sum -").text(), "262144");
    folder.feed(&[long, vec![0]].concat(), "run sum -").assert_says(0, "stdin goes on after");
}

#[test]
fn a_name_follows_a_file_of_any_suffix() {
    let folder = Folder::new();
    for (from, to) in [("two.safetensors", "model.bin"), ("two.npz", "plain")] {
        folder.write(to, folder.read(from));
        assert_eq!(folder.run(&format!("run max {to}:y")).text(), "30");
        assert_eq!(folder.run(&format!("describe {to}:y --json")).column("name"), json!(["y"]));
    }
    folder.run("run max missing.npz:y").assert_says(1, "vkarray: missing.npz: ");
    if cfg!(unix) {
        folder.write("model.bin:y", folder.read("a.npy"));
        folder.write("plain:12:30", safetensors(&[("a:b", "U8", &[7]), ("c", "U8", &[8])]));
        assert_eq!(folder.run("run max model.bin:y").text(), "3");
        assert_eq!(folder.run("run max plain:12:30:a:b").text(), "7");
    }
}

#[test]
fn floats_of_8_bits_are_read_as_f16_whole_and_streamed() {
    let folder = Folder::new();
    let codes: Vec<u8> = (0..=255).collect();
    for (dtype, sample, nans, largest) in
        [("F8_E4M3", [0x38, 0x40, 0xc4], 2, 448.0), ("F8_E5M2", [0x3c, 0x40, 0xc2], 6, 57344.0)]
    {
        folder
            .write("f8.safetensors", safetensors(&[("x", dtype, &sample), ("all", dtype, &codes)]));
        assert_eq!(folder.run("run map f8.safetensors:x").text(), "[1, 2, -3]");
        assert_eq!(folder.run("run sum f8.safetensors:x --chunk-bytes 2").text(), "0");
        let [whole, streamed] = ["", " --chunk-bytes 100"]
            .map(|way| folder.run(&format!("describe f8.safetensors:all --json{way}")));
        assert_eq!(whole.text(), streamed.text());
        let found = ["dtype", "nan", "mean", "max"].map(|key| whole.column(key)[0].clone());
        assert_eq!(json!(found), json!(["f16", nans, 0.0, largest]));
    }
}

#[test]
fn a_misspelt_name_gets_the_count_and_a_few_near_names() {
    let folder = Folder::new();
    let names: Vec<_> = (0..300).map(|at| format!("model.layers.{at}.attention.weight")).collect();
    let vectors: Vec<_> = names.iter().map(|name| (name.as_str(), "U8", &[1][..])).collect();
    folder.write("m.safetensors", safetensors(&vectors));
    for (line, words) in [
        (
            "describe m.safetensors:model.layers.217.attention.wieght",
            "it has 300, and the nearest are: model.layers.217.attention.weight, ",
        ),
        (
            "run sum m.safetensors:Layers.42.att",
            "the nearest are: model.layers.42.attention.weight, ",
        ),
        (
            "run sum m.safetensors",
            "has 300 arrays, so name one of: model.layers.0.attention.weight, ",
        ),
        ("run sum two.npz:z", "it has 2: x, y"),
        ("run quantlie a.npy", "the nearest are: quantile, "),
        ("run sum a.npy --algorithm colums-wide", "columns-wide"),
    ] {
        let outcome = folder.run(line);
        outcome.assert_says(2, words);
        assert!(outcome.err.len() < 400, "{outcome:?}");
    }
}

#[test]
fn a_git_lfs_pointer_or_a_web_page_is_named_as_such() {
    let folder = Folder::new();
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{:064}\nsize 99\n", 7);
    for (text, words) in [(&pointer[..], "Git LFS pointer"), ("<!DOCTYPE html>\n<html>", "HTML")] {
        for name in ["m.safetensors", "m.npz", "m.npy", "m.bin"] {
            folder.write(name, text);
            folder.run(&format!("describe {name}")).assert_says(1, words);
        }
        folder.feed(text.as_bytes(), "run sum -").assert_says(1, words);
    }
}

#[test]
fn a_saved_npz_can_be_read_without_seeking() {
    let folder = Folder::new();
    assert_eq!(folder.run("run min_max a.npy -o out.npz").text(), "");
    let saved = folder.read("out.npz");
    // This reader refuses an entry whose size comes only in a data descriptor.
    let (mut rest, mut found) = (&saved[..], Vec::new());
    while let Some(mut entry) = zip::read::read_zipfile_from_stream(&mut rest).unwrap() {
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        found.push((entry.name().to_owned(), bytes.pop().unwrap()));
    }
    assert_eq!(found, [("min.npy".to_owned(), 1), ("max.npy".to_owned(), 3)]);

    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("/dev/stdout", folder.path("pipe.npz")).unwrap();
        assert_eq!(folder.run("run min_max a.npy -o pipe.npz").out, saved);
    }
}

#[test]
fn results_that_are_not_saved_get_a_warning() {
    let folder = Folder::new();
    folder.run("run min_max a.npy -o min.npy").assert_says(0, "warning: not saved: max;");
    assert_eq!(folder.run("run map min.npy").text(), "1");
    assert_eq!(folder.run("run min_max a.npy -o min.npy -o max.npy").text(), "");
}

#[test]
fn standardize_can_skip_nans() {
    let folder = Folder::new();
    folder.write(
        "x.npy",
        folder.npy("<f4", &[4], &[1.0, f32::NAN, 3.0, 5.0].map(f32::to_le_bytes).concat()),
    );
    let printed = folder.run("run standardize x.npy --skip-nan");
    let values: Vec<f32> =
        printed.text().trim_matches(['[', ']']).split(", ").map(|x| x.parse().unwrap()).collect();
    assert!(values[1].is_nan());
    for (at, right) in [(0, -1.224_744_9), (2, 0.0), (3, 1.224_744_9)] {
        assert!((values[at] - right).abs() <= 2.0 * f32::EPSILON, "{values:?}");
    }
}

#[test]
fn a_streamed_correlation_has_no_magnitude() {
    let folder = Folder::new();
    for scale in [1e20f32, 1e-20] {
        let values = [1.0f32, 1.0, 2.0, 3.0, 4.0, 2.0].map(|x| (x * scale).to_le_bytes());
        folder.write("x.npy", folder.npy("<f4", &[3, 2], &values.concat()));
        assert!(folder.run("run cor x.npy --chunk-bytes 16").text().contains("[1, 0.327326"));
    }
}

#[test]
fn very_small_and_very_large_floats_are_printed_with_an_exponent() {
    let folder = Folder::new();
    let values = [4.9497477e-25f32, -3e20, 0.0001, 1234.5, 0.0].map(f32::to_le_bytes).concat();
    folder.write("x.npy", folder.npy("<f4", &[5], &values));
    folder.write("tiny.npy", folder.npy("<f4", &[], &values[..4]));
    assert_eq!(folder.run("run map x.npy").text(), "[4.9497477e-25, -3e20, 0.0001, 1234.5, 0]");
    assert_eq!(folder.run("run map tiny.npy").text(), "4.9497477e-25");
    assert!(folder.run("describe tiny.npy").text().contains(" 4.95e-25 "));
}

#[test]
fn the_largest_seed_that_info_shows_is_accepted() {
    let (folder, largest) = (Folder::new(), u128::from(u64::MAX));
    let range = format!("an integer from 0 to {largest}");
    assert!(folder.run("info uniform").text().contains(&format!("seed: {range} ")));
    let draw = |seed| folder.run(&format!("run uniform --param shape=1, --param seed={seed}"));
    assert_ne!(draw(largest).text(), draw(largest - 1).text());
    draw(largest + 1).assert_says(2, &range);
}

#[test]
fn integers_of_64_bits_are_counted_exactly_whole_and_streamed() {
    const T: i64 = 1_700_000_000_000_000_000;
    let folder = Folder::new();
    for (name, steps) in [("t.npy", &[-1, 2, 3, 4][..]), ("edges.npy", &[0, 3, 6])] {
        let bytes: Vec<_> = steps.iter().flat_map(|step| (T + step).to_le_bytes()).collect();
        folder.write(name, folder.npy("<i8", &[steps.len()], &bytes));
    }
    folder.write("w.npy", folder.npy("|u1", &[4], &[1, 2, 4, 8]));
    for (call, counts) in [
        ("true edges.npy", "[1, 2]"),
        ("w.npy edges.npy", "[2, 12]"),
        ("--param bins=2", "[1, 3]"),
        ("w.npy --param bins=2", "[1, 14]"),
    ] {
        let [whole, streamed] = ["", " --chunk-bytes 16"]
            .map(|way| folder.run(&format!("run histogram t.npy {call}{way}")));
        assert_eq!(whole.text().lines().nth(1), Some(counts), "{call}");
        assert_eq!(streamed.text(), whole.text(), "{call}");
    }
    let lower =
        folder.run("run quantile t.npy --param q=0.5 --param method=lower --chunk-bytes 16");
    assert_eq!(lower.text(), (T + 2).to_string());
    assert_eq!(
        folder.run("describe t.npy --json").column("histogram")[0],
        json!({ "edges": Vec::from_iter(T - 3..=T + 7), "counts": [0, 0, 1, 0, 0, 1, 1, 1, 0, 0] })
    );
}

#[test]
fn info_says_where_f64_is_done_in_software() {
    let folder = Folder::new();
    let info: Value = serde_json::from_str(folder.run("info --json").text()).unwrap();
    let says_so = folder.run("info").text().contains("f64 in software");
    assert_eq!(info["device"]["float64"], !says_so);
}
