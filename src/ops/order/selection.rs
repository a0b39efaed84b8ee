//! The algorithms of the quantiles. Short lines are sorted. In long ones, selection finds the neighbours' keys a
//! digit at a time from the highest, with one read for each digit and nothing moved.

use super::counting::{
    INTERPOLATE, Selector, TARGET_VALUES, batch, check_length, counter_shader, counting, masked,
};
use super::keys::{DIGIT_BITS, DIGITS, Keys};
use super::method::Formula;
use super::quantile::{keeps_integers, of_nothing, qs};
use super::tuning::{MAX_SELECTED_QS, MIN_SELECTED};
use crate::DType::{U32, U64};
use crate::extend::{Call, Encoder, Input, Kernel, Launch, Operand, Options, Score, Shader};
use crate::launch::KernelShape;
use crate::link::built_in;
use crate::ops::common::{
    along_axis, as_lines, at_any_level, axis, binding_room, moving, number, span,
};
use crate::registry::Suitability;
use crate::{Registry, Result};

static DESCEND: Shader = built_in!("order/quantile/descend");

pub(super) fn register(registry: &mut Registry, operation: &str) -> Result<()> {
    let by_sorting = moving("sorting")
        .guarantees(at_any_level().takes_mask())
        .digest(INTERPOLATE.digest())
        .suitability(|call| {
            let fits = Lines::of(call).len <= binding_room(call.device(), call.input().dtype());
            call.validate().require(fits, "a line is larger than a binding").score(Score::Okay)
        });
    let by_sorting = by_sorting.record(|call, encoder| {
        let (lines, mut sorted) = (Lines::of(call), None);
        lines.deliver(true, encoder, |_, _, encoder| match &sorted {
            Some(sorted) => Ok(Operand::clone(sorted)),
            None => Ok(sorted.insert(lines.sorted(encoder)?).clone()),
        })
    });
    registry.add_algorithm(operation, by_sorting)?;
    let by_selection = moving("selection")
        .named_variants(KernelShape::both())
        .guarantees(at_any_level().takes_mask())
        .digest_by(|call| counter_shader(KernelShape::of(call)).digest() ^ INTERPOLATE.digest())
        .suitability(suits_selection)
        .record(|call, encoder| {
            let lines = Lines::of(call);
            lines.deliver(false, encoder, |qs, keeps, encoder| {
                lines.select(qs, keeps, KernelShape::of(call), encoder)
            })
        });
    registry.add_algorithm(operation, by_selection)
}

fn suits_selection(call: &Call<'_>) -> Suitability {
    let (lines, qs, shape) = (Lines::of(call), qs(call.options()).len(), KernelShape::of(call));
    let pays = lines.len >= MIN_SELECTED * qs && qs <= MAX_SELECTED_QS;
    let checks = call
        .validate()
        .require(lines.len > DIGITS / 4, "a line is shorter than its counters")
        .require(batch(call.device()) > 0, "a binding has no room for its counters");
    let widest = lines.selector.counter(shape, 2 * qs.min(batch(call.device())));
    let score = shape.grade(call, if pays { Score::Good } else { Score::NotGood });
    widest.map_or(checks, |kernel| checks.can_run(kernel.needs())).score(score)
}

/// The lines of a call.
struct Lines<'a> {
    call: &'a Call<'a>,
    selector: Selector,
    count: usize,
    len: usize,
}

impl<'a> Lines<'a> {
    fn of(call: &'a Call<'a>) -> Self {
        let (shape, axes) = (call.input().shape(), call.options().axes);
        let count = axes.reduce(shape, false).iter().product();
        let (keys, options) = (Keys::rising(call.input().dtype()), call.options());
        let keeps_integers = call.outputs().len() == 1 && keeps_integers(keys.dtype, options);
        let selector = Selector {
            keys,
            formula: Formula::of(options),
            skip_nan: options.skip_nan,
            keeps_integers,
        };
        Self { call, selector, count, len: axes.count(shape) }
    }

    fn elements(&self) -> Result<Input> {
        masked(self.call.input(), self.call.mask())
    }

    /// A column with the elements of each line that the mask keeps.
    fn keeps(&self, encoder: &mut Encoder<'_>) -> Result<Input> {
        let Some(mask) = self.call.mask() else {
            return number(self.len as u64, U32).broadcast_to(&[self.count, 1]);
        };
        let options = Options::over(self.call.options().axes);
        let counts = encoder.apply("vkarray::count_nonzero", [mask.clone()], &options, &[])?;
        Ok(counts[0].reshape([self.count, 1])?.into())
    }

