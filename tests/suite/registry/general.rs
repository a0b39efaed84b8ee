//! Operations with any inputs, parameters and results.

use crate::support::{Gpu, gpu, read};
use std::ops::RangeInclusive;
use vkarray::autodiff::{Rule, Site, add_rule, grad};
use vkarray::conformance::{Check, RuleCheck};
use vkarray::extend::*;
use vkarray::tune::{Calls, Profile, Tuner};
use vkarray::{DType, Decision, Error, Expr, Reduce, Registry, Result};

/// `scale x + shift` and `scale x`, either negated on request. The shift is optional, and not negative.
struct Affine;

impl Operation for Affine {
    fn name(&self) -> &str {
        "affine"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"])
            .optional_input("shift")
            .broadcast()
            .parameter(Parameter::float("scale").within(-8.0..=8.0).default(2).trying([0.5, -4.0]))
            .parameter(Parameter::flag("negate"))
            .results(["shifted", "scaled"])
    }

    fn results(&self, inputs: &[Input], _: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        Ok(vec![(inputs[0].shape().to_vec(), DType::F32); 2])
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let single = |x: &Estimate| x.value().cast(DType::F32).to_f64();
        let scaled = |at: usize| single(&inputs[0][at]) * factor(call.options()).unwrap();
        let shifted = |at| scaled(at) + inputs.get(1).map_or(0.0, |shift| single(&shift[at]));
        let all =
            |f: &dyn Fn(usize) -> f64| (0..inputs[0].len()).map(f).map(Estimate::exact).collect();
        vec![all(&shifted), all(&scaled)]
    }

    fn valid_values(&self, _: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        (input == 1).then_some(0.0..=5.0)
    }
}

fn factor(options: &Options) -> Result<f64> {
    Ok(options.parameter::<f64>("scale")? * if options.parameter("negate")? { -1.0 } else { 1.0 })
}

/// It takes the shift's magnitude, so it is right only on valid values.
fn record(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let factor = Operand::number(factor(call.options())?, DType::F32);
    let scaled = call.input().clone().cast(DType::F32).apply(&functions::MUL, &[factor])?;
    encoder.map_into(scaled, &call.outputs()[1])?;
    let shift = call.inputs().get(1).cloned().unwrap_or(Operand::number(0, DType::F32).into());
    let shift = shift.cast(DType::F32).apply(&functions::ABS, &[])?;
    encoder.map_into(shift.apply(&functions::ADD, &call.outputs()[1..])?, call.output())
}

fn derivative(site: &Site, seed: &Expr) -> Result<Expr> {
    Ok(match (site.position(), site.result_position()) {
        (0, _) => seed * factor(site.options())?,
        (_, 0) => seed.clone(),
        _ => seed * 0.0,
    })
}

fn affine(registry: &mut Registry) -> Result<()> {
    let both = Guarantees::default().autodiff(Autodiff::Both);
    let everything = both.honours(&["scale", "negate", "shift"]).takes_expressions();
    let plain = AlgorithmBuilder::new("plain")
        .guarantees(both.honours(&["scale"]))
        .suitability(|_| Ok(Score::Good))
        .record(|call, encoder| {
            let x = call.input().as_operand().unwrap();
            assert!(x.is_stored() && (x.layout().len() < 2 || !x.layout().is_virtual()));
            record(call, encoder)
        });
    registry.add_operation(Affine)?;
    registry.add_algorithm(
        "affine",
        AlgorithmBuilder::new("any").guarantees(everything).record(record),
    )?;
    registry.add_algorithm("affine", plain)?;
    add_rule(registry, "affine", Rule::pointwise(derivative))
}

fn extended() -> Gpu {
    let gpu = gpu();
    gpu.configure(affine).unwrap();
    gpu
}

