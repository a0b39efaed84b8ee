//! Evaluating several expressions at once.

use super::tuning;
use crate::array::{Array, Context, Expr};
use crate::error::{Error, Result};
use crate::graph::{Step, lower_together};
use crate::launch::{Input, Operand};
use crate::layout::Shape;
use crate::registry::Autodiff;
use crate::tape;
use rustc_hash::FxHashMap;

impl Context {
    /// Computes expressions of one shape into new arrays. What they share is computed once. One kernel does it all if it has
    /// room: up to 16 results, within the device's bindings. Otherwise each of a few kernels takes a run of the steps.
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
        Ok(std::array::from_fn(|at| self.result_of(&expressions[at], results[at].clone())))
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

    /// `parts`, with those stored that share costly steps. A call takes its inputs one by one, and would compute such a
    /// step for each.
    pub(in crate::ops) fn with_shared_stored(
        &self,
        parts: impl IntoIterator<Item = impl Into<Expr>>,
    ) -> Result<Vec<Expr>> {
        let mut parts: Vec<Expr> = parts.into_iter().map(Into::into).collect();
        let mut by_shape = FxHashMap::<Shape, Vec<usize>>::default();
        for (at, part) in parts.iter().enumerate() {
            let node = part.node_on(self)?;
            // The call may yet compute a float of integers in f64.
            if node.stored.is_none() && part.as_number().is_none() && !node.can_widen {
                by_shape.entry(node.shape.clone()).or_default().push(at);
            }
        }
        let batches =
            by_shape.values().flat_map(|alike| alike.chunks(tuning::MAX_LOWERED_TOGETHER));
        for alike in batches.filter(|alike| alike.len() > 1) {
            let (input, roots) = self.lowered(alike.iter().map(|&at| &parts[at]))?;
            if input.program.shared_cost(&roots) > tuning::MAX_REPEATED_COST {
                let results = self.store_roots((input, roots), &[])?;
                for (&at, result) in alike.iter().zip(results) {
                    parts[at] = self.result_of(&parts[at], result).into();
                }
            }
        }
        Ok(parts)
    }

    /// The array that holds the elements of `expr`, and has its derivative.
    fn result_of(&self, expr: &Expr, stored: Operand) -> Array {
        Array::new(self, stored).traced(std::slice::from_ref(expr), || Step::Cast)
    }

    fn evaluate_all(&self, expressions: &[Expr], outputs: &[Operand]) -> Result<Vec<Operand>> {
        let Some(first) = expressions.first() else { return Ok(Vec::new()) };
        for expr in expressions {
            Error::check_shape("a later expression", first.shape()?, expr.shape()?)?;
        }
        self.store_roots(self.lowered(expressions.iter())?, outputs)
    }

    /// Stores each root in the output at its position, or in new arrays if there are no `outputs`.
    fn store_roots(
        &self,
        (input, roots): (Input, Vec<u32>),
        outputs: &[Operand],
    ) -> Result<Vec<Operand>> {
        let registry = self.registry();
        if let Some(noted) = tape::note_map(&registry, self.launcher(), (&input, &roots), outputs)?
        {
            return Ok(noted.into_vec());
        }
        self.encode_with(&registry, "eval_all", |encoder| {
            encoder.evaluate_all((input, roots), outputs)
        })
    }

    /// One program for `expressions`, which have one shape, with the node that gives each.
    fn lowered<'e>(
        &self,
        expressions: impl Iterator<Item = &'e Expr> + Clone,
    ) -> Result<(Input, Vec<u32>)> {
        let mode = expressions.clone().map(Expr::mode).fold(Autodiff::None, Autodiff::with);
        let nodes = expressions.map(|expr| expr.node_on(self)).collect::<Result<Vec<_>>>()?;
        lower_together(&nodes, self.raw_device()).map_err(|error| mode.blame("eval_all", error))
    }
}
