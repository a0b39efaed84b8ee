//! Running a program on the CPU, to check the device against. Never for results.

use super::{Node, Program};
use crate::dtype::{DType, Scalar};
use smallvec::SmallVec;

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
        Self {
            value: value.into(),
            tolerance: if tolerance.is_nan() { f64::INFINITY } else { tolerance },
            is_signed: false,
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

    /// Of the same bits, read as another dtype. The host does not know those of a NaN, or of a value that is not exact.
    #[must_use]
    pub fn bitcast(&self, from: DType, to: DType) -> Self {
        if self.tolerance > 0.0 || self.value.to_f64().is_nan() {
            return Self::within(0.0, f64::INFINITY);
        }
        Self::exact(Scalar::from_bits(self.value.to_bits(from), to))
    }

    /// For the result of a call that is one function, which says what sign its zeros have.
    pub(crate) fn with_sign_of_zero(self) -> Self {
        Self { is_signed: self.tolerance == 0.0, ..self }
    }

    fn widened(self, allowance: f64) -> Self {
        if allowance == 0.0 {
            self
        } else {
            Self::within(self.value.to_f64(), self.tolerance + allowance)
        }
    }

    fn range(&self) -> [Scalar; 3] {
        let shifted =
            |by: f64| if by == 0.0 { self.value } else { Scalar::Float(self.value.to_f64() + by) };
        [shifted(-self.tolerance), self.value, shifted(self.tolerance)]
    }

    /// `compute` at the arguments, with a tolerance that covers it at the ends of their ranges.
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
        Self {
            value: centre.value,
            tolerance: if vague { f64::INFINITY } else { widest },
            is_signed: false,
        }
    }

    /// A function's result, rounded as the device holds it, and allowed `ulps` of error.
    fn rounded(true_value: Scalar, dtype: DType, ulps: f64) -> Self {
        let value = true_value.cast(dtype);
        let size = true_value.to_f64().abs();
        if !dtype.is_float() || !size.is_finite() {
            return Self::exact(value);
        }
        let (digits, lowest) = dtype.float_format();
        let smallest_normal = libm::scalbn(1.0, lowest);
        if size < smallest_normal {
            // A driver may flush subnormals.
            return Self::within(
                value.to_f64(),
                if size == 0.0 && ulps == 0.0 { 0.0 } else { smallest_normal },
            );
        }
        let ulp = libm::scalbn(1.0, libm::ilogb(size) + 1 - digits);
        if ulps == 0.0 { Self::exact(value) } else { Self::within(true_value.to_f64(), ulps * ulp) }
    }
}

impl Program {
    /// The result at `index`, from the elements of each operand; a table has all of its own.
    pub(crate) fn estimate(&self, operands: &[Vec<Scalar>], index: usize) -> Estimate {
        let mut values = SmallVec::<[Estimate; 8]>::new();
        for node in &self.nodes {
            let arguments: SmallVec<[_; 3]> =
                node.arguments().iter().map(|&at| values[at as usize]).collect();
            values.push(match *node {
                Node::Input { operand, .. } => {
                    // A table has no element of its own at an index, and this value is not used.
                    let elements = &operands[operand as usize];
                    Estimate::exact(elements[index.min(elements.len() - 1)])
                }
                Node::Cast { dtype, .. } => {
                    Estimate::spread(&arguments, |x| Estimate::exact(x[0].cast(dtype)))
                }
                Node::Bitcast { argument, dtype } => {
                    arguments[0].bitcast(self.nodes[argument as usize].dtype(), dtype)
                }
                Node::Apply { function, compute, mixed, .. } => {
                    Estimate::spread(&arguments, |given| {
                        let table =
                            self.table_of(node).map_or(&[][..], |at| &operands[at as usize]);
                        let convert = |(i, x): (usize, &Scalar)| {
                            let own = self.nodes[node.arguments()[i] as usize].dtype();
                            let kept = mixed
                                .map(|mixed| mixed.0[i])
                                .or(function.kept_integer(i, own, compute));
                            x.cast(kept.unwrap_or(function.argument_dtype(i, compute)))
                        };
                        let converted: SmallVec<[_; 3]> = given[..function.element_arity()]
                            .iter()
                            .enumerate()
                            .map(convert)
                            .chain(table.iter().copied())
                            .collect();
                        Estimate::rounded(
                            function.evaluate(&converted, compute),
                            node.held_as(),
                            function.ulps(),
                        )
                        .widened(function.allowance(&converted, compute))
                    })
                }
            });
        }
        values.pop().unwrap_or(Estimate::exact(false))
    }
}
