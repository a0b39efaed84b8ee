//! Streaming a file in chunks gives what reducing it whole gives, which the library's tests hold to exact arithmetic.

mod data;
mod validated;

use std::collections::BTreeMap;
use std::path::Path;
use vkarray::{Array, Context, files};

/// `line` names files of `folder` with an @.
fn execute(gpu: &Context, folder: &Path, line: &str) -> Result<String, String> {
    let words: Vec<_> =
        line.split(' ').map(|word| word.replace('@', &format!("{}/", folder.display()))).collect();
    vkarray_cli::execute_on(gpu, words.iter().map(String::as_str))
}

fn results(gpu: &Context, folder: &Path, call: &str) -> BTreeMap<String, Array> {
    execute(gpu, folder, &format!("run {call} -o @out.npz"))
        .unwrap_or_else(|failure| panic!("{call}: {failure}"));
    files::load_all(gpu, folder.join("out.npz")).unwrap()
}

fn with_files(test: impl FnOnce(&Context, &Path)) {
    let folder = tempfile::tempdir().unwrap();
    data::write_all(folder.path(), 35);
    data::write(&folder.path().join("cube.npy"), "|i1", true, &[5, 6, 7], 0..210);
    data::write(&folder.path().join("none.npy"), "<f4", false, &[0, 3], []);
    data::write(&folder.path().join("one.npy"), "|u1", false, &[], [9]);
    data::write(&folder.path().join("edges.npy"), "|u1", false, &[4], [0, 1, 1, 3]);
    validated::with_context(|gpu| test(gpu, folder.path()));
}

/// It tells any two values apart, the zeros too, but no NaNs.
fn exactly(x: &Array) -> String {
    format!("{:?}", x.to_scalars().unwrap())
}

fn assert_streams(calls: &[&str]) {
    with_files(|gpu, folder| {
        execute(gpu, folder, "run min @x.npy --axis 0 -o @mean.npy").unwrap();
        for call in calls {
            let described = |options: &str| {
                let all =
                    results(gpu, folder, &format!("{call} --accuracy exact{options}")).into_iter();
                all.map(|(name, x)| (name, x.dtype(), x.shape().to_vec(), exactly(&x)))
                    .collect::<Vec<_>>()
            };
            let whole = described("");
            for bytes in [20, 200] {
                assert_eq!(
                    described(&format!(" --chunk-bytes {bytes}")),
                    whole,
                    "{call}, in chunks of {bytes}"
                );
            }
        }
    });
}

#[test]
fn reductions_stream_along_any_axes_with_any_options() {
    assert_streams(&[
        "sum @cube.npy --axis 0 --axis 2 --keepdims",
        "mean @x.npy --axis 1 --map neg",
        "var @x.npy --axis 0 --mean @mean.npy --param ddof=0",
        "std @x.npy --axis 0 --weights @cells.npy --by @keys.npy --groups 3 --drop-out-of-range",
        "var @x.npy --axis 0 --weights @weights.npy --param weighting=reliability",
        "mean @x.npy --axis 0 --weights @weights.npy",
        "mean_var @f.npy --axis 0 --skip-nan --ddof 2",
        "max @f.npy --axis 0",
        "min @x.npy --axis 0 --by @keys.npy --groups 5 --where @cells.npy",
        "min_max @cube.npy --axis 1",
        "summary @f.npy --axis 0 --skip-nan --param index=u32",
        "sum @none.npy --axis 0",
        "sum @none.npy --axis 1",
        "mean @one.npy",
    ]);
}

#[test]
fn a_key_or_an_index_out_of_range_fails_the_run_unless_that_is_asked_for() {
    with_files(|gpu, folder| {
        let grouped = "sum @x.npy --axis 0 --by @keys.npy --groups 3";
        for (call, allowance) in [
            (grouped, "--drop-out-of-range"),
            (&format!("{grouped} --chunk-bytes 200"), "--drop-out-of-range"),
            (&format!("{grouped} --chunk-bytes 200"), "--param drop_out_of_range=true"),
            ("bincount @keys.npy --param length=3", "--drop-out-of-range"),
            ("scatter @edges.npy @weights.npy @keys.npy", "--drop-out-of-range"),
            ("take @edges.npy @weights.npy", "--param fill=0"),
        ] {
            let failure = execute(gpu, folder, &format!("run {call} -o @never.npy")).unwrap_err();
            assert!(failure.contains("an earlier"), "{call}: {failure}");
            assert!(!folder.join("never.npy").exists(), "{call}");
            results(gpu, folder, &format!("{call} {allowance}"));
        }
    });
}

