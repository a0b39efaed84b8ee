//! Where a quantile lies among n sorted elements.

use crate::error::{Error, Result};
use crate::registry::{FromValue, Param, Parameter, enum_words};
use num_bigint::BigInt;

/// How a quantile is estimated. The names and the meanings are NumPy's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum QuantileMethod {
    /// Interpolates at position q (n − 1), counted from 0.
    #[default]
    Linear,
    /// The element at or below that position.
    Lower,
    /// The element at or above that position.
    Higher,
    /// Halfway between the elements of `Lower` and `Higher`.
    Midpoint,
    /// The element nearest to position q (n − 1), or on a tie the one at an even position.
    Nearest,
    /// Hyndman and Fan's first: the least element that has a share q at or below it.
    InvertedCdf,
    /// Hyndman and Fan's second: `InvertedCdf`, but halfway to the next element where the share is exactly q.
    AveragedInvertedCdf,
    /// Hyndman and Fan's third: the element nearest to q n, counted from 1, or the even one.
    ClosestObservation,
    /// Hyndman and Fan's fourth: interpolates at q n, counted from 1.
    InterpolatedInvertedCdf,
    /// Hyndman and Fan's fifth: interpolates at q n + ½.
    Hazen,
    /// Hyndman and Fan's sixth: interpolates at q (n + 1).
    Weibull,
    /// Hyndman and Fan's eighth: interpolates at q (n + ⅓) + ⅓.
    MedianUnbiased,
    /// Hyndman and Fan's ninth: interpolates at q (n + ¼) + ⅜.
    NormalUnbiased,
}

/// What becomes of a position between two elements, as in `glsl/order/quantile/position.glsl`.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Interpolate,
    Down,
    Up,
    Halfway,
    NearestEven,
    NearestOdd,
    UpOrHalfway,
}

/// The position is q (n + `extra`) + (`slope` q + `shift`) / [`PARTS`], counted from 0.
#[derive(Clone, Copy)]
pub(super) struct Formula {
    rule: Rule,
    extra: i32,
    slope: i32,
    shift: i32,
}

/// The denominator of a formula's `slope` and `shift`, which holds thirds and eighths exactly.
const PARTS: i32 = 24;
/// The fraction bits of the fixed-point positions that the kernels compute.
const FRACTION_BITS: i32 = 96;

/// The indices of a quantile's two neighbours, and the weight of the second as a fraction.
pub(super) struct Position {
    pub(super) below: u64,
    pub(super) above: u64,
    pub(super) weight: [BigInt; 2],
}

enum_words!(QuantileMethod:
    Linear "linear",
    Lower "lower",
    Higher "higher",
    Midpoint "midpoint",
    Nearest "nearest",
    InvertedCdf "inverted_cdf",
    AveragedInvertedCdf "averaged_inverted_cdf",
    ClosestObservation "closest_observation",
    InterpolatedInvertedCdf "interpolated_inverted_cdf",
    Hazen "hazen",
    Weibull "weibull",
    MedianUnbiased "median_unbiased",
    NormalUnbiased "normal_unbiased",
);

pub(super) static METHOD: Param<QuantileMethod> =
    Param::new(|| Parameter::word("method", QuantileMethod::WORDS).default(QuantileMethod::Linear));

impl QuantileMethod {
    pub(super) fn formula(self) -> Formula {
        let formula = |rule, extra, slope, shift| Formula { rule, extra, slope, shift };
        match self {
            Self::Linear => formula(Rule::Interpolate, -1, 0, 0),
            Self::Lower => formula(Rule::Down, -1, 0, 0),
            Self::Higher => formula(Rule::Up, -1, 0, 0),
            Self::Midpoint => formula(Rule::Halfway, -1, 0, 0),
            Self::Nearest => formula(Rule::NearestEven, -1, 0, 0),
            Self::InvertedCdf => formula(Rule::Up, 0, 0, -24),
            Self::AveragedInvertedCdf => formula(Rule::UpOrHalfway, 0, 0, -24),
            Self::ClosestObservation => formula(Rule::NearestOdd, 0, 0, -24),
            Self::InterpolatedInvertedCdf => formula(Rule::Interpolate, 0, 0, -24),
            Self::Hazen => formula(Rule::Interpolate, 0, 0, -12),
            Self::Weibull => formula(Rule::Interpolate, 1, 0, -24),
            Self::MedianUnbiased => formula(Rule::Interpolate, 0, 8, -16),
            Self::NormalUnbiased => formula(Rule::Interpolate, 0, 6, -15),
        }
    }
}
/// Parses NumPy's name of a method, such as `inverted_cdf`.
impl std::str::FromStr for QuantileMethod {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        let unknown = || format!("no method is `{word}`; they are: {}", Self::WORDS.join(", "));
        Self::from_value(&word.into()).ok_or_else(|| Error::invalid("quantile", unknown()))
    }
}

