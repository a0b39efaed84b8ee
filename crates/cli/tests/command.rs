//! The `vkarray` command, as its users meet it.

mod process;

use std::path::Path;

const DIGITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/digits.npy");

/// The exit status, standard output and standard error of a command line run in `folder`.
fn run_with(folder: &Path, line: &str, variables: &[(&str, &str)]) -> (i32, String, String) {
    let words = line.split(' ').map(|word| if word == "DIGITS" { DIGITS } else { word });
    let mut command = process::command(env!("CARGO_BIN_EXE_vkarray"));
    let output =
        command.args(words).current_dir(folder).envs(variables.iter().copied()).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

fn run(line: &str) -> (i32, String, String) {
    run_with(Path::new("."), line, &[])
}

#[test]
fn run_prints_results() {
    let table = [
        ("run sum DIGITS", "561718"),
        ("run max DIGITS --axis 0 --axis -1 --keepdims", "[[16]]"),
        ("run sum DIGITS --map sign --dtype f32", "58736"),
        ("run div 8 -2", "-4"),
        ("run mul -1e-1 -inf", "inf"),
        ("run pow 2 10", "1024"),
        ("run var 3 --param ddof=0", "0"),
        ("run vkarray::sum DIGITS", "561718"),
    ];
    for (line, expected) in table {
        let (status, out, err) = run(line);
        assert_eq!((status, out.trim()), (0, expected), "{line}: {err}");
    }
    assert!(run("run sqrt DIGITS").1.lines().count() < 15);
}

#[test]
fn a_mean_saved_by_one_run_serves_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line| run_with(folder.path(), line, &[]);
    assert_eq!(run("run mean DIGITS --axis 0 --dtype f32 -o m.npy").1, "");
    let (status, out, err) = run(
        "run var DIGITS --axis 0 --dtype f32 --mean m.npy --ddof 0 --explain --algorithm columns-wide",
    );
    assert_eq!(status, 0, "{err}");
    assert!(out.starts_with("[0, 0.8225"), "{out}");
    assert!(err.contains("* columns-wide") && err.contains("chosen by pin"), "{err}");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn an_input_is_given_by_its_name_as_by_its_short_option() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| run_with(folder.path(), line, &[]);
    run("run mean DIGITS --axis 0 --dtype f32 -o m.npy");
    run("run greater DIGITS 3 -o w.npy");
    run("run argmax DIGITS --axis 1 -o k.npy");
    for (call, short, name, file) in [
        ("var DIGITS --axis 0 --dtype f32", "--mean", "mean", "m.npy"),
        ("sum DIGITS", "--where", "mask", "w.npy"),
        ("sum DIGITS --chunk-bytes 20000", "--weights", "weights", "w.npy"),
        ("max DIGITS --axis 0 --groups 64", "--by", "by", "k.npy"),
    ] {
        let (status, out, err) = run(&format!("run {call} --input {name}={file}"));
        assert_eq!((status, out), (0, run(&format!("run {call} {short} {file}")).1), "{err}");
    }
    let by_name = run("run div --input x=m.npy --input y=m.npy --dtype f64");
    assert_eq!(by_name, run("run div m.npy m.npy --dtype f64"));
    run("run argsort --input x=m.npy --dtype f64 -o named.npy");
    run("run argsort m.npy --dtype f64 -o placed.npy");
    let bytes = |name| std::fs::read(folder.path().join(name)).unwrap();
    assert_eq!(bytes("named.npy"), bytes("placed.npy"));
    run("run add 1000.0 0 -o shift.npy");
    let (status, out, err) = run("run standardize m.npy --input shift=shift.npy");
    assert!(status == 0 && out.starts_with("[998."), "{out}{err}");
    for (line, cause) in [
        ("run sum DIGITS --input bias=w.npy", "no `bias`"),
        ("run sum DIGITS --input mask=w.npy --where w.npy", "given twice"),
        ("run sum DIGITS --input by=k.npy", "--groups"),
        ("run sum DIGITS --input w.npy", "NAME=FILE"),
    ] {
        let (status, _, err) = run(line);
        assert!(status == 2 && err.contains(cause), "{line}: {err}");
    }
}

