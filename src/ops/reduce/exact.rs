//! Exact statistics. Each output has a ledger of long integers, so no addition rounds, and 32-bit
//! integer arithmetic does everything down to the last division, root and rounding.
//!
//! A ledger's 32-bit words, each number with its lowest word first:
//!
//! | words | what |
//! |---|---|
//! | 3 | the count |
//! | 3 | whether there was a NaN, +infinity, -infinity |
//! | w, w | the sum of the positive elements, and the size of that of the negative ones |
//! | 2 w | the sum of the squares, if a variance is wanted |
//!
//! With weights, `glsl/reduce/exact/weighted.glsl` has the layout.

use super::Statistic::{self, Mean, MeanVar, Std, Sum, Var};
use super::tuning::{LONGEST_IN_LIMBS_ON_GPU, SHORTEST_IN_LIMB_MOMENTS};
use super::{DDOF, GIVEN_MEAN};
use crate::DType::{self, F32, F64, I64, U32, U64};
use crate::extend::{Accumulator, Call, Input, Ledger, Shader};
use crate::kinds::WEIGHTING;
use crate::link::built_in;
use crate::ops::common::{float_output, is_cpu, rounding_to};
use crate::{Accuracy, Weighting};
use std::ops::Range;

static ELEMENTS: Shader = built_in!("reduce/exact/elements");
static LIMBS: Shader = built_in!("reduce/exact/limbs");
static LIMB_MOMENTS: Shader = built_in!("reduce/exact/limb_moments");
static LIMB_VARIANCES: Shader = built_in!("reduce/exact/limb_variances");
static WORDS: Shader = built_in!("reduce/exact/words");
static SETTLE: Shader = built_in!("reduce/exact/settle");
static WEIGHTED: Shader = built_in!("reduce/exact/weighted");
static SETTLE_WEIGHTED: Shader = built_in!("reduce/exact/settle_weighted");

const HEADER_WORDS: u32 = 6;
const COUNT_WORDS: usize = 3;
/// The spans of the sums of w, w x and w x².
const WEIGHTED_SUMS: &[usize] = &[1, 2, 3];
/// A limb has room to be multiplied by a count up to this.
const LONGEST_IN_LIMB_VARIANCES: usize = 255;
const LIMB_ADDING_COST: u32 = 70;
const LIMB_ROUNDING_COST: u32 = 600;
const DIVISION_COST: u32 = 4096;
const WORD_COST: u32 = 256;
const WORD_PRODUCT_COST: u32 = 32;
/// The `RESULT`s of `settle.comp` that follow the five statistics.
const WRAPPED_SUM: u32 = 5;
pub(in crate::ops) const STORED: u32 = 6;

/// The span of a ledger's sums: every value of a dtype, added up to 2^64 times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::ops) struct Span {
    pub(in crate::ops) words: u32,
    /// The bits below the units.
    point: u32,
}

/// Which words of a stored ledger hold what.
pub(crate) struct LedgerParts {
    /// Words that each hold 0 or 1.
    pub(crate) flags: Range<usize>,
    pub(crate) unsigned: Vec<Range<usize>>,
    /// Signed sums, each as two ranges of words: its positive part, and the magnitude of its
    /// negative part.
    pub(crate) signed: Vec<[Range<usize>; 2]>,
}

/// The dtypes of what is added to ledgers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Addends {
    pub(crate) elements: DType,
    pub(crate) weights: Option<DType>,
    /// Whether the squares of the weights are added too, as reliabilities need.
    pub(crate) squares_weights: bool,
}

impl Span {
    /// The span for elements of `dtype`. A longer span holds every value of a shorter one.
    pub(in crate::ops) fn of(dtype: DType) -> Self {
        match dtype.holder() {
            F64 => Self { words: 68, point: 1074 },
            F32 => Self { words: 11, point: 149 },
            _ => Self { words: 4, point: 0 },
        }
    }

    /// The cost of rounding one ledger: a long division, after squaring the sum word by word if a
    /// variance is wanted.
    pub(in crate::ops) fn settling_cost(self, squares: bool) -> u32 {
        let products = if squares { self.words * self.words } else { 0 };
        DIVISION_COST + WORD_COST * self.words + WORD_PRODUCT_COST * products
    }

