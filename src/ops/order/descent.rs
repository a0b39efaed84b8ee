//! Selection among elements that come in pieces. The device counts digits, and the host, which has all the counts,
//! follows them down to the keys. It counts in 64 bits.

use super::counting::{Selector, TARGET_VALUES, check_length, count_kept, masked};
use super::keys::{DIGIT_BITS, DIGITS};
use super::method::QuantileMethod;
use super::quantile::of_nothing;
use crate::DType::{self, Bool, U32, U64};
use crate::extend::{AxisSet, Encoder, Input, Operand};
use crate::ops::common::{along_axis, columns, number, ranges};
use crate::{Capabilities, Error, Result};
use std::ops::Range;

/// One of the two elements that a quantile lies between, as far as it is known.
#[derive(Clone, Copy)]
struct Target {
    /// The high digits of its key, as far as they are known.
    key: u64,
    /// Its rank among the keys that start with those digits, of which there are `among`.
    rank: u64,
    among: u64,
    /// The weight of the quantile's upper neighbour, in units of 2⁻⁶⁴.
    weight: u64,
}

/// The state of a selection between rounds. The counts of a round have a row for each line. In the first round, a row
/// has a count for each digit and then the number of elements that the mask keeps. Later it has a count for each digit
/// of each target.
#[derive(Clone)]
pub(crate) struct Descent {
    selector: Selector,
    qs: Vec<f64>,
    lines: usize,
    round: u32,
    /// For each line, two targets for each quantile. Where the quantile is NaN, their `among` is 0.
    targets: Vec<Target>,
}

impl Descent {
    pub(crate) fn new(
        device: &Capabilities,
        dtype: DType,
        lines: usize,
        qs: Vec<f64>,
        method: QuantileMethod,
        skip_nan: bool,
    ) -> Self {
        let selector = Selector { skip_nan, ..Selector::new(device, dtype, method) };
        Self { selector, qs, lines, round: 0, targets: Vec::new() }
    }

    pub(crate) fn rounds_left(&self) -> u32 {
        self.selector.keys.bits / DIGIT_BITS - self.round
    }

    pub(crate) fn counts_shape(&self) -> [usize; 2] {
        [self.lines, if self.round == 0 { DIGITS + 1 } else { 2 * self.qs.len() * DIGITS }]
    }

    /// The shape and the values of the targets, as `glsl/order/quantile/targets.glsl` reads them. There are none
    /// before the first round has ended.
    pub(crate) fn table(&self) -> Option<([usize; 2], Vec<u64>)> {
        let values = self.targets.chunks(2).flat_map(|pair| {
            let (below, above) = (pair[0], pair[1]);
            [below.key, u64::from(below.among > 0) << 32, above.key, above.weight]
        });
        let shape = [self.lines, 2 * self.qs.len() * TARGET_VALUES];
        (self.round > 0).then(|| (shape, values.collect()))
    }

    /// Counts one piece of the elements for this round, in u32. `table` holds [`Self::table`].
    pub(crate) fn count(
        &self,
        x: &Input,
        mask: Option<&Input>,
        axes: AxisSet,
        table: Option<&Operand>,
        encoder: &mut Encoder<'_>,
    ) -> Result<Operand> {
        let counts = encoder.zeros(self.counts_shape(), U32)?;
        if x.shape().contains(&0) {
            return Ok(counts);
        }
        check_length(axes.count(x.shape()))?;
        let mask = mask.map(|mask| mask.clone().cast(Bool).broadcast_to(x.shape())).transpose()?;
        let (mut x, mut along) = (masked(x, mask.as_ref())?, axes);
        if axes.iter().next().is_none() {
            (along, x) = (along_axis(0, 1)?.axes, x.unsqueeze(0)?);
        }
        let params = self.selector.params(&[], (self.rounds_left() - 1) * DIGIT_BITS);
        let start = encoder.zeros([self.lines, TARGET_VALUES], U64)?;
        let mut tally = |table: &Operand, targets: Range<usize>| {
            let own_table = columns(table, &targets, TARGET_VALUES)?;
            let own_counts = columns(&counts, &targets, DIGITS)?;
            let launch = self.selector.counting(&x, along, [&own_table, &own_counts])?;
            encoder.launch(&self.selector.counter(targets.len())?, launch.params(&params))
        };
        if let Some(table) = table {
            for batch in ranges(self.qs.len(), self.selector.batch.max(1)) {
                tally(table, 2 * batch.start..2 * batch.end)?;
            }
            return Ok(counts);
        }
        tally(&start, 0..1)?;
        let keeps = match mask {
            Some(mask) => count_kept(mask, axes, encoder)?,
            None => number(along.count(x.shape()) as u64, U32),
        };
        encoder.map_into(keeps, &counts.slice(1, DIGITS as isize..)?)?;
        Ok(counts)
    }

