//! Exact covariances. Each pair of variables has a ledger, which `glsl/reduce/exact/weighted.glsl` lays out.

use super::correlation::exact_correlations;
use super::observations::Observations;
use crate::extend::{Accumulator, Encoder, Input, Ledger, Operand, Shader, Walk};
use crate::link::built_in;
use crate::ops::common::{along_axis, number};
use crate::ops::reduce::exact::{LedgerParts, STORED, Span, kind};
use crate::{Accuracy, DType, Result};

pub(super) static PAIRS: Shader = built_in!("products/exact/pairs");
pub(super) static SETTLE: Shader = built_in!("products/exact/settle");

/// The `RESULT`s of the settling shader.
const COVARIANCE: u32 = 2;
const APART: u32 = 7;
/// The spans of the sums of w, w x, w x y and w y.
const SUMS: &[usize] = &[1, 2, 3, 2];
/// The cost of adding one observation of a pair, which takes a pass for each word and each carry of four sums.
const COST: u32 = 120;
const PASSES: u32 = 32;
/// How much more settling costs than for a variance. The numbers are three times as long, and are multiplied word by
/// word.
const SETTLING_SCALE: u32 = 9;
/// Atomics take all the time, so any walk will do that has enough invocations.
const GROUP: u32 = 64;
const STEPS: usize = 32;

/// The ledgers of pairs of certain dtypes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pairs {
    span: Span,
    /// Whether the squares of the weights are added too, as reliabilities need.
    squares_weights: bool,
}

/// What ledgers are settled into.
#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    /// Covariances with this ddof.
    Covariances(u32),
    /// For correlations: each covariance as a float near 1 and its exponent, along a new last axis.
    Apart,
    /// The ledgers' own words, in their one canonical form, along a new last axis.
    Ledgers,
}

impl Pairs {
    /// The ledgers for elements and weights of these dtypes.
    pub(crate) fn new(dtypes: impl IntoIterator<Item = DType>, squares_weights: bool) -> Self {
        let span = dtypes.into_iter().map(Span::of).fold(Span::of(DType::U64), Span::max);
        Self { span, squares_weights }
    }

    pub(crate) fn words(self) -> usize {
        self.span.weighted_words(SUMS, self.squares_weights)
    }

    pub(crate) fn parts(self) -> LedgerParts {
        self.span.weighted_parts(SUMS, self.squares_weights)
    }

    /// Adds up the ledgers of `data`, and settles them. `output` has a row for each variable of x, and a column for
    /// each of y.
    pub(crate) fn of(
        self,
        data: &Observations,
        wanted: Wanted,
        output: &Operand,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (x, y) = (data.x.clone().unsqueeze(1)?, data.second().clone().unsqueeze(0)?);
        Settling { pairs: self, wanted, output, encoder }.of_pairs([x, y], data)
    }

    /// Settles the words of stored ledgers, or their word-by-word sums.
    pub(crate) fn of_words(
        self,
        words: Input,
        wanted: Wanted,
        output: &Operand,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let settling = Settling { pairs: self, wanted, output, encoder };
        let adding = settling.accumulator(DType::U64).constant("OF_WORDS", true).positions(true);
        settling.reduce(&[words], adding)
    }
    /// The correlations of the variables of x with those of y, in arithmetic of `real`.
    pub(super) fn correlations(
        self,
        data: &Observations,
        real: DType,
        encoder: &mut Encoder<'_>,
    ) -> Result<Input> {
        let shape = [data.x.shape()[0], data.second().shape()[0], 2];
        let covariances = encoder.temporary(shape, real)?;
        self.of(data, Wanted::Apart, &covariances, encoder)?;
        let Some(y) = &data.y else { return exact_correlations(&covariances, None) };
        let mut variances = |values: &Input| {
            let each = values.clone().unsqueeze(1)?;
            let output = encoder.temporary([values.shape()[0], 1, 2], real)?;
            let settling =
                Settling { pairs: self, wanted: Wanted::Apart, output: &output, encoder };
            settling.of_pairs([each.clone(), each], data).map(|()| output)
        };
        exact_correlations(&covariances, Some([variances(&data.x)?, variances(y)?]))
    }
}

/// A reduction into ledgers, and where their results go.
struct Settling<'a, 'e> {
    encoder: &'a mut Encoder<'e>,
    pairs: Pairs,
    wanted: Wanted,
    output: &'a Operand,
}

impl Settling<'_, '_> {
    /// Starts the accumulator. Its one rounding goes straight to the output's dtype.
    fn accumulator(&self, first_input: DType) -> Accumulator {
        let result = match self.wanted {
            Wanted::Ledgers => DType::U32,
            _ if self.output.dtype().is_float() => self.output.dtype(),
            _ => DType::F64,
        };
        Accumulator::new(&PAIRS, first_input, result)
    }

    /// `x` and `y` broadcast to the rows and columns of the output, and then the observations of `data`.
    fn of_pairs(self, [x, y]: [Input; 2], data: &Observations) -> Result<()> {
        let shape = [x.shape()[0], y.shape()[1], y.shape()[2]];
        let w = data.weights.clone().unwrap_or(number(1, DType::U32));
        let mut adding = self.accumulator(x.dtype().holder());
        adding = adding.and_input(y.dtype().holder()).and_input(w.dtype().holder());
        let mut inputs = Vec::new();
        for (input, constant) in [(x, "KIND"), (y, "SECOND_KIND"), (w, "WEIGHT_KIND")] {
            adding = adding.constant(constant, kind(input.dtype()));
            inputs.push(data.masked(input)?.broadcast_to(&shape)?);
        }
        self.reduce(&inputs, adding)
    }

    fn reduce(self, inputs: &[Input], adding: Accumulator) -> Result<()> {
        let (span, words) = (self.pairs.span, self.pairs.words() as u32);
        let (code, results, ddof) = match self.wanted {
            Wanted::Covariances(ddof) => (COVARIANCE, 1, ddof),
            Wanted::Apart => (APART, 2, 0),
            Wanted::Ledgers => (STORED, words, 0),
        };
        let adding = adding.on_ledger(Ledger::new(words, &SETTLE).looping(PASSES), results);
        let accumulator = span
            .set_for(adding, self.output.dtype())
            .constant("RESULT", code)
            .costing(COST)
            .finishing(span.settling_cost(true) * SETTLING_SCALE)
            .argument(ddof)
            .meeting(Accuracy::Exact);
        let walk = Walk::new(GROUP).steps(STEPS);
        self.encoder.reduce_into(inputs, &along_axis(2, 3)?, &accumulator, walk, self.output)
    }
}
