//! A reduction with two inputs and a parameter: (Σ w |x|^p)^(1/p).

use vkarray::autodiff::{Rule, Site, add_rule};
use vkarray::extend::{Accumulator, Call, Estimate, Input, Kind, Operation, Options, Parameter};
use vkarray::extend::{Param, Reason, Shader, Signature, TestCall, add_accumulator};
use vkarray::{DType::F32, Expr, Registry, Result, include_shader};

// SAFETY: it has no loop, array or buffer of its own.
static SHADER: Shader = unsafe { include_shader!("p_norm") };

static P: Param<f64> =
    Param::new(|| Parameter::float("p").within(1.0..=16.0).default(2).trying([1.0, 2.5]));

struct PNorm;

impl Operation for PNorm {
    fn name(&self) -> &str {
        "p_norm"
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    fn signature(&self) -> Signature {
        Signature::new(["x", "weights"]).parameter(&P)
    }

    fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, vkarray::DType)> {
        Ok((options.axes.reduce(input.shape(), options.keepdims), F32))
    }

    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        let p = P.of(call.options());
        let values: Vec<_> = elements.iter().map(|x| x.value().cast(F32).to_f64()).collect();
        let (x, weights) = values.split_at(values.len() / 2);
        let kept = x.iter().zip(weights).filter(|(x, _)| !(call.options().skip_nan && x.is_nan()));
        let norm = kept.map(|(x, w)| w * x.abs().powf(p)).sum::<f64>().powf(p.recip());
        // Nothing is promised if a power of a finite element does not fit in f32.
        let overflows = x.iter().any(|x| x.is_finite() && x.abs().powf(p) > 1e30);
        let tolerance = if norm.is_finite() { 1e-5 * norm } else { 0.0 };
        vec![Estimate::within(norm, if overflows { f64::INFINITY } else { tolerance })]
    }

    fn valid_values(&self, _: &TestCall, input: usize) -> Option<std::ops::RangeInclusive<f64>> {
        (input == 1).then_some(0.0..=4.0)
    }
}

fn accumulator(call: &Call<'_>) -> Result<Accumulator, Reason> {
    let p = P.of(call.options());
    let two_inputs = Accumulator::new(&SHADER, F32, F32).and_input(F32);
    Ok(two_inputs.arguments(&[(p as f32).to_bits()]).honours(&["p"]))
}

fn derivative(site: &Site, seed: &Expr) -> Result<Expr> {
    let (x, weights, norm) = (&site.arguments()[0], &site.arguments()[1], site.result());
    let (p, share) = (P.of(site.options()), x.abs() / norm);
    Ok(match site.position() {
        0 => seed * weights * x.sign() * share.pow(p - 1.0),
        _ => seed * norm * share.pow(p) / p,
    })
}

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(PNorm)?;
    add_rule(registry, "p_norm", Rule::pointwise(derivative))?;
    add_accumulator(registry, "p_norm", accumulator)
}
