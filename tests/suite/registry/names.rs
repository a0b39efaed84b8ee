//! Built-in names yield to an extension, and stay within reach as `vkarray::NAME`.

use crate::support::{gpu, read, shader};
use vkarray::autodiff::{Rule, add_rule, grad};
use vkarray::extend::*;
use vkarray::tune::{Calls, Candidate, Profile, Tuner};
use vkarray::{Accuracy, DType, Error, Reduce, Registry, Result};

/// Under a built-in's name, ten times its input.
struct Tenfold(&'static str);

impl Operation for Tenfold {
    fn name(&self) -> &str {
        self.0
    }

    fn result(&self, input: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((input.shape().to_vec(), input.dtype()))
    }
}

fn add_tenfold(registry: &mut Registry, name: &'static str) -> Result<()> {
    let algorithm = AlgorithmBuilder::new("scale")
        .guarantees(Guarantees::default().autodiff(Autodiff::Both))
        .record(|call, encoder| {
            let inputs = [call.input().clone(), Operand::number(10, DType::F32).into()];
            encoder.apply("vkarray::mul", inputs, &Options::default(), call.outputs()).map(drop)
        });
    registry.add_operation(Tenfold(name))?;
    registry.add_algorithm(name, algorithm)
}

#[test]
fn an_extension_that_takes_a_name_keeps_its_behaviour_and_derivative_and_we_keep_ours() {
    let gpu = gpu();
    gpu.configure(|registry| {
        ["sum", "mean", "map", "mul"]
            .into_iter()
            .try_for_each(|name| add_tenfold(registry, name))?;
        add_rule(registry, "sum", Rule::new().backward(|_, seed| Ok(seed * 10)))
    })
    .unwrap();
    let x = gpu.vector(&[1.0f32, 3.0]);
    let by_name = |name, x: &vkarray::Array| gpu.request(name).operand(x).run();
    assert_eq!(read::<f32>(by_name("sum", &x)), [10.0, 30.0]);
    assert_eq!(read::<f32>(by_name("vkarray::sum", &x)), [4.0]);
    assert_eq!(read::<f32>((&x * 2 + 1).eval()), [3.0, 7.0]);
    assert_eq!(read::<f32>(x.sum(..)), [4.0]);
    // `two-pass` calls our `mean`.
    assert_eq!(read::<f32>(x.var(Reduce::all().accuracy(Accuracy::Compensated))), [2.0]);

    assert_eq!(read::<f32>(grad(&x, |x| by_name("sum", &x)?.sum(..))), [10.0, 10.0]);
    assert_eq!(read::<f32>(grad(&x, |x| (x * 3).mean(..))), [1.5, 1.5]);
    // It has no rule of its own, and does not get ours.
    let refusal = grad(&x, |x| by_name("mean", &x)?.sum(..)).unwrap_err();
    assert!(matches!(&refusal, Error::NotDifferentiable { operation, .. } if operation == "mean"));

    let registry = gpu.registry();
    assert!(["sum", "vkarray::sum", "max"].iter().all(|name| registry.operations().contains(name)));
    assert_eq!(
        gpu.configure(|registry| add_tenfold(registry, "sum")),
        Err(Error::DuplicateName { name: "sum".to_owned() })
    );
}

#[test]
fn an_element_function_can_take_a_name() {
    let source = "#version 450\nvka_export float abs_f32(const float x) { return x + 100.0; }";
    let shaders = vec![shader(source)].leak();
    let theirs =
        Function::new("abs", 1, Typing::Float, shaders, |x, _| (x[0].to_f64() + 100.0).into());
    let (gpu, theirs) = (gpu(), &*Box::leak(Box::new(theirs)));
    gpu.configure(|registry| add_function(registry, theirs)).unwrap();
    let x = gpu.vector(&[-1.0f32]);
    assert_eq!(read::<f32>(gpu.request("abs").operand(&x).run()), [99.0]);
    assert_eq!(
        (read::<f32>(x.abs().eval()), read::<f32>(grad(&x, |x| Ok(x.abs())))),
        (vec![1.0], vec![-1.0])
    );
    assert!(matches!(grad(&x, |x| Ok(x.map(theirs))), Err(Error::NotDifferentiable { .. })));
}

#[test]
fn an_algorithms_name_yields_whichever_comes_first() {
    let gpu = gpu();
    let maximum = || {
        AlgorithmBuilder::new("strided-narrow").suitability(|_| Ok(Score::Terrible)).record(
            |call, encoder| encoder.reduce(call, &Statistic::Max.accumulator(call), Walk::new(8)),
        )
    };
    gpu.configure(|registry| {
        registry.add_algorithm("sum", maximum())?;
        registry.add_operation(Statistic::Prod)?;
        registry.add_algorithm("prod", maximum())?;
        add_accumulator(registry, "prod", |call| Ok(Statistic::Sum.accumulator(call)))
    })
    .unwrap();
    let x = gpu.vector(&[1.0f32, 3.0]);
    for operation in ["sum", "prod"] {
        let by = |name| read::<f32>(gpu.request(operation).operand(&x).algorithm(name).run());
        assert_eq!([by("strided-narrow"), by("vkarray::strided-narrow")], [[3.0], [4.0]]);
        let again = gpu.configure(|registry| registry.add_algorithm(operation, maximum()));
        assert!(matches!(again, Err(Error::DuplicateName { .. })));
    }
}

#[test]
fn pins_and_profiles_reach_a_built_in_that_has_yielded() {
    let gpu = gpu();
    gpu.configure(|registry| add_tenfold(registry, "neg")).unwrap();
    let x = gpu.vector(&[1.0f32; 100]);
    let (_, calls) = Calls::watch(&gpu, || (-&x).eval()).unwrap();
    let clock = |candidate: &Candidate, _| {
        let is_fast = candidate.algorithm.ends_with("-wide") == is_cpu(&gpu);
        std::time::Duration::from_millis(if is_fast { 1 } else { 2 })
    };
    let json = Tuner::new(&gpu).clock(clock).run(&calls).unwrap().profile.to_json();
    assert!(json.contains(r#""operation":"vkarray::neg""#));
    Profile::from_json(&json).unwrap().load(&gpu);
    let chosen = || (-&x).explain().unwrap().into_choice().unwrap();
    assert_eq!(chosen().ends_with("-wide"), is_cpu(&gpu));
    gpu.configure(|registry| registry.pin("vkarray::neg", "broadcast-narrow")).unwrap();
    assert_eq!(chosen(), "broadcast-narrow");
}

fn is_cpu(gpu: &vkarray::Context) -> bool {
    gpu.device().kind() == vkarray::DeviceKind::Cpu
}
