//! Derivative rules, and what they are told.

use super::graph::{Graph, operation, reshaped};
use super::rules::{elementwise, reduce};
use crate::array::{Array, Expr, Origin, Reduce, Step, Tree};
use crate::error::{Error, Result};
use crate::launch::Operand;
use crate::registry::{Autodiff, Kind, Options, Registry};
use std::sync::Arc;

type Product = Arc<dyn Fn(&Site, &Expr) -> Result<Expr> + Send + Sync>;

/// How an operation is differentiated. A rule is ordinary array code, so it fuses, and it can be
/// differentiated in turn.
///
/// ```
/// use vkarray::autodiff::{Rule, add_rule, grad};
///
/// // Let gradients pass straight through rounding.
/// let gpu = vkarray::Context::new()?;
/// gpu.configure(|registry| add_rule(registry, "round", Rule::pointwise(|_, seed| Ok(seed.clone()))))?;
/// let x = gpu.array(&[1.4f32], [])?;
/// assert_eq!(grad(&x, |x| Ok(x.round() * 3))?.item::<f32>()?, 3.0);
/// # Ok::<(), vkarray::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Rule {
    forward: Option<Product>,
    backward: Option<Product>,
}

/// One argument of one use of an operation.
#[derive(Clone, Debug)]
pub struct Site {
    arguments: Vec<Expr>,
    result: Expr,
    position: usize,
    plane: usize,
    options: Options,
    kind: Shape,
    rounded: bool,
}

/// How the result's shape follows from the arguments'.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Elementwise,
    Reduction,
    Whole,
}

impl Rule {
    /// For an element function or a reduction, in both modes. `product` gives its seed times the
    /// derivative of a result by an element of the argument, element by element. The broadcasting, the
    /// sums and `skip_nan` are seen to.
    pub fn pointwise(
        product: impl Fn(&Site, &Expr) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        let product: Product = Arc::new(product);
        Self { forward: Some(product.clone()), backward: Some(product) }
    }

    /// No mode yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the forward mode alone. For a whole operation, `product` takes the argument's tangent to
    /// its share of the result's.
    pub fn forward(
        self,
        product: impl Fn(&Site, &Expr) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        Self { forward: Some(Arc::new(product)), ..self }
    }

    /// Sets the backward mode alone. For a whole operation, `product` takes the result's cotangent to
    /// the argument's.
    pub fn backward(
        self,
        product: impl Fn(&Site, &Expr) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        Self { backward: Some(Arc::new(product)), ..self }
    }
}

/// Gives a registered operation its rule, in place of any that it had.
///
/// # Errors
/// [`Error::UnknownOperation`].
pub fn add_rule(registry: &mut Registry, operation: &str, rule: Rule) -> Result<()> {
    registry.attach(operation, Arc::new(rule))
}

impl Site {
    /// The arguments, with half floats and numbers in the dtype of the arithmetic. A reduction has its
    /// elements, and then any given mean, with the reduced axes kept.
    pub fn arguments(&self) -> &[Expr] {
        &self.arguments
    }

    /// Which of them the derivative is by.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The result. That of a reduction has the reduced axes kept.
    pub fn result(&self) -> &Expr {
        &self.result
    }

    /// Which result this is, of a reduction that has several along an extra last axis.
    pub fn plane(&self) -> usize {
        self.plane
    }

    /// The call's options.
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

    pub(super) fn plain_reduce(&self) -> Reduce {
        Reduce::over(self.options.axes.iter().map(|axis| axis as isize).collect::<Vec<_>>())
            .keepdims()
    }

    /// Whether the result was stored in a narrower dtype than it was computed in.
    pub(super) fn is_rounded(&self) -> bool {
        self.rounded
    }

    pub(super) fn kind(&self) -> Shape {
        self.kind
    }
}