    /// Gives `accumulator` the constants for ledgers of this span. Results are rounded to `output`,
    /// or to f64 if that is no float.
    pub(in crate::ops) fn set_for(self, accumulator: Accumulator, output: DType) -> Accumulator {
        let real = if output.is_float() { output } else { F64 };
        rounding_to(real, accumulator.constant("WORDS", self.words).constant("POINT", self.point))
    }

    /// The words of a ledger with weights, whose sums are `multiples` of the span long. With
    /// `squares`, it also sums the squares of the weights.
    pub(in crate::ops) fn weighted_words(self, multiples: &[usize], squares: bool) -> usize {
        let spans = 2 * (multiples.iter().sum::<usize>() + usize::from(squares));
        HEADER_WORDS as usize + spans * self.words as usize
    }

    /// The layout of a ledger of [`Self::weighted_words`].
    pub(in crate::ops) fn weighted_parts(self, multiples: &[usize], squares: bool) -> LedgerParts {
        let of_squares =
            self.weighted_words(multiples, false)..self.weighted_words(multiples, true);
        let (header, words) = (HEADER_WORDS as usize, self.words as usize);
        let (side, mut end) = (words * multiples.iter().sum::<usize>(), header);
        let sum = |multiple: &usize| {
            let start = end;
            end += multiple * words;
            [start..end, start + side..end + side]
        };
        LedgerParts {
            flags: 0..header,
            unsigned: squares.then_some(of_squares).into_iter().collect(),
            signed: multiples.iter().map(sum).collect(),
        }
    }

    fn ledger_words(self, squares: bool) -> u32 {
        HEADER_WORDS + self.words * if squares { 4 } else { 2 }
    }
}

impl Addends {
    pub(crate) fn new(elements: DType, weights: Option<DType>) -> Self {
        Self { elements, weights, squares_weights: false }
    }

    pub(super) fn of(call: &Call<'_>) -> Self {
        let (options, elements) = (call.options(), call.input().dtype());
        let squares_weights = options.weighting() == Weighting::Reliability;
        Self { elements, weights: call.weights().map(Input::dtype), squares_weights }
    }

    /// The dtype that the results follow from. A sum of u64 and signed integers wraps as an i64.
    pub(in crate::ops) fn common_dtype(self) -> DType {
        self.weights.map_or(self.elements, |weights| self.elements.promote(weights).unwrap_or(I64))
    }

    /// The words of a stored ledger.
    pub(crate) fn stored_words(self) -> usize {
        match self.weights {
            Some(_) => self.span().weighted_words(WEIGHTED_SUMS, self.squares_weights),
            None => self.span().ledger_words(true) as usize,
        }
    }

    pub(crate) fn stored_parts(self) -> LedgerParts {
        if self.weights.is_some() {
            return self.span().weighted_parts(WEIGHTED_SUMS, self.squares_weights);
        }
        let at = |spans: u32| (HEADER_WORDS + spans * self.span().words) as usize;
        LedgerParts {
            flags: COUNT_WORDS..at(0),
            unsigned: vec![0..COUNT_WORDS, at(2)..at(4)],
            signed: vec![[at(0)..at(1), at(1)..at(2)]],
        }
    }

    fn span(self) -> Span {
        Span::of(self.elements).max(Span::of(self.weights.unwrap_or(self.elements)))
    }
}

/// The `KIND` of the shaders for elements of `dtype`.
pub(in crate::ops) fn kind(dtype: DType) -> u32 {
    [F32, F64, I64].into_iter().take_while(|&kind| kind != dtype.holder()).count() as u32
}

