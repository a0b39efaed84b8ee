//! The algorithms of the quantiles. Short lines are sorted. In long ones, selection finds the neighbours' keys a
//! digit at a time from the highest, with one read for each digit and nothing moved.

use super::keys::{DIGIT_BITS, DIGITS, Keys, format};
use super::method::Formula;
use super::quantile::qs;
use super::tuning::{MAX_PIECE, MAX_SELECTED_QS, MIN_SELECTED, NARROW_STRETCH, WIDE_STRETCH};
use crate::DType::{F32, F64, U32, U64};
use crate::extend::functions::SELECT;
use crate::extend::{Call, Encoder, Input, Kernel, Launch, Operand, Options, Score, Shader};
use crate::link::built_in;
use crate::ops::common::{
    along_axis, as_lines, at_any_level, axis, beside_lines, binding_room, moving, number, span,
    words,
};
use crate::ops::kernel_shape::KernelShape;
use crate::{Registry, Result};

static COUNT_WIDE: Shader = built_in!("order/quantile/count_wide");
static COUNT_NARROW: Shader = built_in!("order/quantile/count_narrow");
static DESCEND: Shader = built_in!("order/quantile/descend");
static INTERPOLATE: Shader = built_in!("order/quantile/interpolate");

const PARAMETERS: &[&str] = &["q", "method"];
/// The q that share the reads. The counters of more would not fit every device's shared memory.
const MAX_BATCH: usize = 8;
/// As in `glsl/order/quantile/targets.glsl`.
const TARGET_VALUES: usize = 2;
/// Of finding a position, and of interpolating.
const POSITION_COST: u32 = 400;

pub(super) fn register(registry: &mut Registry, operation: &str) -> Result<()> {
    let by_sorting = moving("sorting", PARAMETERS)
        .guarantees(at_any_level(PARAMETERS).takes_mask())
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
    for (shape, counter) in [(KernelShape::Wide, &COUNT_WIDE), (KernelShape::Narrow, &COUNT_NARROW)]
    {
        let by_selection = moving(&shape.name("selection"), PARAMETERS)
            .guarantees(at_any_level(PARAMETERS).takes_mask())
            .digest(counter.digest() ^ INTERPOLATE.digest());
        let by_selection = by_selection.suitability(move |call| {
            let (lines, qs) = (Lines::of(call), qs(call.options()).len());
            let pays = lines.len >= MIN_SELECTED * qs && qs <= MAX_SELECTED_QS;
            let checks = call
                .validate()
                .require(lines.len > DIGITS / 4, "a line is shorter than its counters")
                .require(lines.batch() > 0, "a binding has no room for its counters");
            let widest = lines.counter(counter, 2 * qs.min(lines.batch()));
            let score = shape.grade(call, if pays { Score::Good } else { Score::NotGood });
            widest.map_or(checks, |kernel| checks.can_run(kernel.needs())).score(score)
        });
        let stretch = if shape == KernelShape::Wide { WIDE_STRETCH } else { NARROW_STRETCH };
        let by_selection = by_selection.record(move |call, encoder| {
            let lines = Lines::of(call);
            lines.deliver(false, encoder, |qs, keeps, encoder| {
                lines.select(qs, keeps, counter, stretch, encoder)
            })
        });
        registry.add_algorithm(operation, by_selection)?;
    }
    Ok(())
}

/// The lines of a call.
struct Lines<'a> {
    call: &'a Call<'a>,
    keys: Keys,
    count: usize,
    len: usize,
}

impl<'a> Lines<'a> {
    fn of(call: &'a Call<'a>) -> Self {
        let (shape, axes) = (call.input().shape(), call.options().axes);
        let count = axes.reduce(shape, false).iter().product();
        Self { call, keys: Keys::rising(call.input().dtype()), count, len: axes.count(shape) }
    }