impl Graph {
    /// The sites of a function or a call for one argument: one for each plane of its result.
    pub(super) fn sites(&self, node: &Arc<Tree>, position: usize) -> Result<Vec<Site>> {
        let real = node.dtype.arithmetic();
        let widened = |expr: Expr| {
            if expr.dtype().is_ok_and(|own| own != real) { expr.cast(real) } else { expr }
        };
        let (options, kind) = match node.origin.as_deref() {
            Some(Origin::Call(name, options))
                if self.context.registry().operation(name)?.kind() == Kind::Reduction =>
            {
                (Options::clone(options), Shape::Reduction)
            }
            Some(Origin::Call(_, options)) => (Options::clone(options), Shape::Whole),
            _ => (Options::default(), Shape::Elementwise),
        };
        let argument = |(at, tree): (usize, &Arc<Tree>)| {
            let (expr, dtype) = (
                Expr(Ok(tree.clone())),
                match node.step {
                    Step::Apply(function, compute) => function.argument_dtype(at, compute),
                    _ if kind == Shape::Reduction => real.promote(tree.dtype).unwrap_or(real),
                    _ => tree.dtype.arithmetic(),
                },
            );
            match (&tree.step, &node.step) {
                (_, Step::Apply(function, _)) if at >= function.element_arity() => expr,
                (&Step::Number(number), _) if kind != Shape::Whole => {
                    Expr::operand(&self.context, Operand::number(number, dtype))
                }
                _ if tree.dtype == dtype => expr,
                _ => expr.cast(dtype),
            }
        };
        let arguments: Vec<_> = node.arguments.iter().enumerate().map(argument).collect();
        let result = Expr(Ok(node.clone()));
        let results = match kind {
            Shape::Reduction => {
                planes(&result.stored()?, node, &options)?.into_iter().map(Expr::from).collect()
            }
            _ => vec![result],
        };
        let site = |(plane, result)| Site {
            arguments: arguments.clone(),
            result: widened(result),
            position,
            plane,
            options: options.clone(),
            kind,
            rounded: real != node.dtype,
        };
        Ok(results.into_iter().enumerate().map(site).collect())
    }

    /// The rule's product at `site`, or `None` where the operation is piecewise constant.
    pub(super) fn apply_rule(&self, node: &Tree, site: &Site, seed: &Expr) -> Result<Option<Expr>> {
        let (name, registry) = (operation(node), self.context.registry());
        let function = if let Step::Apply(function, _) = node.step { Some(function) } else { None };
        // A function that is not registered may share its name with one that is.
        let registered = function.is_none_or(|f| {
            registry.operation(name).is_ok_and(|op| op.kind() == Kind::Function(f))
        });
        let forward = self.mode == Autodiff::Forward;
        let no_rule = || {
            Error::not_differentiable(
                name,
                format!("it has no {} rule", if forward { "forward" } else { "backward" }),
            )
        };
        let product = match registry.attachment::<Rule>(name) {
            _ if !registered => return Err(no_rule()),
            Some(rule) => Some(if forward { &rule.forward } else { &rule.backward }
                .as_ref()
                .ok_or_else(no_rule)?(site, seed)?),
            None if elementwise::is_piecewise_constant(name, site.position) => None,
            None if function.is_some() => {
                Some(elementwise::product(name, site, seed).ok_or_else(no_rule)?)
            }
            None => Some(reduce::product(name, site, seed)?.ok_or_else(no_rule)?),
        };
        let skips = site.kind == Shape::Reduction && site.options.skip_nan;
        Ok(product.map(|product| match site.kind {
            _ if skips => site.arguments[0].is_nan().select(0, product),
            // A skipped element comes back with a seed of zero, to the steps that made it NaN.
            Shape::Elementwise if self.skips_nan && !forward => {
                seed.equal(0).and(product.is_nan()).select(0, product)
            }
            _ => product,
        }))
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

impl std::fmt::Debug for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rule")
            .field("forward", &self.forward.is_some())
            .field("backward", &self.backward.is_some())
            .finish()
    }
}