#[test]
fn a_parameter_or_an_optional_input_reaches_only_the_algorithms_that_declare_it() {
    let gpu = extended();
    let request = || gpu.request("affine").operand(gpu.vector(&[1.0f32, 2.0]));
    for (request, algorithm, expected) in [
        (request(), "plain", [2.0, 4.0]),
        (request().parameter("scale", 3).parameter("negate", false), "plain", [3.0, 6.0]),
        (request().parameter("negate", true), "any", [-2.0, -4.0]),
        (request().operand(10), "any", [12.0, 14.0]),
    ] {
        assert_eq!(request.explain().unwrap().chosen(), Some(algorithm));
        assert_eq!(request.run_all().unwrap()[0].to_vec::<f32>().unwrap(), expected);
    }
    let refusal = request().parameter("negate", true).algorithm("plain").run_all().unwrap_err();
    assert!(refusal.to_string().ends_with("it does not take `negate`, only: scale"), "{refusal}");
}

#[test]
fn mistakes_name_what_is_allowed() {
    let gpu = extended();
    let x = gpu.vector(&[1.0f32, 2.0]);
    let request = || gpu.request("affine").operand(&x);
    let unknown = request().parameter("slope", 1).explain().unwrap_err();
    assert!(matches!(unknown, Error::UnknownParameter { .. }));
    let wrong_type = request().parameter("negate", 1).explain().unwrap_err();
    assert!(matches!(wrong_type, Error::InvalidParameter { name: "negate", .. }));
    let errors = [
        (unknown, "no parameter `slope`; it has: scale, negate"),
        (wrong_type, "takes true or false, and was given `1`"),
        (request().parameter("scale", f64::NAN).run_all().unwrap_err(), "a float from -8 to 8"),
        (request().parameter("scale", [1, 2]).run_all().unwrap_err(), "was given `1,2`"),
        (
            gpu.request("affine").run_all().unwrap_err(),
            "1 to 2 operands (x, [shift]), and was given 0",
        ),
        (request().operand(1).operand(2).run_all().unwrap_err(), "and was given 3"),
        (request().run().unwrap_err(), "2 results (shifted, scaled), and was asked for 1"),
        (request().run_all_into(&[&x, &x, &x]).unwrap_err(), "was asked for 3"),
        (request().run_all_into(&[]).unwrap_err(), "was asked for 0"),
        (request().run_all_into(&[&x, &gpu.vector(&[0, 0])]).unwrap_err(), "scaled is i32"),
        (request().axis(0).run_all().unwrap_err(), "it takes no axes"),
        (request().reduce(Reduce::all().skip_nan()).run_all().unwrap_err(), "no `skip_nan`"),
        (request().operand(gpu.vector(&[1, 2, 3])).run_all().unwrap_err(), "do not broadcast"),
        (
            gpu.request("add").operand(&x).operand(1).parameter("p", 1).run().unwrap_err(),
            "it takes none",
        ),
    ];
    for (error, expected) in errors {
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert_eq!(gpu.counters().dispatches, 0);
}

#[test]
fn outputs_may_overlap_an_input_and_each_other() {
    let gpu = extended();
    let (x, pairs) = (gpu.vector(&[1.0f32, 2.0]), gpu.zeros([2, 2], DType::F32).unwrap());
    let request = || gpu.request("affine").operand(&x).operand(&x);
    request().run_all_into(&[&pairs.index(1, 0).unwrap(), &pairs.index(1, 1).unwrap()]).unwrap();
    assert_eq!(pairs.to_vec::<f32>().unwrap(), [3.0, 2.0, 6.0, 4.0]);
    let shifted = pairs.index(0, 0).unwrap();
    request().run_all_into(&[&shifted, &x]).unwrap();
    assert_eq!((read::<f32>(Ok(shifted)), read::<f32>(Ok(x))), (vec![3.0, 6.0], vec![2.0, 4.0]));
}

#[test]
fn the_kit_varies_inputs_and_parameters_and_judges_every_result() {
    let gpu = extended();
    let check = || Check::new("affine").dtypes(&[DType::F32]).shape([5, 7]).cases(8);
    assert_eq!(check().run(&gpu).unwrap().calls(), 16);
    assert!(RuleCheck::new("affine").run(&gpu).unwrap() > 200);

    // It forgets the sign of its second result.
    let forgetful = || {
        let everything = Guarantees::default().honours(&["scale", "negate", "shift"]);
        AlgorithmBuilder::new("forgetful").guarantees(everything).record(|call, encoder| {
            record(call, encoder)?;
            let scale = Operand::number(call.options().parameter::<f64>("scale")?, DType::F32);
            let scaled = call.input().clone().apply(&functions::MUL, &[scale])?;
            encoder.map_into(scaled, &call.outputs()[1])
        })
    };
    gpu.configure(|registry| registry.add_algorithm("affine", forgetful())).unwrap();
    let report = check().algorithm("forgetful").run(&gpu).unwrap_err().to_string();
    assert!(report.contains("negate=true") && report.contains("in result 1"), "{report}");
}

#[test]
fn gradients_reach_every_input_from_every_result() {
    let gpu = extended();
    let (x, shift) = (gpu.vector(&[1.0f32, 2.0]), gpu.vector(&[1.0f32]));
    let [by_x, by_shift] = grad([&x, &shift], |[x, shift]| {
        let results =
            gpu.request("affine").operand(x).operand(shift).parameter("scale", 3).run_all()?;
        (&results[0] + &results[1] * 10).sum(..)
    })
    .unwrap();
    assert_eq!((read::<f32>(Ok(by_x)), read::<f32>(Ok(by_shift))), (vec![33.0; 2], vec![2.0]));
}

const VERSION_2: &str = include_str!("../../samples/profile-v2.json");

#[test]
fn a_profile_tells_flags_and_optional_inputs_apart() {
    let gpu = extended();
    let x = gpu.vector(&[1.0f32; 200]);
    let plain = gpu.request("affine").operand(&x);
    let negated = plain.clone().operand(&x).parameter("negate", true);
    let (_, calls) = Calls::watch(&gpu, || gpu.warm_up(|| negated.run_all())).unwrap();
    let outcome = Tuner::new(&gpu).run(&calls).unwrap();
    let json = outcome.profile.to_json();
    assert!(
        outcome.rejected.is_empty() && json.contains(r#""tags":["negate=true","shift"]"#),
        "{json}"
    );
    Profile::from_json(&json).unwrap().load(&gpu);
    assert_eq!(negated.explain().unwrap().timings().len(), 1);
    let untuned = plain.explain().unwrap();
    assert_eq!((untuned.timings().len(), untuned.decision()), (0, Decision::Score));
    assert_eq!(Profile::from_json(VERSION_2).unwrap().to_json(), VERSION_2);
}

#[test]
fn a_given_mean_is_an_input_and_ddof_a_parameter() {
    let gpu = gpu();
    let (x, mean) = (gpu.vector(&[1.0f32, 3.0]), gpu.array(&[0.0f32], []).unwrap());
    let var = gpu.request("var").operand(&x);
    assert_eq!(read::<f32>(var.clone().parameter("ddof", 0).run()), [1.0]);
    assert_eq!(read::<f32>(var.clone().operand(&mean + 1).run()), [4.0]);
    assert!(matches!(var.parameter("ddof", -1).run(), Err(Error::InvalidParameter { .. })));
    let by_mean = grad(&mean, |mean| gpu.request("var").operand(&x).operand(mean).run());
    assert_eq!(read::<f32>(by_mean), [-8.0]);
    assert_eq!(gpu.registry().signature("std").unwrap().input_names(), ["x", "mean"]);
}

#[test]
fn a_signature_that_contradicts_itself_is_refused() {
    struct Declared(Signature);
    impl Operation for Declared {
        fn name(&self) -> &str {
            "declared"
        }

        fn signature(&self) -> Signature {
            self.0.clone()
        }
    }
    let (gpu, plain) = (gpu(), || Signature::new(["x"]));
    for (signature, flaw) in [
        (plain().results([]), "no result"),
        (plain().parameter(Parameter::flag("a")).parameter(Parameter::flag("a")), "twice"),
        (plain().parameter(Parameter::integer("k").default(0.5)), "an integer, and not 0.5"),
    ] {
        let refusal = gpu.configure(|registry| registry.add_operation(Declared(signature.clone())));
        assert!(refusal.unwrap_err().to_string().contains(flaw));
    }
}
