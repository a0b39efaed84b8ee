//! The stencil and the tiled product: run, checked, tuned, and with faults planted in them.

mod faults;
#[path = "../support/mod.rs"]
mod support;

use std::time::Duration;
use support::validated;
use vkarray::DType::F32;
use vkarray::conformance::Check;
use vkarray::tune::{Calls, Candidate, Profile, Tuner};
use vkarray::{Context, Decision, Request, Restrictions};
use vkarray_example_extension::diffuse;

fn covered(check: Check, gpu: &Context) -> String {
    check.run(gpu).unwrap_or_else(|failure| panic!("{failure}")).to_string()
}

#[test]
fn the_stencil_runs_alone_and_by_its_name() {
    validated(Restrictions::new(), |gpu| {
        let heat = gpu.array(&[0.0f32, 8.0, 0.0, 0.0, 0.0, 16.0], [2, 3]).unwrap();
        let by_name = gpu.request("diffuse").operand(&heat).parameter("rate", 0.125).run();
        for next in [diffuse(gpu, &heat, 0.125), by_name] {
            assert_eq!(next.unwrap().to_vec::<f32>().unwrap(), [1.0, 5.0, 3.0, 0.0, 3.0, 12.0]);
        }
        let choice = |input| {
            let request = gpu.request("diffuse").operand(input).parameter("rate", 1);
            request.explain().unwrap().into_choice().unwrap()
        };
        assert_eq!([choice(&heat * 2), choice(heat.tanh())], ["kernel", "stored-first"]);
    });
}

#[test]
fn the_stencil_passes_the_kit_which_says_what_it_covered() {
    // Three of the eight workgroups are beyond this device.
    validated(Restrictions::new().max_group_size(256), |gpu| {
        let report = covered(Check::new("diffuse").algorithm("kernel"), gpu);
        println!("{report}");
        for line in [
            "dtypes bf16, bool, f16, f32, f64, i16, i32, i64, i8, u16, u32, u64, u8",
            "parameters rate=-1.5, rate=0.0, rate=0.25, rate=2.0",
            "5 variants",
            "lengths on both sides of 4, 8, 32, 128",
            "always refused: variants local_size_x=128 local_size_y=16 (its workgroup is [128, 16, 1]",
        ] {
            assert!(report.contains(line), "{report}");
        }
        covered(Check::new("diffuse").algorithm("stored-first").cases(4), gpu);
    });
    let tiny = Restrictions::new().max_groups(3).max_bindings(4);
    validated(tiny, |gpu| drop(covered(Check::new("diffuse").algorithm("kernel").cases(6), gpu)));
}

#[test]
fn every_variant_of_the_product_passes_the_kit() {
    validated(Restrictions::new(), |gpu| {
        let report = covered(Check::new("matmul").algorithm("shared-tiles"), gpu);
        println!("{report}");
        assert!(report.contains("24 variants") && report.contains("dtypes f32\n"), "{report}");
        assert!(
            report.contains("i32, i64, i8, u16, u32, u64, u8 (it does not take that as input"),
            "{report}"
        );
    });
}

fn product(gpu: &Context) -> Request<'_> {
    let [a, b] = [[40, 30], [30, 20]].map(|shape| gpu.ones(shape, F32).unwrap());
    gpu.request("matmul").operand(a).operand(b)
}

#[test]
fn the_products_tuned_winner_is_stored_and_loaded() {
    const WINNER: &str = " DEPTH=32 ROWS=4 SIDE=4";
    let mut json = String::new();
    validated(Restrictions::new(), |gpu| {
        // No test may depend on which was really faster.
        let clock = |own: &Candidate, _| {
            Duration::from_millis(if own.variant.to_string() == WINNER { 1 } else { 9 })
        };
        let tuner = Tuner::new(gpu).budget(Duration::MAX).clock(clock);
        let outcome = tuner.run(&Calls::of(&product(gpu)).unwrap()).unwrap();
        assert!(outcome.rejected.is_empty(), "{outcome:?}");
        json = outcome.profile.to_json();
    });
    // One of the variants is the kernel as it is.
    assert_eq!(json.matches(r#""algorithm":"shared-tiles""#).count(), 24);
    assert!(json.contains(r#""values":{"DEPTH":32,"ROWS":4,"SIDE":4}"#), "{json}");
    validated(Restrictions::new(), |gpu| {
        assert_eq!(product(gpu).explain().unwrap().decision(), Decision::Score);
        Profile::from_json(&json).unwrap().load(gpu);
        let shown = format!("{:#}", product(gpu).explain().unwrap());
        assert!(shown.ends_with(&format!("chosen by profile: shared-tiles{WINNER}")), "{shown}");
        assert!(shown.contains("variants of shared-tiles: 24, of DEPTH = 8, 16, 32; ROWS = 1, 2, 4; SIDE = 4, 8, 16"), "{shown}");
        assert!(
            shown.contains("shared-tiles DEPTH=8 ROWS=1 SIDE=4  9.0ms")
                && shown.contains("groups of 16,"),
            "{shown}"
        );
        assert_eq!(product(gpu).run().unwrap().to_vec::<f32>().unwrap(), [30.0; 800]);
    });
}
