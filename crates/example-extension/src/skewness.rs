//! A new statistic: one accumulator, one reference, one derivative and their registration.

use vkarray::autodiff::{Rule, Site, add_rule};
use vkarray::extend::{
    Accumulator, Call, Estimate, Input, Kind, Operation, Options, Shader, add_accumulator,
};
use vkarray::{DType, Expr, Registry, Result, include_shader};

// SAFETY: it has no loop, array or buffer of its own.
static SHADER: Shader = unsafe { include_shader!("skewness") };

struct Skewness;

impl Operation for Skewness {
    fn name(&self) -> &str {
        "skewness"
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((options.axes.reduce(input.shape(), options.keepdims), DType::F32))
    }

    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        let values = elements.iter().map(|x| x.value().cast(DType::F32).to_f64());
        let values: Vec<_> = values.filter(|x| !(call.options().skip_nan && x.is_nan())).collect();
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let moment = |power| values.iter().map(|x| (x - mean).powi(power)).sum::<f64>() / n;
        let skewness = moment(3) / moment(2).powf(1.5);
        // Nothing is promised if the cubes do not fit in f32, or an element is infinite.
        let fits = values.iter().all(|x| x.abs() < 1e10 || x.is_nan());
        let tolerance = if fits { 1e-3 * skewness.abs().max(1.0) } else { f64::INFINITY };
        vec![Estimate::within(skewness, tolerance)]
    }
}

/// `seed` times the derivative by each element, which is 3 (z² - 1 - skewness z) / (n σ).
fn derivative(site: &Site, seed: &Expr) -> Result<Expr> {
    let x = &site.arguments()[0];
    let sigma = x.std(site.reduce().ddof(0))?;
    let z = (x - x.mean(site.reduce())?) / &sigma;
    Ok(seed * 3 * (z.square() - 1 - site.result() * z) / (site.count()? * sigma))
}

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(Skewness)?;
    add_rule(registry, "skewness", Rule::pointwise(derivative))?;
    add_accumulator(registry, "skewness", |_| Ok(Accumulator::new(&SHADER, DType::F32, DType::F32)))
}