impl Formula {
    /// Whether every quantile is one of the elements.
    pub(super) fn picks_an_element(self) -> bool {
        matches!(self.rule, Rule::Down | Rule::Up | Rule::NearestEven | Rule::NearestOdd)
    }

    /// The kernels' parameters from `RULE` on.
    pub(super) fn params(self, qs: &[f64]) -> Vec<u32> {
        let header = [self.rule as u32, self.extra as u32, qs.len() as u32];
        let words = |wide: i128| [0, 32, 64, 96].map(|by| (wide >> by) as u32);
        header.into_iter().chain(qs.iter().flat_map(|&q| self.fixed(q)).flat_map(words)).collect()
    }

    /// `q` and the offset of its position, in fixed point with [`FRACTION_BITS`].
    fn fixed(self, q: f64) -> [i128; 2] {
        let fixed = libm::scalbn(q, FRACTION_BITS).ceil() as i128;
        let offset = fixed * i128::from(self.slope) + (i128::from(self.shift) << FRACTION_BITS);
        [fixed, offset / i128::from(PARTS)]
    }

    /// The position of `q` as the kernels find it, to the last bit, but for any `n` above 0. Gives the indices of the
    /// neighbours, and the weight of the second in units of 2⁻⁶⁴.
    pub(super) fn position_in_kernels(self, q: f64, n: u64) -> ([u64; 2], u64) {
        let [fixed, offset] = self.fixed(q);
        let product = BigInt::from(fixed) * (i128::from(n) + i128::from(self.extra));
        let one = BigInt::from(1) << FRACTION_BITS;
        // A product that f64 would round to a multiple of ½ counts as that multiple, as it does in NumPy.
        let halves: BigInt = (&product + &one / 4) >> (FRACTION_BITS - 1) << (FRACTION_BITS - 1);
        let distance: BigInt = (&product - &halves).max(&halves - &product) - 1;
        let is_near = distance.bits() + u64::from(f64::MANTISSA_DIGITS) < product.bits();
        let Position { below, above, weight: [share, whole] } =
            self.place(if is_near { halves } else { product } + offset, one, n);
        let weight = u64::try_from((share << u64::BITS) / whole).unwrap_or(0);
        ([below, if weight == 0 { below } else { above }], weight)
    }

    /// The position of `q` in exact arithmetic, for the reference. `n` is not 0.
    pub(super) fn position(self, q: f64, n: u64) -> Position {
        let (fraction, exponent) = libm::frexp(q);
        let (digits, unit) =
            (BigInt::from(libm::scalbn(fraction, 53) as u64), BigInt::from(1) << (54 - exponent));
        let count = n as i64 + i64::from(self.extra);
        let halves = 2.0 * (q * count as f64);
        let product =
            if halves.fract() == 0.0 { &unit / 2 * halves as u64 } else { &digits * 2 * count };
        let at: BigInt = product * PARTS + digits * 2 * self.slope + &unit * self.shift;
        self.place(at, unit * PARTS, n)
    }

    /// Applies the rule to the position `at / one`.
    fn place(self, at: BigInt, one: BigInt, n: u64) -> Position {
        if at < BigInt::ZERO {
            return Position::at(0);
        }
        let (whole, rest) = (u64::try_from(&at / &one).unwrap_or(n), at % &one);
        let (is_whole, to_half) = (rest == BigInt::ZERO, (&rest * 2u32).cmp(&one));
        let goes_up = match self.rule {
            Rule::Up | Rule::UpOrHalfway => !is_whole,
            Rule::NearestEven => to_half.is_gt() || (to_half.is_eq() && whole % 2 == 1),
            Rule::NearestOdd => to_half.is_gt() || (to_half.is_eq() && whole % 2 == 0),
            _ => false,
        };
        let weight = match self.rule {
            _ if whole >= n - 1 => return Position::at(n - 1),
            Rule::Interpolate if !is_whole => [rest, one],
            Rule::Halfway if !is_whole => [1.into(), 2.into()],
            Rule::UpOrHalfway if is_whole => [1.into(), 2.into()],
            _ => return Position::at(whole + u64::from(goes_up)),
        };
        Position { below: whole, above: whole + 1, weight }
    }
}

impl Position {
    fn at(index: u64) -> Self {
        Self { below: index, above: index, weight: [0.into(), 1.into()] }
    }
}
