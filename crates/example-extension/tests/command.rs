//! The extension's own `vkarray` command.

use serde_json::Value;
use std::path::Path;
use std::process::Command;

/// Standard output and standard error of a command line that succeeds in `folder`.
fn run(folder: &Path, line: &str) -> (String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_example-vkarray"));
    command.env_remove("VKARRAY_PROFILE");
    let output = command.args(line.split(' ')).current_dir(folder).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{line}: {err}");
    (out, err)
}

#[test]
fn it_runs_times_and_verifies_the_extensions_operations() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line| run(folder.path(), line).0;
    run("run permutations 3 0 6 -o orders.npy");
    run("run running_max orders.npy --dtype f32 --axis 0 -o values.npy -o positions.npy");
    // The columns are 0 0 1 1 2 2, then 1 2 0 2 0 1, and 2 1 2 0 1 0.
    assert_eq!(run("run max values.npy --axis 0").trim(), "[2, 2, 2]");
    assert_eq!(run("run max positions.npy --axis 0").trim(), "[4, 1, 0]");
    assert!(run("bench running_max --shape 30x40 --axis 1 --json").contains(r#""correct":true"#));
    assert!(run("verify running_max").contains("1 algorithms passed, and 0 failed"));
}

#[test]
fn a_new_process_takes_an_outside_algorithm_from_a_profile_of_one_shape() {
    let folder = tempfile::tempdir().unwrap();
    let (run, path) = (|line: &str| run(folder.path(), line), folder.path().join("p.json"));
    let (said, _) = run("tune sum --shape 40x300 --axis 1 -o p.json");
    assert!(said.lines().last().unwrap().contains("gain: "), "{said}");

    // No test may depend on which was really faster.
    let mut profile: Value = std::fs::read_to_string(&path).unwrap().parse().unwrap();
    for timing in profile["devices"][0]["classes"][0]["timings"].as_array_mut().unwrap() {
        timing["ns"] = if timing["algorithm"] == "subgroup" { 1000 } else { 2000 }.into();
        timing["noise_ns"] = 0.into();
    }
    std::fs::write(&path, profile.to_string()).unwrap();
    let choice = |shape: &str| {
        run(&format!("bench sum --shape {shape} --axis 1 --profile p.json --chosen --explain")).1
    };
    assert!(choice("40x300").contains("chosen by profile: subgroup"));
    assert!(choice("4000x300").contains("chosen by score: long-rows-"));
    assert!(run("profile p.json").0.contains("2.00 times as fast"));
}
