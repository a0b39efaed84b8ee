//! Runs a program on the CPU, to check the device against. Users' results never come from here.

use super::{Node, Program};
use crate::dtype::{DType, Scalar};
use smallvec::SmallVec;
use std::cell::RefCell;

/// What a reference expects of one element: a value, and how far off a right answer may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    value: Scalar,
    tolerance: f64,
    /// Whether a zero must have the sign of `value`.
    is_signed: bool,
}

impl Estimate {
    /// Exactly `value`, once cast to the result's dtype.
    pub fn exact(value: impl Into<Scalar>) -> Self {
        Self { value: value.into(), tolerance: 0.0, is_signed: false }
    }

    /// Within `tolerance` of `value`, before rounding to the result's dtype. An infinite tolerance
    /// admits anything.
    pub fn within(value: f64, tolerance: f64) -> Self {
        let tolerance = if tolerance.is_nan() { f64::INFINITY } else { tolerance };
        Self { tolerance, ..Self::exact(value) }
    }

    /// The sum of `terms`, as f32 arithmetic gives it in any order. Each term may itself have been rounded a few times, as a
    /// product is. Nothing is promised if finite terms could overflow.
    pub fn of_sum(terms: impl IntoIterator<Item = f64>) -> Self {
        const ROUNDINGS_OF_A_TERM: f64 = 4.0;
        let (mut sum, mut magnitude, mut roundings) = (0.0, 0.0, ROUNDINGS_OF_A_TERM);
        for term in terms {
            sum += term;
            magnitude += if term.is_finite() { term.abs() } else { 0.0 };
            roundings += 1.0;
        }
        // A driver may flush subnormals.
        let per_rounding = magnitude * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE);
        match sum {
            _ if magnitude > f64::from(f32::MAX) / 2.0 => Self::within(sum, f64::INFINITY),
            _ if sum.is_finite() => Self::within(sum, roundings * per_rounding),
            _ => Self::exact(sum),
        }
    }

    /// The expected value.
    pub fn value(&self) -> Scalar {
        self.value
    }

    /// The largest admitted error.
    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    /// Whether `actual`, an element of `dtype`, is a right answer.
    pub fn admits(&self, actual: Scalar, dtype: DType) -> bool {
        let expected = self.value.cast(dtype);
        let both_nan = expected.to_f64().is_nan() && actual.to_f64().is_nan();
        if self.is_signed && expected == actual {
            return expected.to_f64().is_sign_negative() == actual.to_f64().is_sign_negative();
        }
        if expected == actual || both_nan || self.tolerance == f64::INFINITY {
            return true;
        }
        let [low, _, high] = self.range().map(|bound| bound.cast(dtype).to_f64());
        let inside = (low.min(high)..=low.max(high)).contains(&actual.to_f64());
        self.tolerance > 0.0 && (inside || dtype == DType::Bool)
    }

    /// The estimate for this value's bits, read as `to` in place of `from`. It admits anything if
    /// the value is NaN or not exact, as the host then does not know the bits.
    #[must_use]
    pub fn bitcast(&self, from: DType, to: DType) -> Self {
        if self.tolerance > 0.0 || self.value.to_f64().is_nan() {
            return Self::within(0.0, f64::INFINITY);
        }
        Self::exact(Scalar::from_bits(self.value.to_bits(from), to))
    }

    /// This estimate, which if it is exact also demands the sign of a zero. It is for a call of one
    /// function that states what sign its zeros have.
    pub(crate) fn with_sign_of_zero(self) -> Self {
        Self { is_signed: self.tolerance == 0.0, ..self }
    }

    /// This estimate, with `allowance` added to its tolerance.
    pub(super) fn widened(self, allowance: f64) -> Self {
        if allowance == 0.0 {
            self
        } else {
            Self::within(self.value.to_f64(), self.tolerance + allowance)
        }
    }

    /// The least admitted value, the expected one, and the greatest.
    fn range(&self) -> [Scalar; 3] {
        let shifted =
            |by: f64| if by == 0.0 { self.value } else { Scalar::Float(self.value.to_f64() + by) };
        [shifted(-self.tolerance), self.value, shifted(self.tolerance)]
    }

    /// What `compute` gives for the `arguments`, with a tolerance that covers what it gives at the
    /// ends of their ranges.
    fn spread(arguments: &[Self], compute: impl Fn(&[Scalar]) -> Self) -> Self {
        let at = |corner: usize| {
            let pick = |(i, a): (u32, &Self)| a.range()[(corner / 3usize.pow(i) + 1) % 3];
            compute(&(0..).zip(arguments).map(pick).collect::<SmallVec<[_; 3]>>())
        };
        let centre = at(0);
        if arguments.iter().all(|argument| argument.tolerance == 0.0) {
            return centre;
        }
        // Near zero, or over a wide range, the ends say nothing about what lies between them.
        let vague =
            arguments.iter().any(|a| a.tolerance > 1e-3 * a.value.to_f64().abs().min(100.0));
        let distance = |other: Self| {
            let (a, b) = (centre.value.to_f64(), other.value.to_f64());
            let same = centre.value == other.value || (a.is_nan() && b.is_nan());
            let gap = if same { 0.0 } else { (a - b).abs() };
            let continuous = matches!(centre.value, Scalar::Float(_));
            if gap.is_nan() || (!same && !continuous) {
                f64::INFINITY
            } else {
                2.0 * gap + other.tolerance
            }
        };
        let widest =
            (0..3usize.pow(arguments.len() as u32)).map(at).map(distance).fold(0.0, f64::max);
        Self { tolerance: if vague { f64::INFINITY } else { widest }, ..Self::exact(centre.value) }
    }

    /// A function's result, rounded as the device holds it, and allowed `ulps` of error.
    pub(super) fn rounded(true_value: Scalar, dtype: DType, ulps: f64) -> Self {
        let value = true_value.cast(dtype);
        let size = true_value.to_f64().abs();
        if !dtype.is_float() || !size.is_finite() {
            return Self::exact(value);
        }
        let (digits, lowest) = dtype.float_format();
        let smallest_normal = libm::scalbn(1.0, lowest);
        if size < smallest_normal {
            // A driver may flush subnormals.
            let tolerance = if size == 0.0 && ulps == 0.0 { 0.0 } else { smallest_normal };
            return Self::within(value.to_f64(), tolerance);
        }
        let ulp = libm::scalbn(1.0, libm::ilogb(size) + 1 - digits);
        if ulps == 0.0 { Self::exact(value) } else { Self::within(true_value.to_f64(), ulps * ulp) }
    }
}

