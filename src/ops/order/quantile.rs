//! `median` and `quantile`, and `quantile_neighbours`, which their derivatives are made of.

use super::keys::in_order;
use super::method::METHOD;
use super::selection;
use crate::extend::{
    Call, Class, Estimate, Input, Operation, Options, Param, Parameter, Signature,
};
use crate::kinds::MASK;
use crate::ops::common::class_with;
use crate::ops::reduce::Scaled;
use crate::{DType, Error, Registry, Result, Scalar, Value};
use num_bigint::BigInt;

/// The shares to take the quantiles at. The median has none.
pub(super) static Q: Param<Option<Vec<f64>>> = Param::new(|| {
    let trials =
        [0.3.into(), 1.0.into(), Value::from([0.0, 0.1, 0.5, 0.75]), Value::from([0.999; 9])];
    Parameter::float("q").within(0.0..=1.0).list().trying(trials)
});

#[derive(Clone, Copy, PartialEq)]
enum Quantiles {
    Median,
    Any,
    Neighbours,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for quantiles in [Quantiles::Median, Quantiles::Any, Quantiles::Neighbours] {
        registry.add_operation(quantiles)?;
        selection::register(registry, quantiles.name())?;
    }
    Ok(())
}

pub(super) fn qs(options: &Options) -> Vec<f64> {
    Q.of(options).unwrap_or(vec![0.5])
}

/// Whether a quantile keeps the elements' integer dtype, because it is one of them and f64 would round it. Under a mask
/// it cannot, as it may have to be NaN.
pub(super) fn keeps_integers(elements: DType, options: &Options) -> bool {
    matches!(elements, DType::I64 | DType::U64)
        && METHOD.of(options).formula().picks_an_element()
        && options.position(MASK).is_none()
}

/// The error of a quantile of no elements whose dtype has no NaN.
pub(super) fn of_nothing(shape: &[usize]) -> Error {
    Error::EmptyReduction { operation: "quantile".to_owned(), shape: shape.to_vec() }
}

impl Operation for Quantiles {
    fn name(&self) -> &str {
        match self {
            Self::Median => "median",
            Self::Any => "quantile",
            Self::Neighbours => "quantile_neighbours",
        }
    }

    fn signature(&self) -> Signature {
        let plain = Signature::new(["x"]).over_axes(..).with_keepdims().with_skip_nan().with_mask();
        let at_q = plain.clone().parameter(&Q).parameter(&METHOD);
        match self {
            Self::Median => plain,
            Self::Any => at_q,
            Self::Neighbours => at_q.results(["below", "above", "weight"]),
        }
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (x, axes) = (&inputs[0], options.axes);
        let mut shape = axes.reduce(x.shape(), options.keepdims);
        if let Some(Value::List(qs)) = options.parameters.get(Q.name()) {
            shape.insert(0, qs.len());
        }
        let is_own =
            x.dtype().is_float() || (*self == Self::Any && keeps_integers(x.dtype(), options));
        let dtype = if is_own { x.dtype() } else { DType::F64 };
        let are_neighbours = *self == Self::Neighbours;
        Ok(if are_neighbours { vec![(shape, dtype.arithmetic()); 3] } else { vec![(shape, dtype)] })
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        class_with(call, qs(call.options()).len())
    }
    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let (options, dtype) = (call.options(), call.output().dtype());
        let is_nan = |value: &Scalar| value.to_f64().is_nan();
        let counted = |line: Vec<usize>| {
            let is_kept = |&at: &usize| inputs.get(1).is_none_or(|mask| mask[at].value().to_bool());
            let mut values: Vec<_> =
                line.into_iter().filter(is_kept).map(|at| inputs[0][at].value()).collect();
            let is_spoilt = !options.skip_nan && values.iter().any(is_nan);
            values.retain(|value| !is_spoilt && !is_nan(value));
            values.sort_by(|&a, &b| in_order(a, b));
            values
        };
        let lines: Vec<_> =
            options.axes.lines(call.input().shape()).into_iter().map(counted).collect();
        let mut results = vec![Vec::new(); call.outputs().len()];
        for q in qs(options) {
            for line in &lines {
                let at = METHOD.of(options).formula().position(q, line.len().max(1) as u64);
                let element = |at: u64| line.get(at as usize).copied().unwrap_or(f64::NAN.into());
                let ends = [element(at.below), element(at.above)];
                if *self == Self::Neighbours {
                    results[0].push(Estimate::exact(ends[0]));
                    results[1].push(Estimate::exact(ends[1]));
                    results[2].push(between([0.into(), 1.into()], &at.weight, dtype, true));
                } else {
                    results[0].push(between(ends, &at.weight, dtype, at.below != at.above));
                }
            }
        }
        results
    }
}

/// The value at the fraction `weight` of the way between `ends`, with the error allowed in `dtype` if it `rounds`.
fn between(ends: [Scalar; 2], weight: &[BigInt; 2], dtype: DType, rounds: bool) -> Estimate {
    let [a, b] = ends.map(Scalar::to_f64);
    match Scaled::new(&ends, None) {
        _ if !rounds || ends[0] == ends[1] => Estimate::exact(ends[0]),
        None => Estimate::exact(a + b),
        Some(exact) => {
            let (digits, lowest) = dtype.float_format();
            let ulp = libm::scalbn(1.0, libm::ilogb(a.abs().max(b.abs())).max(lowest) + 1 - digits);
            Estimate::within(exact.between(weight, DType::F64), 2.0 * ulp)
        }
    }
}
