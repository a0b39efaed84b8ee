//! Selection among elements that come in pieces. The device counts digits, and the host, which has all the counts,
//! follows them down to the keys. It counts in 64 bits.

use super::counting::{Selector, TARGET_VALUES, batch, check_length, counting, masked};
use super::keys::{DIGIT_BITS, DIGITS, Keys};
use super::method::QuantileMethod;
use super::quantile::of_nothing;
use crate::DType::{self, Bool, U32, U64};
use crate::extend::{AxisSet, Encoder, Input, Operand, Options};
use crate::launch::KernelShape;
use crate::ops::common::{along_axis, number, span};
use crate::{Capabilities, DeviceKind, Error, Result};

/// A neighbour of a quantile.
#[derive(Clone, Copy, Default)]
struct Target {
    /// The digits that are known.
    key: u64,
    /// Among the keys that start so, of which there are `among`.
    rank: u64,
    among: u64,
    /// That of the quantile's upper neighbour, over 2⁶⁴.
    weight: u64,
}

/// The state between rounds. The counts of a round have a row for each line. In the first, that has a count for each
/// digit and then the elements that a mask keeps; later, a count for each digit of each target.
#[derive(Clone)]
pub(crate) struct Descent {
    selector: Selector,
    device: Capabilities,
    qs: Vec<f64>,
    lines: usize,
    round: u32,
    /// For each line, two for each q. A line whose quantiles are NaN has them among no keys.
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
        let selector = Selector {
            keys: Keys::rising(dtype),
            formula: method.formula(),
            skip_nan,
            keeps_integers: false,
        };
        Self { selector, device: device.clone(), qs, lines, round: 0, targets: Vec::new() }
    }

    pub(crate) fn rounds_left(&self) -> u32 {
        self.selector.keys.bits / DIGIT_BITS - self.round
    }

    pub(crate) fn counts_shape(&self) -> [usize; 2] {
        [self.lines, if self.round == 0 { DIGITS + 1 } else { 2 * self.qs.len() * DIGITS }]
    }

    /// As `glsl/order/quantile/targets.glsl` has them, once the first round has ended.
    pub(crate) fn table(&self) -> Option<([usize; 2], Vec<u64>)> {
        let values = |(at, target): (usize, &Target)| {
            [
                target.key,
                if at % 2 == 0 { u64::from(target.among > 0) << 32 } else { target.weight },
            ]
        };
        let values = self.targets.iter().enumerate().flat_map(values);
        (self.round > 0)
            .then(|| ([self.lines, 2 * self.qs.len() * TARGET_VALUES], values.collect()))
    }

    /// This round's counts of one piece, as u32.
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
        let is_cpu = self.device.kind() == DeviceKind::Cpu;
        let (shape, batch) = (
            if is_cpu { KernelShape::Narrow } else { KernelShape::Wide },
            batch(&self.device).max(1),
        );
        let params = self.selector.params(&[], (self.rounds_left() - 1) * DIGIT_BITS);
        let start = encoder.zeros([self.lines, TARGET_VALUES], U64)?;
        let mut tally = |table: &Operand, targets: std::ops::Range<usize>| {
            let part =
                |all: &Operand, each| all.slice(1, span(targets.start * each..targets.end * each));
            let launch = counting(
                &x,
                along,
                [&part(table, TARGET_VALUES)?, &part(&counts, DIGITS)?],
                shape,
                &self.device,
            )?;
            encoder.launch(&self.selector.counter(shape, targets.len())?, launch.params(&params))
        };
        if let Some(table) = table {
            for first in (0..self.qs.len()).step_by(batch) {
                tally(table, 2 * first..2 * self.qs.len().min(first + batch))?;
            }
            return Ok(counts);
        }
        tally(&start, 0..1)?;
        let keeps = match mask {
            Some(mask) => {
                encoder.apply("vkarray::count_nonzero", [mask], &Options::over(axes), &[])?[0]
                    .reshape([self.lines])?
                    .into()
            }
            None => number(along.count(x.shape()) as u64, U32),
        };
        encoder.map_into(keeps, &counts.index(1, DIGITS as isize)?)?;
        Ok(counts)
    }

    /// Settles the next digit of each target, from the counts of all the pieces.
    ///
    /// # Errors
    /// They cannot be those of the elements of the earlier rounds. Nothing changes then.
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
        let (keeps, batch) =
            (number(0, U32).broadcast_to(&[self.lines, 1])?, batch(&self.device).max(1));
        for (first, qs) in
            (0..).step_by(batch).zip(self.qs.chunks(batch)).filter(|_| self.lines > 0)
        {
            let part =
                |all: &Operand, each| all.slice(1, span(first * each..(first + qs.len()) * each));
            let (own, source) = (part(&results, 1)?, part(table, 2 * TARGET_VALUES)?);
            encoder.launch(&kernel, selector.interpolation(qs, &own, source, keeps.clone())?)?;
        }
        Ok(results)
    }

    fn first_targets(&self, counts: &[u64], keeps: u64) -> Vec<Target> {
        // What the mask leaves out has become NaN, which is not counted, or the greatest integer.
        let numbers = total(counts);
        let n = if numbers >= keeps || self.selector.skip_nan { numbers.min(keeps) } else { 0 };
        let neighbours = |&q: &f64| {
            let (ranks, weight) = self.selector.formula.position_in_kernels(q, n.max(1));
            ranks.map(|rank| Target {
                key: 0,
                rank,
                among: if n == 0 { 0 } else { numbers },
                weight,
            })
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
            return Err(Error::invalid(
                "quantile",
                "this pass has had other elements than the one before",
            ));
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