#[test]
fn a_convolution_takes_groups_with_no_keys() {
    let (status, _, err) = run("bench conv --shape 1x4x9 --shape 6x2x3 --param groups=2 --chosen");
    assert_eq!(status, 0, "{err}");
}

#[test]
fn a_wrong_call_exits_with_2_and_one_line() {
    let table = [
        ("run mode DIGITS", "unknown operation `mode`"),
        ("run sum DIGITS --axis 2", "axis 2"),
        ("run sum DIGITS --map sqrt,bogus", "unknown function `bogus`"),
        ("run add DIGITS", "2 operands"),
        ("run add DIGITS 300", "300 does not fit in u8"),
        ("run add DIGITS 200 --dtype i8", "200 does not fit in i8"),
        ("run add DIGITS 1000000000000000000000000000000000000000", "does not fit"),
        ("run add DIGITS 1 --axis 0", "--axis does not apply"),
        ("run sum DIGITS --algorithm virtual", "not virtual"),
        ("run var DIGITS --axis 0 --mean DIGITS", "given mean"),
        ("run var DIGITS --param p=2", "ddof"),
        ("run var DIGITS --param ddof=many", "an integer"),
        ("run sum DIGITS -o a.npy -o b.npy", "-o is given 2 times"),
        ("run min_max DIGITS -o a.npy -o ./a.npy", "twice"),
        ("info mode", "unknown operation `mode`"),
        ("bench fastest", "unknown workload"),
        ("bench sum", "give --shape once for each operand"),
        ("bench sum --shape 20x", "such as 20000x13"),
        ("bench sum --shape -5", "such as 20000x13"),
        ("bench sum --shape 0x5", "positive extents"),
        ("bench sum --shape 5:c64", "c64"),
        ("bench sum --shape 5:t", "two axes"),
        ("tune mode -o none/p.json", "the families are reduce"),
        ("tune scan --axis 0 -o none/p.json", "--axis does not apply"),
        ("bench sum --shape 1x1x1x1x1x1x1x1x1", "rank 9"),
        ("bench sum --shape 4294967296x4294967296x9", "--shape 4294967296x"),
        ("bench add --shape 5", "2 operands"),
        ("bench add --shape 5 --shape 6", "[5]"),
        ("bench var --shape 5 --param p=2", "ddof"),
        ("bench sum mean --shape 5", "one operation"),
        ("bench sum-all-1k --axis 0", "--axis does not apply"),
        ("tune sum --shape 5 --shape 5 -o none/p.json", "1 operand"),
        ("tune --shape 5 -o none/p.json", "one operation"),
        ("info --device no-such-device", "no device matches"),
    ];
    for (line, cause) in table {
        let (status, out, err) = run(line);
        assert_eq!((status, out.as_str(), err.lines().count()), (2, "", 1), "{line}: {err}");
        assert!(err.contains(cause), "{line}: {err}");
    }
}

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn a_bad_file_exits_with_1_and_leaves_the_output_alone() {
    let header =
        |descr, shape| format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}");
    let table = [
        (b"1,2,3\n4,5,6\n".to_vec(), "not a readable .npy file: it is text, such as CSV"),
        (b"PK\x03\x04\x14\0\0\0\0\0".to_vec(), "zip archive is cut short"),
        (b"\x89PNG\r\n\x1a\n\0\0".to_vec(), "a PNG file"),
        (npy(&header("'<M8[ns]'", "(1,)"), &[0; 8]), "'<M8[ns]' is one of dates"),
        (npy(&header("'<f4'", "(3,)"), &[0; 11]), "cut short"),
        (npy(&header("'<c8'", "(1,)"), &[0; 8]), "complex"),
        (npy(&header("[('a', '<i4')]", "(1,)"), &[0; 4]), "structured"),
        (npy(&header("'<f4'", "(1,1,1,1,1,1,1,1,1)"), &[0; 4]), "rank 9"),
        (
            npy(&header("'<f4'", "(1152921504606846976,)"), &[]),
            "has 0 of 4611686018427387904 bytes",
        ),
        (npy(&header("'<f4'", "(4294967296, 4294967296, 2)"), &[]), "bad.npy"),
    ];
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("out.npy"), "precious").unwrap();
    for (bytes, cause) in table {
        std::fs::write(folder.path().join("bad.npy"), bytes).unwrap();
        let (status, _, err) = run_with(folder.path(), "run sum bad.npy -o out.npy", &[]);
        assert_eq!((status, err.lines().count()), (1, 1), "{err}");
        assert!(err.contains("bad.npy") && err.contains(cause), "{err}");
    }
    assert_eq!(run_with(folder.path(), "run sum DIGITS --dtype bf16 -o out.npy", &[]).0, 1);
    assert_eq!(std::fs::read_to_string(folder.path().join("out.npy")).unwrap(), "precious");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn an_old_header_is_read_and_what_is_odd_about_a_file_gets_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2L, 3L), }";
    std::fs::write(folder.path().join("old.npy"), npy(header, &[1, 2, 3, 4, 5, 6])).unwrap();
    std::fs::write(folder.path().join("long.npy"), npy(header, &[1; 7])).unwrap();
    let run = |line| run_with(folder.path(), line, &[]);
    assert_eq!(run("run sum old.npy --axis 1"), (0, "[6, 15]\n".to_owned(), String::new()));
    let (status, out, err) = run("run sum long.npy");
    assert!(status == 0 && out == "6\n" && err.contains("goes on after the 6 bytes"), "{err}");
    let (status, _, err) = run("run sum old.npy -o x.csv");
    assert!(status == 0 && err.contains("x.csv holds .npy data"), "{err}");
}

