//! The shapes and views that each operation is timed on, and arrays that fit them.

use vkarray::conformance::PlainInput;
use vkarray::{Array, Context, DType, Result};

/// How an operation's first input lies, and which of its axes the operation works along.
pub(crate) struct Form {
    pub(crate) name: &'static str,
    pub(crate) shape: Vec<usize>,
    pub(crate) axis: isize,
    pub(crate) view: View,
    /// The axis that grows at ten times the size. A small form has none.
    pub(crate) growing_axis: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum View {
    Dense,
    Transposed,
    /// Every other element of a longer last axis.
    Strided,
}

/// A large form has about a million elements. No extent is a power of two, as those are what kernels are tuned on.
pub(crate) fn all() -> Vec<Form> {
    let form = |name, shape: &[usize], axis, view, growing_axis| Form {
        name,
        shape: shape.to_vec(),
        axis,
        view,
        growing_axis,
    };
    vec![
        form("small", &[30, 40], -1, View::Dense, None),
        form("vector", &[1_000_000], 0, View::Dense, Some(0)),
        form("rows", &[3300, 300], -1, View::Dense, Some(0)),
        form("columns", &[3300, 300], 0, View::Dense, Some(0)),
        form("short rows", &[330_000, 3], -1, View::Dense, Some(0)),
        form("tall", &[330_000, 3], 0, View::Dense, Some(0)),
        form("transposed", &[3300, 300], -1, View::Transposed, Some(0)),
        form("strided", &[3300, 300], -1, View::Strided, Some(0)),
    ]
}

impl Form {
    pub(crate) fn ten_times(&self) -> Option<Self> {
        let mut shape = self.shape.clone();
        shape[self.growing_axis?] *= 10;
        Some(Self { shape, ..*self })
    }
}

impl View {
    /// Random elements that `input` may have, in this view. Each `seed` gives others.
    pub(crate) fn array(self, gpu: &Context, input: &PlainInput, seed: u64) -> Result<Array> {
        let usual = match input.dtype {
            DType::Bool => 0.0..=2.0,
            dtype if dtype.is_float() => 0.05..=0.95,
            _ => 1.0..=100.0,
        };
        // Tests want indices that are just out of range too, and a benchmark does not.
        let (low, high) = input.valid_values.clone().unwrap_or(usual).into_inner();
        let (low, high) = (low.max(0.0), high.min(1e9));
        let values = gpu.random(seed).uniform(&input.shape, DType::F64) * (high - low) + low;
        let values = if input.dtype.is_float() { values } else { values.floor() };
        let dense = values.cast(input.dtype).eval()?;
        let dense = if input.is_sorted { dense.sort(-1)? } else { dense };
        match self {
            Self::Transposed => Ok(vkarray::Expr::from(dense.transpose()).eval()?.transpose()),
            Self::Strided if dense.rank() > 0 => gpu.stack(-1, [&dense, &dense])?.index(-1, 0),
            _ => Ok(dense),
        }
    }
}
