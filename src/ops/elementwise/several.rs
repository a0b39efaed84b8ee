//! Evaluating several expressions at once.

use super::tuning;
use crate::array::{Array, Context, Expr};
use crate::error::{Error, Result};
use crate::graph::{Step, lower_together};
use crate::launch::{KernelShape, Operand};
use crate::registry::Autodiff;

impl Context {
    /// Computes expressions of one shape into new arrays. One kernel reads their operands once, if it has room for
    /// them all: up to eight results, within the device's bindings.
    ///
    /// ```
    /// let gpu = vkarray::Context::new()?;
    /// let x = gpu.array(&[7, 9], [2])?;
    /// let [half, odd] = gpu.eval_all([&x >> 1, (&x & 1).equal(1)])?;
    /// assert_eq!((half.to_vec::<i32>()?, odd.to_vec::<bool>()?), (vec![3, 4], vec![true; 2]));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// Their shapes differ, or as for [`Expr::eval`].
    pub fn eval_all<const N: usize>(&self, expressions: [Expr; N]) -> Result<[Array; N]> {
        let results = self.evaluate_all(&expressions, &[])?;
        let array = |at: usize| Array::new(self, results[at].clone());
        Ok(std::array::from_fn(|at| array(at).traced(&expressions[at..=at], || Step::Cast)))
    }

    /// [`Self::eval_all`] into outputs of exactly the results' shape and dtypes. All are computed from the arrays as they
    /// were before.
    ///
    /// ```
    /// let gpu = vkarray::Context::new()?;
    /// let (position, velocity) = (gpu.array(&[10.0f32], [1])?, gpu.array(&[2.0f32], [1])?);
    /// let faster = &velocity - &position * 0.5;
    /// gpu.eval_all_into([&position + &faster, faster], [&position, &velocity])?;
    /// assert_eq!((position.item::<f32>()?, velocity.item::<f32>()?), (7.0, -3.0));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// Also if an output differs or cannot be written.
    pub fn eval_all_into<const N: usize>(
        &self,
        expressions: [Expr; N],
        outputs: [&Array; N],
    ) -> Result<()> {
        let expressions: [Expr; N] =
            std::array::from_fn(|at| expressions[at].meeting(outputs[at].dtype()).into_owned());
        let checked = |(expr, output): (&Expr, &Array)| {
            expr.refuse_watched("eval_all_into")?;
            Error::check_shape("an output", expr.shape()?, output.shape())?;
            Error::check_dtype("an output", expr.dtype()?, output.dtype())?;
            output.as_output(self).cloned()
        };
        let outputs = expressions.iter().zip(outputs).map(checked).collect::<Result<Vec<_>>>()?;
        self.evaluate_all(&expressions, &outputs).map(drop)
    }

    fn evaluate_all(&self, expressions: &[Expr], outputs: &[Operand]) -> Result<Vec<Operand>> {
        let Some(first) = expressions.first() else { return Ok(Vec::new()) };
        let mut mode = Autodiff::None;
        for expr in expressions {
            Error::check_shape("a later expression", first.shape()?, expr.shape()?)?;
            mode = mode.with(expr.mode());
        }
        let nodes = expressions.iter().map(|expr| expr.node_on(self));
        let lowered = lower_together(&nodes.collect::<Result<Vec<_>>>()?, self.raw_device());
        let (input, roots) = lowered.map_err(|error| mode.blame("eval_all", error))?;
        let walk = tuning::walk(KernelShape::usual(self.device()), input.shape().iter().product());
        self.encode(|encoder| encoder.evaluate_all((input, roots), outputs, walk, mode))
    }
}
