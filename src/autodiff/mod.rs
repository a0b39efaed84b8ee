//! Derivatives of ordinary array code, forward and backward. They nest, for higher derivatives.
//!
//! ```
//! use vkarray::{Context, autodiff::value_and_grad};
//!
//! # fn main() -> vkarray::Result<()> {
//! let gpu = Context::new()?;
//! let x = gpu.array(&[1.0f32, 2.0, 3.0], [3])?;
//! let (scale, shift) = (gpu.array(&[2.0f32], [])?, gpu.array(&[1.0f32], [])?);
//!
//! let (loss, [d_scale, d_shift]) =
//!     value_and_grad([&scale, &shift], |[scale, shift]| (&x * scale + shift).square().sum(..))?;
//! assert_eq!((loss.item()?, d_scale.item()?, d_shift.item()?), (83.0f32, 68.0f32, 30.0f32));
//! # Ok(()) }
//! ```

mod backward;
mod checkpoints;
mod forward;
mod graph;
mod inputs;
mod pass;
mod ranges;
mod reach;
mod rule;
mod site;

pub(crate) use graph::reshaped;
pub use inputs::Inputs;
pub(crate) use reach::Edge;
pub(crate) use rule::Rules;
pub use rule::{Rule, add_rule};
pub use site::Site;

use crate::array::{Array, Expr};
use crate::dispatch::Reporting;
use crate::error::{Error, Result};
use crate::registry::Autodiff;
use graph::Graph;

/// The gradient of `function`, whose result is one float, for each of `inputs`.
///
/// # Errors
/// Any error of `function`; no algorithm for the mode; or [`Error::NotDifferentiable`], for an input or a
/// result that is not a float, a result of several elements, an operation with no rule, a write in
/// place to a value that is needed, or a function that reads the outer array in place of its argument.
pub fn grad<I: Inputs, R: Into<Expr>>(
    inputs: I,
    function: impl FnOnce(I::Arrays) -> Result<R>,
) -> Result<I::Arrays> {
    Ok(value_and_grad(inputs, function)?.1)
}

/// The result of `function`, and its gradients.
///
/// # Errors
/// As for [`grad`].
pub fn value_and_grad<I: Inputs, R: Into<Expr>>(
    inputs: I,
    function: impl FnOnce(I::Arrays) -> Result<R>,
) -> Result<(Array, I::Arrays)> {
    let (value, pullback) = vjp(inputs, function)?;
    if value.len() != 1 {
        let shape = value.shape();
        let cause =
            format!("its result has shape {shape:?}, and not one element; reduce it, or use `vjp`");
        return Err(Error::not_differentiable(pullback.graph.last_operation(), cause));
    }
    let gradients = pullback.apply(&value.context().ones(value.shape(), value.dtype())?)?;
    Ok((value, gradients))
}

/// The result of `function`, of any shape, and a way to multiply its Jacobian from the left.
///
/// ```
/// let gpu = vkarray::Context::new()?;
/// let x = gpu.array(&[1.0f32, 2.0], [2])?;
/// let (_, pullback) = vkarray::autodiff::vjp(&x, |x| Ok(x.square()))?;
/// assert_eq!(pullback.apply(&gpu.array(&[1.0f32, 10.0], [2])?)?.to_vec::<f32>()?, [2.0, 40.0]);
/// # Ok::<(), vkarray::Error>(())
/// ```
///
/// # Errors
/// As for [`grad`].
pub fn vjp<I: Inputs, R: Into<Expr>>(
    inputs: I,
    function: impl FnOnce(I::Arrays) -> Result<R>,
) -> Result<(Array, Pullback<I::Arrays>)> {
    let (value, graph) = Graph::trace(inputs, Autodiff::Backward, function)?;
    Ok((value, Pullback { graph, collect: I::collect }))
}

/// The result of `function`, and its derivative in the direction of `tangents`, one for each input.
///
/// ```
/// let gpu = vkarray::Context::new()?;
/// let (x, direction) = (gpu.array(&[1.0f32, 2.0], [2])?, gpu.array(&[0.0f32, 1.0], [2])?);
/// let (value, slope) = vkarray::autodiff::jvp(&x, &direction, |x| x.square().sum(..))?;
/// assert_eq!((value.item()?, slope.item()?), (5.0f32, 4.0f32));
/// # Ok::<(), vkarray::Error>(())
/// ```
///
/// # Errors
/// A tangent's shape or dtype is not its input's, or as for [`grad`].
pub fn jvp<I: Inputs, R: Into<Expr>>(
    inputs: I,
    tangents: I,
    function: impl FnOnce(I::Arrays) -> Result<R>,
) -> Result<(Array, Array)> {
    let (value, graph) = Graph::trace(inputs, Autodiff::Forward, function)?;
    // The function itself has checked the indices that the rules use again.
    let _silence = Reporting::Off.enter();
    Ok((value, graph.forward(&tangents.list())?))
}

/// The backward pass of one run of a function. It keeps that run's intermediate arrays alive.
pub struct Pullback<A> {
    graph: Graph,
    collect: fn(Vec<Array>) -> A,
}

impl<A> Pullback<A> {
    /// The gradients of `sum(result * cotangent)`. It can be called any number of times.
    ///
    /// # Errors
    /// The cotangent's shape or dtype is not the result's, or as for [`grad`].
    pub fn apply(&self, cotangent: &Array) -> Result<A> {
        // The function itself has checked the indices that the rules use again.
        let _silence = Reporting::Off.enter();
        self.graph.backward(cotangent).map(self.collect)
    }
}

impl<A> std::fmt::Debug for Pullback<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Pullback({})", self.graph.last_operation())
    }
}