/// A program, with the elements of its operands on the host.
pub(crate) struct Estimator<'a> {
    program: &'a Program,
    /// The elements of each operand in the call's shape, or for a table, its entries.
    operands: Vec<Vec<Scalar>>,
    /// For each node that applies a function, what its reference is given: the arguments of the latest element, and then the entries
    /// of any table. They are kept because copying a table for each element would take quadratic time.
    passed: Vec<RefCell<Vec<Scalar>>>,
}

impl<'a> Estimator<'a> {
    pub(crate) fn new(program: &'a Program, operands: Vec<Vec<Scalar>>) -> Self {
        let passed = |node: &Node| {
            let Node::Apply { function, .. } = node else { return RefCell::default() };
            let mut all = vec![Scalar::Bool(false); function.element_arity()];
            all.extend(program.table_of(node).map_or(&[][..], |at| &operands[at as usize]));
            RefCell::new(all)
        };
        Self { program, passed: program.nodes.iter().map(passed).collect(), operands }
    }

    /// The program's result at `index`.
    pub(crate) fn at(&self, index: usize) -> Estimate {
        let (nodes, mut values) = (&self.program.nodes, SmallVec::<[Estimate; 8]>::new());
        for (node, passed) in nodes.iter().zip(&self.passed) {
            let arguments: SmallVec<[_; 3]> =
                node.arguments().iter().map(|&at| values[at as usize]).collect();
            values.push(match *node {
                Node::Input { operand, .. } => {
                    // A table has no element of its own at an index, and this value is not used.
                    let elements = &self.operands[operand as usize];
                    Estimate::exact(elements[index.min(elements.len() - 1)])
                }
                Node::Cast { dtype, .. } => {
                    Estimate::spread(&arguments, |x| Estimate::exact(x[0].cast(dtype)))
                }
                Node::Bitcast { argument, dtype } => {
                    arguments[0].bitcast(nodes[argument as usize].dtype(), dtype)
                }
                Node::Apply { function, compute, mixed, .. } => {
                    let passed_as = |at: usize| {
                        let own = nodes[node.arguments()[at] as usize].dtype();
                        let kept = function.kept_integer(at, own, compute);
                        let plain = kept.unwrap_or(function.argument_dtype(at, compute));
                        mixed.map_or(plain, |mixed| mixed.0[at])
                    };
                    Estimate::spread(&arguments, |given| {
                        let mut all = passed.borrow_mut();
                        for at in 0..function.element_arity() {
                            all[at] = given[at].cast(passed_as(at));
                        }
                        function.estimate(&all, compute)
                    })
                }
            });
        }
        values.pop().unwrap_or(Estimate::exact(false))
    }
}