/// A statistic of floats of up to 32 bits that needs no ledger, if that is the faster way.
pub(super) fn in_limbs(call: &Call<'_>, statistic: Statistic) -> Option<Accumulator> {
    let (output, len) = (call.output().dtype(), call.geometry().reduced);
    let is_plain =
        call.weights().is_none() && call.keys().is_none() && call.named(GIVEN_MEAN).is_none();
    if !is_plain || [call.input().dtype(), output].iter().any(|dtype| dtype.holder() != F32) {
        return None;
    }
    let reading = |shader| {
        rounding_to(output, Accumulator::new(shader, F32, output)).meeting(Accuracy::Exact)
    };
    match statistic {
        Sum | Mean
            if u32::try_from(len).is_ok() && (is_cpu(call) || len <= LONGEST_IN_LIMBS_ON_GPU) =>
        {
            let limbs = reading(&LIMBS).constant("IS_MEAN", statistic == Mean);
            Some(limbs.costing(LIMB_ADDING_COST).finishing(LIMB_ROUNDING_COST))
        }
        // A GPU has too few registers for the limbs of the squares.
        Var | Std | MeanVar if is_cpu(call) && len <= LONGEST_IN_LIMB_VARIANCES => {
            let result =
                [Sum, Mean, Var, Std].into_iter().take_while(|&own| own != statistic).count();
            let limbs = reading(&LIMB_VARIANCES)
                .constant("RESULT", result as u32)
                .results(1 + u32::from(statistic == MeanVar));
            let limbs = limbs.argument(DDOF.of(call.options())).honours(&["ddof", WEIGHTING]);
            Some(limbs.costing(3 * LIMB_ADDING_COST).finishing(4 * LIMB_ROUNDING_COST))
        }
        _ => None,
    }
}

/// The accumulator that gives `statistic`, or with `None` the ledger itself in canonical form. The
/// call's elements are the addends, or with `of_words` the words of their stored ledgers, along the
/// reduced axis.
pub(super) fn accumulator(
    call: &Call<'_>,
    addends: Addends,
    of_words: bool,
    statistic: Option<Statistic>,
) -> Accumulator {
    let dtype = addends.common_dtype();
    let (options, stored) = (call.options(), addends.span());
    let centre = call.named(GIVEN_MEAN).map(Input::dtype);
    let span = centre.map_or(stored, |centre| stored.max(Span::of(centre)));
    let squares = !matches!(statistic, Some(Sum | Mean));
    let is_weighted = addends.weights.is_some();
    let words =
        if is_weighted { addends.stored_words() as u32 } else { span.ledger_words(squares) };
    // The one rounding goes straight to the output's dtype.
    let real = float_output(call);
    let (result, result_dtype, results) = match statistic {
        Some(Sum) if !dtype.is_float() => (WRAPPED_SUM, Sum.result_dtype(dtype), 1),
        Some(Sum) => (0, real, 1),
        Some(Mean) => (1, real, 1),
        Some(Var) => (2, real, 1),
        Some(Std) => (3, real, 1),
        Some(MeanVar) => (4, real, 2),
        _ => (STORED, U32, words),
    };
    let elements = addends.elements;
    let in_limbs = squares
        && elements.holder() == F32
        && is_cpu(call)
        && options.groups().is_none()
        && call.geometry().reduced >= SHORTEST_IN_LIMB_MOMENTS;
    let reading = |shader, input| Accumulator::new(shader, input, result_dtype);
    let mut walk = match (of_words, addends.weights) {
        (false, None) if in_limbs => reading(&LIMB_MOMENTS, F32),
        (false, None) => reading(&ELEMENTS, elements.holder()).constant("KIND", kind(elements)),
        (true, None) => reading(&WORDS, U64)
            .constant("STORED_WORDS", stored.words)
            .constant("STORED_POINT", stored.point),
        (false, Some(weights)) => reading(&WEIGHTED, elements.holder())
            .and_weights(weights.holder())
            .constant("KIND", kind(elements))
            .constant("WEIGHT_KIND", kind(weights)),
        (true, Some(_)) => reading(&WEIGHTED, U64).constant("OF_WORDS", true),
    };
    walk.takes_mean = centre.is_some();
    // A pass for a missed element, and one for each word that it spills and each carry. With weights, the numbers
    // are three times as long.
    let (settle, scale) = if is_weighted { (&SETTLE_WEIGHTED, 3) } else { (&SETTLE, 1) };
    let passes = if squares { 16 } else { 7 } * scale.min(2);
    span.set_for(walk, real)
        .positions(of_words)
        .on_ledger(Ledger::new(words, settle).looping(passes), results)
        .constant("SQUARES", squares)
        .constant("RESULT", result)
        .constant("CENTRED", centre.is_some())
        .constant("CENTRE_KIND", kind(centre.unwrap_or(U64)))
        .finishing(span.settling_cost(squares) * scale * scale)
        .argument(DDOF.of(options))
        .honours(&["ddof", GIVEN_MEAN, WEIGHTING])
        .meeting(Accuracy::Exact)
}