    /// Those that the mask leaves out sort last.
    fn elements(&self) -> Result<Input> {
        let (x, dtype) = (self.call.input().clone(), self.keys.dtype);
        let last = number(if dtype.is_float() { f64::NAN } else { f64::INFINITY }, dtype);
        self.call.mask().map_or(Ok(x.clone()), |mask| {
            Ok(Input::combined(&SELECT, [mask.clone(), x, last])?.cast(dtype))
        })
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

    fn batch(&self) -> usize {
        MAX_BATCH.min(binding_room(self.call.device(), U32) / (2 * DIGITS))
    }

    fn counter(&self, shader: &'static Shader, targets: usize) -> Result<Kernel> {
        let rows = targets.next_power_of_two() as u32;
        Ok(self.keys.kernel(shader)?.constant("ROWS", rows)?.costing(16 + 2 * rows))
    }

    /// As `glsl/order/quantile/position.glsl` reads them.
    fn params(&self, qs: &[f64], shift: u32) -> Vec<u32> {
        let known = words(self.keys.mask() >> shift >> DIGIT_BITS << DIGIT_BITS << shift);
        let own = [shift, known[0], known[1], self.call.options().skip_nan.into()];
        self.keys.params(&[&own[..], &Formula::of(self.call.options()).params(qs)].concat())
    }

    /// Interpolates in what `source` gives for each batch of q, which has a row for each line.
    fn deliver(
        &self,
        is_sorted: bool,
        encoder: &mut Encoder<'_>,
        mut source: impl FnMut(&[f64], &Input, &mut Encoder<'_>) -> Result<Operand>,
    ) -> Result<()> {
        let (outputs, dtype, qs) = (self.call.outputs(), self.keys.dtype, qs(self.call.options()));
        let real = if dtype.is_float() && dtype != F64 { F32 } else { F64 };
        if self.len == 0 {
            let mut of_nothing = outputs.iter().zip([f64::NAN, f64::NAN, 0.0]);
            return of_nothing
                .try_for_each(|(output, value)| encoder.map_into(number(value, real), output));
        }
        let kernel = (self.keys.kernel(&INTERPOLATE)?.costing(POSITION_COST))
            .constant("IS_SORTED", is_sorted)?
            .constant("FORMAT", format(dtype))?
            .constant("NEIGHBOURS", outputs.len() > 1)?;
        let results = encoder.temporary([self.count, qs.len(), outputs.len()], real)?;
        let (batch, keeps) = (self.batch().max(1), self.keeps(encoder)?);
        for (first, qs) in (0..).step_by(batch).zip(qs.chunks(batch)) {
            let (source, own) =
                (source(qs, &keeps, encoder)?, results.slice(1, span(first..first + qs.len()))?);
            let launch = Launch::along(along_axis(1, 2)?.axes)
                .write(&own.reshape([self.count, qs.len() * outputs.len()])?, real)
                .read(source.clone(), source.dtype())
                .read(keeps.clone(), U32)
                .invocations_per_line(qs.len() as u32);
            encoder.launch(&kernel, launch.params(&self.params(qs, 0)))?;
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
        counter: &'static Shader,
        stretch: usize,
        encoder: &mut Encoder<'_>,
    ) -> Result<Operand> {
        let (x, axes, device, targets) =
            (self.elements()?, self.call.options().axes, self.call.device(), 2 * qs.len());
        let shape = [self.count, targets * TARGET_VALUES];
        let (mut found, mut next) = (encoder.zeros(shape, U64)?, encoder.temporary(shape, U64)?);
        let counts = encoder.temporary([self.count, targets * DIGITS], U32)?;
        let longest = self.len.min(MAX_PIECE).min(binding_room(device, x.dtype()));
        let groups = longest.div_ceil(stretch).min(device.max_groups() as usize);
        for (round, digit) in (0..self.keys.bits / DIGIT_BITS).rev().enumerate() {
            let params = self.params(qs, digit * DIGIT_BITS);
            encoder.map_into(number(0, U32), &counts)?;
            // A slot that may be written is not cut with the elements.
            let counting = Launch::along(axes)
                .read_quads(x.clone(), x.dtype())
                .atomic(&beside_lines(&counts, x.shape(), axes)?)
                .update(&beside_lines(&found, x.shape(), axes)?, U64)
                .workgroups_per_line(groups as u32)
                .pieces(MAX_PIECE);
            encoder.launch(
                &self.counter(counter, if round == 0 { 1 } else { targets })?,
                counting.params(&params),
            )?;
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
