//! Makes a failing call as small and as plain as it can be, and words the failure.

use super::case::{Case, Form};
use super::data::Data;
use super::trial::{self, Fault, Outcome};
use super::{Check, Failure};
use crate::array::Context;
use crate::dtype::DType;
use crate::registry::Signature;

/// The least extent of the call that a pattern is read from. In a smaller one, the first and the last are hard to tell apart.
const ROOMY_EXTENT: usize = 5;

/// How many other seeds are tried for a call of half the length.
const RESEEDINGS: u64 = 8;

/// The failure of `check`, which has shown `fault` on `case`.
pub(super) fn explained(
    gpu: &Context,
    check: &Check,
    signature: &Signature,
    mut case: Case,
    mut fault: Fault,
) -> Failure {
    // A race may show by chance, and then the smaller call would be of no use. So each has to fail twice.
    let fault_of = |case: &Case| {
        if let Outcome::Failed(fault) = trial::run(gpu, check, case) { Some(fault) } else { None }
    };
    let failing =
        |other: Case| fault_of(&other).and_then(|_| fault_of(&other)).map(|fault| (other, fault));
    // Fixing the extents that the operation chose lets them shrink too.
    case.extents = trial::describe(gpu, check, &case).map_or(case.extents, |call| call.extents);
    while let Some(simpler) = case.simplifications(check).into_iter().find_map(failing) {
        (case, fault) = simpler;
    }
    let call = trial::describe(gpu, check, &case).map(|call| call.text).unwrap_or_default();
    let mut lines = vec![fault.problem, format!("the call has {case}")];
    if fault_of(&case).is_none() {
        lines.push(
            "it does not fail each time, as with a race or a read of memory that was never written"
                .to_owned(),
        );
    }
    if let Some(own) = fault.pattern {
        let roomier = case.enlargements().into_iter().find_map(|larger| failing(larger)?.1.pattern);
        lines.push(roomier.map_or(own, |pattern| format!("with a larger call: {pattern}")));
    }
    if let Some(code) = case.code(signature) {
        lines.push(format!(
            "repeat it with Check::new({:?}).algorithm({:?}).repeat({code:?}).run(&gpu)",
            check.operation,
            check.pin()
        ));
    }
    check.failure(&call, lines.join("\n  "))
}

impl Case {
    /// Cases that differ from this in one way, and are smaller or plainer.
    fn simplifications(&self, check: &Check) -> Vec<Self> {
        let mut simpler = Vec::new();
        let mut add = |change: &dyn Fn(&mut Self)| {
            simpler.extend(Some(self.changed(change)).filter(|case| case != self))
        };
        add(&|case| case.steps.truncate(self.steps.len().saturating_sub(1)));
        add(&|case| case.is_taken = false);
        add(&Self::drop_first_axis);
        // Ever smaller steps find the least length that fails, however long that is.
        for halvings in 1..usize::BITS {
            for position in 0..self.extent_count() {
                add(&|case| *case.extent_mut(position) -= *case.extent_mut(position) >> halvings);
            }
        }
        for position in 0..self.operands.len() {
            add(&|case| case.operands[position].form = Form::Dense);
            add(&|case| case.operands[position].computed = false);
            add(&|case| case.operands[position].data = Data::SmallIntegers);
        }
        if check.dtypes.contains(&DType::F32) {
            add(&|case| case.operands.iter_mut().for_each(|leaf| leaf.dtype = DType::F32));
        }
        // Only an output that is given is poisoned, and so shows what was never written.
        add(&|case| case.output = Some(Form::Dense));
        add(&Self::drop_options);
        for position in 0..self.parameters.0.len() {
            add(&|case| drop(case.parameters.0.remove(position)));
        }
        // A fault may need a rare value, which a smaller call has only with other data.
        for (position, reseeding) in (0..self.extent_count())
            .flat_map(|position| (1..=RESEEDINGS).map(move |by| (position, by)))
        {
            if *self.clone().extent_mut(position) > 1 {
                add(&|case| {
                    *case.extent_mut(position) /= 2;
                    case.seed = case.seed.wrapping_add(reseeding);
                });
            }
        }
        simpler
    }

    /// Takes out the first axis, if it has extent 1 and is not one of the call's.
    fn drop_first_axis(&mut self) {
        let axes = self.settings.as_mut().and_then(|settings| settings.axes.as_mut());
        if self.shape.len() > 1
            && self.shape[0] == 1
            && axes.as_ref().is_none_or(|axes| !axes.contains(&0))
        {
            self.shape.remove(0);
            axes.into_iter().flatten().for_each(|axis| *axis -= 1);
        }
    }

    /// Larger cases in which the same fault may show its pattern, the most telling first. In random data, no wrong element is right by chance.
    fn enlargements(&self) -> Vec<Self> {
        let enlarged = |beyond: usize, is_random: bool| {
            self.changed(|case| {
                for position in 0..case.extent_count() {
                    let extent = case.extent_mut(position);
                    *extent = if *extent < ROOMY_EXTENT {
                        ROOMY_EXTENT + position
                    } else {
                        *extent + beyond
                    };
                }
                case.operands
                    .iter_mut()
                    .filter(|_| is_random)
                    .for_each(|leaf| leaf.data = Data::Uniform);
            })
        };
        let all = [enlarged(2, true), enlarged(0, true), enlarged(0, false)];
        all.into_iter()
            .filter(|case| case.work() <= self.work().max(1 << 16).saturating_mul(8))
            .collect()
    }
}
