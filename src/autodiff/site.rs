//! What a derivative rule is told.

use super::graph::{Graph, reshaped};
use crate::array::{Array, Called, Expr, Origin, Reduce, Step, Tree};
use crate::dtype::Scalar;
use crate::error::Result;
use crate::launch::Operand;
use crate::registry::Options;
use std::sync::Arc;

/// One argument and one result of one use of an operation.
#[derive(Clone, Debug)]
pub struct Site {
    arguments: Vec<Expr>,
    numbers: Vec<Option<Scalar>>,
    result: Expr,
    results: Vec<Expr>,
    result_position: usize,
    position: usize,
    plane: usize,
    options: Options,
    form: Form,
    rounded: bool,
}

/// How the result's shape follows from the arguments'.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Elementwise,
    Reduction,
    General,
}

impl Site {
    /// The arguments, with half floats and numbers in the dtype of the arithmetic. A reduction has its
    /// inputs in their common shape, and any given mean with the reduced axes kept.
    pub fn arguments(&self) -> &[Expr] {
        &self.arguments
    }

    /// Which of them the derivative is by.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The value of the argument at `position`, if the caller gave a host number there.
    pub fn number(&self, position: usize) -> Option<Scalar> {
        self.numbers.get(position).copied().flatten()
    }

    /// All results of the call, in the shapes that the caller got them in.
    pub fn results(&self) -> &[Expr] {
        &self.results
    }

    /// Which of them the derivative is of.
    pub fn result_position(&self) -> usize {
        self.result_position
    }

    /// That result. For a reduction, it has the reduced axes kept.
    pub fn result(&self) -> &Expr {
        &self.result
    }

    /// Which value this is, of a reduction whose result has several along an extra last axis.
    pub fn plane(&self) -> usize {
        self.plane
    }

    /// The call's options and parameters.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The same axes, level and `skip_nan`, with the reduced axes kept: for a rule's own reductions.
    pub fn reduce(&self) -> Reduce {
        let reduce = self.plain_reduce().accuracy(self.options.accuracy);
        if self.options.skip_nan { reduce.skip_nan() } else { reduce }
    }

    /// The number of elements that went into each result of a reduction.
    ///
    /// # Errors
    /// There is no room to count those that are not NaN.
    pub fn count(&self) -> Result<Expr> {
        let (x, dtype) = (&self.arguments[0], self.result.dtype()?);
        if self.options.skip_nan {
            return Ok((!x.is_nan()).count_nonzero(self.plain_reduce())?.cast(dtype));
        }
        Ok(Expr::operand(
            self.result.context()?,
            Operand::number(self.options.axes.count(x.shape()?) as u64, dtype),
        ))
    }

    /// The first of the call's axes.
    pub(crate) fn axis(&self) -> usize {
        self.options.axes.iter().next().unwrap_or(0)
    }

    pub(crate) fn plain_reduce(&self) -> Reduce {
        Reduce::over(self.options.axes.iter().map(|axis| axis as isize).collect::<Vec<_>>())
            .keepdims()
    }

    /// Whether the result was stored in a narrower dtype than it was computed in.
    pub(crate) fn is_rounded(&self) -> bool {
        self.rounded
    }

    pub(super) fn form(&self) -> Form {
        self.form
    }
}

impl Graph {
    /// The sites of a function or a call for one argument: one for each plane of its result.
    pub(super) fn sites(&self, node: &Arc<Tree>, position: usize) -> Result<Vec<Site>> {
        let real = node.dtype.arithmetic();
        let widened = |expr: Expr| {
            if expr.dtype().is_ok_and(|own| own != real) { expr.cast(real) } else { expr }
        };
        let (call, result_position) = match node.origin.as_deref() {
            Some(Origin::Call(call, position)) => (Some(call), *position),
            _ => (None, 0),
        };
        let form = match call {
            None => Form::Elementwise,
            Some(call) if self.context.registry().signature(&call.operation)?.reduces() => {
                Form::Reduction
            }
            Some(_) => Form::General,
        };
        let options = call.map_or_else(Options::default, |call| call.options.clone());
        let argument = |(at, tree): (usize, &Arc<Tree>)| {
            let (expr, dtype) = (
                Expr(Ok(tree.clone())),
                match node.step {
                    Step::Apply(function, compute) => function.argument_dtype(at, compute),
                    _ if form == Form::Reduction => real.promote(tree.dtype).unwrap_or(real),
                    _ => tree.dtype.arithmetic(),
                },
            );
            match (&tree.step, &node.step) {
                (_, Step::Apply(function, _)) if at >= function.element_arity() => expr,
                (&Step::Number(number), _) if form != Form::General => {
                    Expr::operand(&self.context, Operand::number(number, dtype))
                }
                _ if tree.dtype == dtype => expr,
                _ => expr.cast(dtype),
            }
        };
        let arguments: Vec<_> = node.arguments.iter().enumerate().map(argument).collect();
        let sources: Vec<_> = node.arguments.iter().map(|tree| Expr(Ok(tree.clone()))).collect();
        let result = Expr(Ok(node.clone()));
        let results =
            call.map_or_else(|| vec![result.clone()], |call| Called::results(call, &sources));
        let planes = match form {
            Form::Reduction => {
                planes(&result.stored()?, node, &options)?.into_iter().map(Expr::from).collect()
            }
            _ => vec![result],
        };
        let site = |(plane, result)| Site {
            arguments: arguments.clone(),
            numbers: sources.iter().map(Expr::as_number).collect(),
            result: widened(result),
            results: results.clone(),
            result_position,
            position,
            plane,
            options: options.clone(),
            form,
            rounded: real != node.dtype,
        };
        Ok(planes.into_iter().enumerate().map(site).collect())
    }
}

/// A reduction's result, or its cotangent, as arrays with the reduced axes kept: one for each plane.
pub(super) fn planes(array: &Array, node: &Tree, options: &Options) -> Result<Vec<Array>> {
    let input = &node.arguments[0].shape;
    let kept = options.axes.reduce(input, true);
    if array.rank() == options.axes.reduce(input, options.keepdims).len() {
        return Ok(vec![reshaped(array, &kept)?]);
    }
    (0..array.shape()[array.rank() - 1] as isize)
        .map(|plane| reshaped(&array.index(-1, plane)?, &kept))
        .collect()
}