    /// Interpolates in what `source` gives for each batch of q, which has a row for each line.
    fn deliver(
        &self,
        is_sorted: bool,
        encoder: &mut Encoder<'_>,
        mut source: impl FnMut(&[f64], &Input, &mut Encoder<'_>) -> Result<Operand>,
    ) -> Result<()> {
        let (outputs, real, qs) =
            (self.call.outputs(), self.selector.result_dtype(), qs(self.call.options()));
        check_length(self.len)?;
        if self.len == 0 && self.selector.keeps_integers {
            return Err(of_nothing(self.call.input().shape()));
        }
        if self.len == 0 {
            let mut values = outputs.iter().zip([f64::NAN, f64::NAN, 0.0]);
            return values
                .try_for_each(|(output, value)| encoder.map_into(number(value, real), output));
        }
        let kernel = self
            .selector
            .interpolator()?
            .constant("IS_SORTED", is_sorted)?
            .constant("NEIGHBOURS", outputs.len() > 1)?;
        let results = encoder.temporary([self.count, qs.len(), outputs.len()], real)?;
        let (batch, keeps) = (batch(self.call.device()).max(1), self.keeps(encoder)?);
        for (first, qs) in (0..).step_by(batch).zip(qs.chunks(batch)) {
            let (source, own) =
                (source(qs, &keeps, encoder)?, results.slice(1, span(first..first + qs.len()))?);
            let own = own.reshape([self.count, qs.len() * outputs.len()])?;
            encoder
                .launch(&kernel, self.selector.interpolation(qs, &own, source, keeps.clone())?)?;
        }
        for (part, output) in (0..).zip(outputs) {
            encoder.map_into(
                results.index(2, part)?.transpose().reshape(output.shape())?.into(),
                output,
            )?;
        }
        Ok(())
    }

    fn sorted(&self, encoder: &mut Encoder<'_>) -> Result<Operand> {
        let (x, options) = (self.elements()?, self.call.options());
        let (shape, axes) = (self.call.input().shape(), options.axes);
        let rows = encoder.temporary([self.count, self.len], x.dtype())?;
        let in_shape = as_lines(&rows, shape, axes)?;
        if axes.iter().count() == 1 {
            encoder.apply(
                "vkarray::sort",
                [x],
                &along_axis(axis(options), shape.len())?,
                &[in_shape],
            )?;
            return Ok(rows);
        }
        encoder.map_into(x, &in_shape)?;
        Ok(encoder.apply("vkarray::sort", [rows], &along_axis(1, 2)?, &[])?.swap_remove(0))
    }

    /// The targets of `glsl/order/quantile/targets.glsl`: two for each q.
    fn select(
        &self,
        qs: &[f64],
        keeps: &Input,
        kernel_shape: KernelShape,
        encoder: &mut Encoder<'_>,
    ) -> Result<Operand> {
        let (x, axes, targets) = (self.elements()?, self.call.options().axes, 2 * qs.len());
        let shape = [self.count, targets * TARGET_VALUES];
        let (mut found, mut next) = (encoder.zeros(shape, U64)?, encoder.temporary(shape, U64)?);
        let counts = encoder.temporary([self.count, targets * DIGITS], U32)?;
        for (round, digit) in (0..self.selector.keys.bits / DIGIT_BITS).rev().enumerate() {
            let params = self.selector.params(qs, digit * DIGIT_BITS);
            encoder.map_into(number(0, U32), &counts)?;
            let counter =
                self.selector.counter(kernel_shape, if round == 0 { 1 } else { targets })?;
            let launch = counting(&x, axes, [&found, &counts], kernel_shape, self.call.device())?;
            encoder.launch(&counter, launch.params(&params))?;
            let descending = Launch::along(along_axis(1, 2)?.axes)
                .write(&next, U64)
                .read(counts.clone(), U32)
                .read(found.clone(), U64)
                .read(keeps.clone(), U32)
                .invocations_per_line(targets as u32);
            encoder.launch(&Kernel::linked(&DESCEND)?, descending.params(&params))?;
            (found, next) = (next, found);
        }
        Ok(found)
    }
}