#[test]
fn quantiles_stream() {
    assert_streams(&[
        "median @f.npy --axis 0",
        "quantile @f.npy --axis 0 --skip-nan --where @cells.npy --param q=0.1,0.5,1 --param method=hazen --keepdims",
        "quantile @cube.npy --axis 2 --axis 1 --param q=0.3,",
    ]);
}

#[test]
fn histograms_and_covariances_stream() {
    assert_streams(&[
        "histogram @f.npy --param bins=7",
        "histogram @cube.npy --axis 0 --axis 1 --param range=-100,50",
        "histogram @cells.npy true @edges.npy",
        "histogram @cells.npy @x.npy @edges.npy --axis 0",
        "histogram @f.npy --weights @cells.npy --param bins=3",
        "cov @f.npy --axis 0 --skip-nan --where @mask.npy",
        "cor @x.npy --axis 0 --weights @weights.npy",
        "cov @x.npy --axis 0 --weights @weights.npy --param weighting=reliability",
        "cov @cells.npy --axis 1 --ddof 0",
    ]);
}

#[test]
fn a_fast_covariance_keeps_its_bound_at_an_offset() {
    with_files(|gpu, folder| {
        let values =
            |call: &str| results(gpu, folder, call).pop_first().unwrap().1.to_vec::<f32>().unwrap();
        for options in [
            "@x.npy --axis 0",
            "@f.npy --axis 0 --skip-nan --where @mask.npy --ddof 0",
            "@keys.npy --axis 0 --dtype f32",
        ] {
            let [cov, cor] = ["cov", "cor"].map(|name| {
                [" --accuracy exact", " --chunk-bytes 100"]
                    .map(|way| values(&format!("{name} {options}{way}")))
            });
            let side = cov[0].len().isqrt();
            for at in 0..cov[0].len() {
                let scale =
                    (cov[0][at / side * (side + 1)] * cov[0][at % side * (side + 1)]).sqrt();
                for ([exact, fast], bound) in [(&cov, 256.0 * scale), (&cor, 512.0)] {
                    let is_same =
                        exact[at] == fast[at] || (exact[at].is_nan() && fast[at].is_nan());
                    assert!(
                        is_same || (exact[at] - fast[at]).abs() <= bound * f32::EPSILON,
                        "{options}: {exact:?} {fast:?}"
                    );
                }
            }
        }
    });
}

#[test]
fn a_description_does_not_depend_on_the_chunks() {
    with_files(|gpu, folder| {
        for file in [
            "@f.npy --axis 0",
            "@cube.npy --axis 1",
            "@none.npy --axis 0",
            "@none.npy --axis 1",
            "@one.npy",
        ] {
            let [whole, streamed] = ["", " --chunk-bytes 24"]
                .map(|way| execute(gpu, folder, &format!("describe {file} --json{way}")).unwrap());
            assert_eq!(whole, streamed);
        }
    });
}

#[test]
fn memory_follows_the_chunks_and_not_the_file() {
    with_files(|gpu, folder| {
        let used = [1, 10].map(|times| {
            data::write(
                &folder.join("long.npy"),
                "|u1",
                false,
                &[times << 17, 2],
                (0..times << 18).map(|at| at as u8),
            );
            execute(gpu, folder, "describe @long.npy --axis 0 --chunk-bytes 32768").unwrap();
            gpu.memory_used()
        });
        assert!(used[1] < used[0] + (1 << 18), "{used:?}");
    });
}

#[test]
fn empty_lines_are_taken_together() {
    with_files(|gpu, folder| {
        data::write(&folder.join("wide.npy"), "<f4", false, &[0, 20_000], []);
        let before = gpu.counters();
        execute(gpu, folder, "run sum @wide.npy --axis 0 --chunk-bytes 1000000").unwrap();
        assert!((gpu.counters() - before).submissions < 10);
    });
}

#[test]
fn what_cannot_be_streamed_says_so() {
    with_files(|gpu, folder| {
        for (call, cause) in [
            ("sort @x.npy", "only these"),
            ("cov @x.npy @x.npy", "only one file"),
            ("sum @x.npy --where @keys.npy", "[35]"),
            ("max @none.npy", "max"),
        ] {
            let failure =
                execute(gpu, folder, &format!("run {call} --chunk-bytes 99")).unwrap_err();
            assert!(failure.contains(cause), "{call}: {failure}");
        }
    });
}