    /// Settles the next digit of each target, from the counts of all the pieces.
    ///
    /// # Errors
    /// The counts cannot come from the elements of the earlier rounds. Nothing changes then.
    pub(crate) fn descend(&mut self, counts: &[u64]) -> Result<()> {
        let (shift, per_line) = ((self.rounds_left() - 1) * DIGIT_BITS, 2 * self.qs.len());
        let mut next = Vec::with_capacity(self.lines * per_line);
        for (line, counts) in counts.chunks(self.counts_shape()[1].max(1)).enumerate() {
            let targets = match self.round {
                0 => self.first_targets(&counts[..DIGITS], counts[DIGITS]),
                _ => self.targets[line * per_line..][..per_line].to_vec(),
            };
            for target in &targets {
                // Of the targets that start alike, the first has the counts, in whichever batch it is.
                let row = targets.iter().position(|other| other.key == target.key).unwrap_or(0);
                next.push(target.descended(&counts[row * DIGITS..][..DIGITS], shift)?);
            }
        }
        (self.targets, self.round) = (next, self.round + 1);
        Ok(())
    }

    /// The quantiles, with a row for each line, from the table after the last round.
    pub(crate) fn interpolate(
        &self,
        table: &Operand,
        keeps_integers: bool,
        encoder: &mut Encoder<'_>,
    ) -> Result<Operand> {
        let selector = Selector { keeps_integers, ..self.selector };
        if keeps_integers && self.targets.iter().any(|target| target.among == 0) {
            return Err(of_nothing(&[self.lines, 0]));
        }
        let results = encoder.temporary([self.lines, self.qs.len()], selector.result_dtype())?;
        let kernel = selector.interpolator()?.constant("IS_PLACED", true)?;
        let keeps = number(0, U32).broadcast_to(&[self.lines, 1])?;
        for batch in ranges(self.qs.len(), selector.batch.max(1)).filter(|_| self.lines > 0) {
            let own = columns(&results, &batch, 1)?;
            let source = columns(table, &batch, 2 * TARGET_VALUES)?;
            let launch = selector.interpolation(&self.qs[batch], [&own, &source], &keeps);
            encoder.launch(&kernel, launch)?;
        }
        Ok(results)
    }

    fn first_targets(&self, counts: &[u64], keeps: u64) -> Vec<Target> {
        // What the mask leaves out has become NaN, which is not counted, or the greatest integer.
        let numbers = total(counts);
        let n = if numbers >= keeps || self.selector.skip_nan { numbers.min(keeps) } else { 0 };
        let among = if n == 0 { 0 } else { numbers };
        let neighbours = |&q: &f64| {
            let (ranks, weight) = self.selector.formula.position_in_kernels(q, n.max(1));
            ranks.map(|rank| Target { key: 0, rank, among, weight })
        };
        self.qs.iter().flat_map(neighbours).collect()
    }
}

impl Target {
    fn descended(self, counts: &[u64], shift: u32) -> Result<Self> {
        if self.among == 0 {
            return Ok(self);
        }
        if total(counts) != self.among {
            let cause = "this pass has had other elements than the one before";
            return Err(Error::invalid("quantile", cause));
        }
        let (mut digit, mut rank) = (0, self.rank);
        while rank >= counts[digit] {
            (digit, rank) = (digit + 1, rank - counts[digit]);
        }
        Ok(Self { key: self.key | (digit as u64) << shift, rank, among: counts[digit], ..self })
    }
}

fn total(counts: &[u64]) -> u64 {
    counts.iter().fold(0, |total, &count| total.saturating_add(count))
}