#[test]
#[cfg(unix)]
fn an_output_keeps_its_mode_and_its_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (link, target) = (folder.path().join("link.npy"), folder.path().join("target.npy"));
    let run = |line| run_with(folder.path(), line, &[]);
    symlink("target.npy", &link).unwrap();
    assert_eq!(run("run add 1 2 -o link.npy").0, 0);
    std::fs::set_permissions(&target, std::fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(run("run add 3 4 -o link.npy").0, 0);
    assert_eq!(
        (link.is_symlink(), target.metadata().unwrap().permissions().mode() & 0o777),
        (true, 0o600)
    );
    assert_eq!(run("run map target.npy").1, "7\n");

    symlink("loop.npy", folder.path().join("loop.npy")).unwrap();
    assert!(run("run add 1 2 -o loop.npy").2.contains("a loop of links"));
}

#[test]
#[cfg(unix)]
fn ctrl_c_leaves_no_temporary() {
    let folder = tempfile::tempdir().unwrap();
    let files = || std::fs::read_dir(folder.path()).unwrap().count();
    // The result is computed while it is written, which leaves time to interrupt it.
    let mut command = process::command(env!("CARGO_BIN_EXE_vkarray"));
    let arguments = "run permutations 11 0 3000000 -o out.npy".split(' ');
    let mut child = command.args(arguments).current_dir(folder.path()).spawn().unwrap();
    while files() == 0 && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    process::command("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!((child.wait().unwrap().code(), files()), (Some(130), 0));
}

#[test]
fn no_driver_is_a_clear_failure() {
    // `VKARRAY_LOADER` may name a driver, which would not look at the other two.
    let nothing = [
        ("VK_ICD_FILENAMES", "/nonexistent.json"),
        ("VK_DRIVER_FILES", "/nonexistent.json"),
        ("VKARRAY_LOADER", ""),
    ];
    let (status, _, err) = run_with(Path::new("."), "info", &nothing);
    assert_eq!(status, 1);
    assert!(err.contains("install a GPU driver"), "{err}");
}

#[test]
#[cfg(target_os = "linux")]
fn no_loader_is_a_clear_failure() {
    let folder = tempfile::tempdir().unwrap();
    // The search ends at a file of the right name, so these hide the system's, and those of a package for developers.
    for name in ["libvulkan.so.1", "libvulkan.so"] {
        std::fs::write(folder.path().join(name), "not a library").unwrap();
    }
    let here = folder.path().to_str().unwrap();
    for (named, tried) in [("", "tried libvulkan.so.1"), ("./missing.so", "tried ./missing.so")] {
        let variables =
            [("LD_LIBRARY_PATH", here), ("VULKAN_SDK", here), ("VKARRAY_LOADER", named)];
        let (status, _, err) = run_with(folder.path(), "info", &variables);
        assert!(status == 1 && err.contains("install the loader") && err.contains(tried), "{err}");
    }
}

#[test]
fn info_and_bench_print_json() {
    let info: serde_json::Value = serde_json::from_str(&run("info --json").1).unwrap();
    assert!(info["device"]["max_bindings"].as_u64().unwrap() >= 4);
    assert!(info["operations"]["var"].as_array().unwrap().contains(&"two-pass".into()));
    let line: serde_json::Value = serde_json::from_str(&run("bench --json sum-all-1k").1).unwrap();
    assert_eq!(
        (&line["peer"], &line["workload"], &line["correct"]),
        (&"vkarray".into(), &"sum-all-1k".into(), &true.into())
    );
}

#[test]
fn info_describes_an_operation() {
    let (status, text, _) = run("info var");
    assert!(
        status == 0 && ["[mean]", "ddof", "two-pass"].iter().all(|x| text.contains(x)),
        "{text}"
    );
    let info: serde_json::Value = serde_json::from_str(&run("info var --json").1).unwrap();
    assert_eq!(
        (&info["required_inputs"], &info["parameters"][0]["default"]),
        (&1.into(), &"1".into())
    );
}

#[test]
fn a_profile_is_made_used_and_never_half_written() {
    let folder = tempfile::tempdir().unwrap();
    let (run, path) = (|line| run_with(folder.path(), line, &[]), folder.path().join("p.json"));
    let sample = include_str!("../../../tests/samples/profile-v1.json");
    std::fs::write(&path, sample).unwrap();
    let (status, out, err) =
        run_with(folder.path(), "run sum DIGITS", &[("VKARRAY_PROFILE", "p.json")]);
    assert!(status == 0 && out == "561718\n" && err.contains("another device"), "{err}");

    let mut tuning = process::command(env!("CARGO_BIN_EXE_vkarray"))
        .args(["tune", "-o"])
        .arg(&path)
        .spawn()
        .unwrap();
    std::thread::sleep(std::time::Duration::from_millis(500));
    tuning.kill().and_then(|()| tuning.wait()).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), sample);

    assert_eq!(run("tune scan -o p.json --budget 0").0, 0);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), sample);

    let (status, out, _) = run("tune -o p.json --budget 0.5");
    assert!(status == 0 && out.starts_with("tuned "), "{out}");
    assert!(std::fs::read_to_string(&path).unwrap().contains("Sample GPU"));

    // The rows of a transposed view lie across its memory.
    let (status, _, err) = run("tune max --shape 40x6:i32:t --axis 1 -o p.json");
    let tuned = std::fs::read_to_string(&path).unwrap();
    assert!(status == 0 && tuned.contains(r#""output":"i32","regime":"across""#), "{err}{tuned}");
    std::fs::write(&path, tuned.replace(r#""max""#, r#""m\u001bx""#)).unwrap();
    let (status, _, err) = run("run max DIGITS --profile p.json");
    assert!(status == 0 && err.contains(r"unknown here: the operation `m\u{1b}x`"), "{err}");

    for (text, cause) in
        [(&sample[..99], "EOF"), (&sample.replace(r#""version":1"#, r#""version":7"#), "version 7")]
    {
        std::fs::write(&path, text).unwrap();
        for line in ["run sum DIGITS --profile p.json", "tune -o p.json"] {
            let (status, _, err) = run(line);
            assert!(status == 1 && err.contains("p.json") && err.contains(cause), "{err}");
        }
    }
}

#[test]
fn verify_reports_and_bench_lists_the_candidates() {
    let report: serde_json::Value = serde_json::from_str(&run("verify not --json").1).unwrap();
    let verdicts: Vec<_> =
        report["algorithms"].as_array().unwrap().iter().map(|a| &a["verdict"]).collect();
    assert_eq!(verdicts, ["passed"; 3]);
    let (status, table, _) = run("bench copy-1000x1000");
    assert!(
        status == 0 && table.contains(" * broadcast-") && table.lines().count() == 5,
        "{table}"
    );
    assert_eq!(report["complete"], true);
    let (status, text, _) = run("verify --budget 0");
    assert!(status == 0 && text.contains("Incomplete") && text.contains("sum,"), "{text}");
}

#[test]
fn bench_times_the_distinct_candidates_of_any_call() {
    let (status, lines, err) = run("bench mul --shape 200x13:i32 --shape =2 --json");
    let lines: Vec<serde_json::Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    let plain = lines.iter().filter(|line| line["variant"] == "").count();
    assert_eq!((status, plain, lines.len() > plain), (0, 2, true), "{err}");
    assert_eq!(lines.iter().filter(|line| line["chosen"] == true).count(), 1);
    for line in lines {
        assert!(line["algorithm"].as_str().unwrap().starts_with("scalar-broadcast-"));
        assert!(line["correct"] == true && line["median_us"].as_f64().unwrap() > 0.0);
    }
    let (status, table, _) = run("bench max --shape 200x13 --axis 0 --map abs --chosen");
    assert!(status == 0 && table.contains("* columns-") && table.lines().count() == 3, "{table}");
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_tuning() {
    let folder = tempfile::tempdir().unwrap();
    for line in ["tune -o none/p.json", "tune -o .", "tune -o none/"] {
        let (status, out, err) = run_with(folder.path(), line, &[]);
        assert_eq!((status, out.as_str(), err.lines().count()), (1, "", 1), "{err}");
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_profile_is_shown_and_drawn_without_a_device_and_its_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let hostile = r#"<script>&\"\u001b\u0000"#;
    let sample = include_str!("../../../tests/samples/profile-v1.json");
    let sample = ["modest", "Sample GPU", "along"].iter().fold(sample.to_owned(), |text, name| {
        assert!(text.contains(name));
        text.replace(name, hostile)
    });
    std::fs::write(folder.path().join("p.json"), sample).unwrap();
    let no_driver = [("VK_ICD_FILENAMES", "/none.json"), ("VK_DRIVER_FILES", "/none.json")];
    let (status, table, err) = run_with(folder.path(), "profile p.json --svg p.svg", &no_driver);
    assert!(status == 0 && table.contains("winner") && table.contains("<script>"), "{err}{table}");
    let picture = std::fs::read_to_string(folder.path().join("p.svg")).unwrap();
    assert!(picture.contains("&lt;script&gt;&amp;") && !picture.contains("<script"), "{picture}");
    assert!(!(table + &picture).contains(['\0', '\u{1b}']));
}

#[test]
fn run_writes_a_trace_with_the_device_and_the_host() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line| run_with(folder.path(), line, &[]);
    let (status, out, err) = run("run sum DIGITS --trace t.json");
    assert_eq!((status, out.trim(), &*err), (0, "561718", ""));
    let trace: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("t.json")).unwrap()).unwrap();
    let find = |category: &str| {
        let mut events = trace["traceEvents"].as_array().unwrap().iter();
        events.find(|event| event["cat"] == category && event["name"] == "sum").unwrap()
    };
    let (call, dispatch) = (find("call"), find("command"));
    assert!(call["ts"].as_f64() < dispatch["ts"].as_f64() && dispatch["dur"].as_f64() > Some(0.0));
    assert!(dispatch["args"]["bytes_moved"].as_u64() >= Some(1797 * 64), "{dispatch}");
    assert!(dispatch["args"]["share_of_floor"].as_f64() > Some(0.0), "{dispatch}");

    for (line, cause) in [
        ("run sum DIGITS -o s.npy --trace .", "folder"),
        ("run sum DIGITS -o s.npy --trace ./s.npy", "both name"),
        ("run sum DIGITS --trace s.npy", "a file of arrays"),
    ] {
        let (status, _, err) = run(line);
        assert!(
            status != 0 && err.contains(cause) && !folder.path().join("s.npy").exists(),
            "{line}: {err}"
        );
    }
}
