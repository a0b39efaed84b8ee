//! `--mpi` gives the bits of one process, and no failure leaves a rank waiting.
#![cfg(feature = "mpi")]

mod data;
mod process;

use std::path::Path;

const VKARRAY: &str = env!("CARGO_BIN_EXE_vkarray");
const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts");

/// Whether it succeeded, and what it printed on both streams. The word `vkarray` is the command, and `on` chooses a driver.
fn run(folder: &Path, line: &str) -> (bool, String, String) {
    let mut words = line.split(' ').map(|word| match word {
        "vkarray" => VKARRAY.to_owned(),
        "mpirun" => format!("{SCRIPTS}/mpirun-here"),
        "on" => format!("{SCRIPTS}/with-driver"),
        _ => word.to_owned(),
    });
    let output =
        process::command(words.next().unwrap()).args(words).current_dir(folder).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.success(), out, err)
}

/// The saved results.
fn saved(folder: &Path, launch: impl Fn(&str) -> String, call: &str) -> Vec<u8> {
    let line = launch(&format!("vkarray run {call} --accuracy exact -o out.npz"));
    let (succeeded, out, err) = run(folder, &line);
    assert!(succeeded && out.is_empty(), "{line}: {out}{err}");
    let bytes = std::fs::read(folder.join("out.npz")).unwrap();
    std::fs::remove_file(folder.join("out.npz")).map(|()| bytes).unwrap()
}

const CALLS: [&str; 8] = [
    "sum f.npy --skip-nan --axis 0",
    "mean x.npy --axis 1",
    "var x.npy --axis 0",
    "histogram f.npy",
    "cov x.npy --axis 0",
    "mean x.npy --axis 0 --by keys.npy --groups 3 --drop-out-of-range",
    "quantile x.npy --axis 0 --param q=0.25,0.5",
    "histogram x.npy --weights cells.npy",
];

/// The tests of `vkarray-mpi` try every statistic with every number of ranks, in fewer processes.
#[test]
fn any_number_of_ranks_gives_the_bits_of_one_process() {
    let (folder, is_thorough) =
        (tempfile::tempdir().unwrap(), std::env::var_os("VKARRAY_TEST_THOROUGH").is_some());
    let teams = [(1, 41), (2, 41), (3, 41), (5, 41), (3, 2)];
    for (at, call) in CALLS.into_iter().enumerate() {
        for &(ranks, rows) in if is_thorough { &teams[..] } else { &teams[at % 5..=at % 5] } {
            data::write_all(folder.path(), rows);
            let shared = saved(folder.path(), |own| format!("mpirun -n {ranks} {own} --mpi"), call);
            assert!(
                shared == saved(folder.path(), str::to_owned, call),
                "{call}, by {ranks} ranks of {rows} rows"
            );
        }
    }
}

#[test]
fn ranks_on_different_drivers_agree_with_one_process() {
    let folder = tempfile::tempdir().unwrap();
    data::write_all(folder.path(), 41);
    let mut launchers =
        ["swiftshader", "lavapipe-26", "lavapipe"].map(|name| format!("on {name}")).to_vec();
    launchers.retain(|launcher| run(folder.path(), &format!("{launcher} true")).0);
    // A machine may have none of those, and only its own driver.
    launchers.resize(launchers.len().max(2), "env".to_owned());
    let mixed = |own: &str| {
        let ranks: Vec<_> =
            launchers.iter().map(|launcher| format!("-n 1 {launcher} {own} --mpi")).collect();
        format!("mpirun {}", ranks.join(" : "))
    };
    let is_thorough = std::env::var_os("VKARRAY_TEST_THOROUGH").is_some();
    for call in if is_thorough { &CALLS[..] } else { &CALLS[2..4] } {
        assert!(
            saved(folder.path(), mixed, call) == saved(folder.path(), str::to_owned, call),
            "{call}"
        );
    }
}

#[test]
fn the_bytes_exchanged_do_not_grow_with_the_rows() {
    let folder = tempfile::tempdir().unwrap();
    let [few, many] = [1000, 9999].map(|rows| {
        data::write_all(folder.path(), rows);
        let (_, _, err) = run(
            folder.path(),
            "mpirun -n 2 vkarray run var x.npy --axis 0 --mpi --explain --chunk-bytes 9000",
        );
        err.lines()
            .find(|line| line.contains("has sent"))
            .unwrap_or_else(|| panic!("{err}"))
            .to_owned()
    });
    assert_eq!(few, many);
}

#[test]
fn a_failure_or_a_disagreement_ends_every_rank_with_a_message() {
    let folder = tempfile::tempdir().unwrap();
    data::write_all(folder.path(), 9);
    std::fs::write(folder.path().join("out.npy"), "precious").unwrap();
    for (odd, cause) in [
        ("sum missing.npy", "missing.npy"),
        ("sum cells.npy", "u8 of shape [9, 6]"),
        ("sum x.npy --device none", "no device matches"),
        ("max x.npy", "rank 1 failed: it has max"),
    ] {
        let own = |call| format!("-n 1 vkarray run {call} --mpi -o out.npy");
        let (succeeded, _, err) = run(
            folder.path(),
            &format!("mpirun {} : {} : {}", own("sum x.npy"), own(odd), own("sum x.npy")),
        );
        let messages =
            err.lines().filter(|line| line.starts_with("vkarray: ") && line.contains(cause));
        assert_eq!((succeeded, messages.count()), (false, 3), "{err}");
        assert_eq!(std::fs::read(folder.path().join("out.npy")).unwrap(), b"precious");
    }
}

#[test]
fn ranks_compare_the_files_that_each_reads_whole() {
    let folder = tempfile::tempdir().unwrap();
    for (name, last) in [("a", 3), ("b", 4)] {
        let own = folder.path().join(name);
        std::fs::create_dir(&own).unwrap();
        data::write_all(&own, 9);
        data::write(&own.join("six.npy"), "|u1", false, &[6], [0, 1, 1, 2, 2, last]);
    }
    std::fs::copy(folder.path().join("a/x.npy"), folder.path().join("a/only.npy")).unwrap();
    for (call, cause) in [
        ("run histogram cells.npy cells.npy six.npy", "edges with the checksum"),
        ("run var x.npy --axis 0 --mean six.npy", "means with the checksum"),
        ("describe x.npy only.npy", "the failure `only.npy"),
        ("run sum -", "cannot share a pipe"),
    ] {
        let own = |name| format!("-n 1 --wdir {name} vkarray {call} --mpi");
        let (succeeded, out, err) =
            run(folder.path(), &format!("mpirun {} : {}", own("a"), own("b")));
        assert!(!succeeded && out.is_empty() && err.contains(cause), "{call}: {out}{err}");
    }
}

#[test]
fn ranks_describe_several_files_and_an_empty_one() {
    let folder = tempfile::tempdir().unwrap();
    data::write_all(folder.path(), 9);
    data::write(&folder.path().join("none.npy"), "<f4", false, &[0, 1 << 40], []);
    for call in ["describe none.npy keys.npy", "run sum none.npy"] {
        let shared = run(folder.path(), &format!("mpirun -n 2 vkarray {call} --mpi"));
        assert!(shared.0, "{}", shared.2);
        assert_eq!(shared.1, run(folder.path(), &format!("vkarray {call}")).1);
    }
}
