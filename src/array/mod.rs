//! What users hold: a [`Context`], its [`Array`]s, and the [`Expr`]s that operators build.

mod context;
mod create;
mod display;
mod draft;
mod exchange;
mod expr;
mod expr_views;
mod host;
mod in_line;
mod indices;
mod kernel_call;
#[cfg(feature = "ndarray-017")]
mod ndarray;
mod progress;
mod recorded_read;
mod reduce;
#[cfg(feature = "conformance")]
mod reference;
mod request;
mod trace;
mod views;
mod write;

pub use context::{Context, ContextBuilder};
pub(crate) use draft::typed;
pub use exchange::{KeptMemory, RawArray};
pub use expr::{Expr, number};
pub(crate) use in_line::{ambiguous_weights, per_output_in_line, weights_in_line};
pub use indices::Indices;
pub use kernel_call::KernelCall;
pub use progress::{Completion, Readback};
pub use recorded_read::RecordedRead;
pub use reduce::Reduce;
#[cfg(feature = "tune")]
pub(crate) use reference::{expect_enough, expect_outputs, gather};
pub use request::Request;
pub use views::OPEN;

use crate::dtype::DType;
use crate::graph::{Alias, Node};
use crate::launch::Operand;
use crate::layout::Layout;
use std::fmt;
use std::sync::Arc;

/// An n-dimensional array on a device.
///
/// Clones and views share its storage. Operators and functions build an [`Expr`], and reductions
/// return a new array; neither waits for the device. Only reading does.
///
/// ```
/// # fn main() -> vkarray::Result<()> {
/// let gpu = vkarray::Context::new()?;
/// let x = gpu.array(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3])?;
/// assert_eq!(x.mean(0)?.to_vec::<f32>()?, [2.5, 3.5, 4.5]);
/// assert_eq!(x.transpose().sum(-1)?.to_vec::<f32>()?, [5.0, 7.0, 9.0]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Array {
    pub(crate) context: Context,
    pub(crate) operand: Operand,
    /// False for a virtual array, a broadcast view, and their views.
    pub(crate) writable: bool,
    /// The node that made the array, if it is being differentiated.
    pub(crate) trace: Option<Arc<Node>>,
    pub(crate) alias: Alias,
}

impl Array {
    pub(crate) fn new(context: &Context, operand: Operand) -> Self {
        let writable = !operand.layout.is_virtual();
        Self { context: context.clone(), operand, writable, trace: None, alias: Alias::default() }
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.operand.dtype
    }

    /// Where its elements lie in its storage.
    pub fn layout(&self) -> &Layout {
        &self.operand.layout
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout().shape()
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.layout().rank()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.layout().len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.layout().is_empty()
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (dtype, shape, strides) = (self.dtype(), self.shape(), self.layout().strides());
        write!(f, "Array({dtype} {shape:?}, strides {strides:?})")
    }
}
