//! The accumulators that give several reductions of the same elements from one read.

use super::DDOF;
use super::Statistic::{self, Max, Mean, Min, Std, Sum, Var};
use super::summary::{extremes, with_keys};
use crate::extend::{Accumulator, Options, Shader};
use crate::link::built_in;
use crate::{Accuracy, DType};

static SEVERAL: Shader = built_in!("reduce/several");
/// The results of [`SEVERAL`], in order.
const RESULTS: [Statistic; 6] = [Sum, Mean, Var, Std, Min, Max];

impl Statistic {
    /// Whether a reduction of `dtype` with these `options` can share its read with others.
    pub(in crate::ops) fn can_share(self, dtype: DType, options: &Options) -> bool {
        let is_fast_f32 = dtype.arithmetic() == DType::F32 && options.accuracy == Accuracy::Fast;
        // The bits of a NaN would differ.
        let keeps_bits = !dtype.is_float() || options.accuracy < Accuracy::Exact;
        (matches!(self, Min | Max) && keeps_bits) || (is_fast_f32 && RESULTS.contains(&self))
    }
}

/// The accumulator for `members`, which [can share](Statistic::can_share) a read of `dtype`, with the number of each one's result.
pub(in crate::ops) fn joint(
    members: &[(Statistic, &Options)],
    dtype: DType,
) -> Option<(Accumulator, Vec<u32>)> {
    let wants = |any: &[Statistic]| members.iter().any(|(own, _)| any.contains(own));
    let numbers = |results: &[Statistic]| {
        let number = |(own, _): &(Statistic, _)| {
            results.iter().position(|result| result == own).map(|at| at as u32)
        };
        members.iter().map(number).collect::<Option<Vec<_>>>()
    };
    if let Some(numbers) = numbers(&[Min, Max]) {
        return Some((extremes(dtype.arithmetic()), numbers));
    }
    let spreads = members.iter().filter(|(own, _)| matches!(own, Var | Std));
    let mut corrections = spreads.map(|(_, options)| DDOF.of(options));
    let ddof = corrections.next().unwrap_or(0);
    let several =
        with_keys(Accumulator::new(&SEVERAL, DType::F32, DType::F32), DType::F32, DType::F32)
            .constant("WANTS_SUM", wants(&[Sum]))
            .constant("WANTS_MOMENTS", wants(&[Mean, Var, Std]))
            .constant("WITH_MEAN", wants(&[Mean]))
            .constant("WANTS_EXTREMES", wants(&[Min, Max]));
    let accumulator = several.results(RESULTS.len() as u32).argument(ddof);
    corrections.all(|other| other == ddof).then_some((accumulator, numbers(&RESULTS)?))
}
