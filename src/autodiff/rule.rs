//! Derivative rules.

use super::Site;
use super::graph::Graph;
use super::pass::Cargo;
use super::reach::{Edge, Link};
use super::site::Form;
use crate::array::Expr;
use crate::error::{Error, Result};
use crate::graph::{Node, Step};
use crate::kinds::{KEYS, MASK, START};
use crate::registry::{Autodiff, Registry};
use rustc_hash::FxHashMap;
use std::sync::Arc;

type Product = Arc<dyn Fn(&Site, &Expr) -> Result<Expr> + Send + Sync>;
type Products = Arc<dyn Fn(&Site, &Expr) -> Result<Option<Vec<Expr>>> + Send + Sync>;
pub(crate) type Test = fn(&Edge<'_>) -> bool;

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
    pub(super) together: Option<Products>,
    /// The positions of the arguments by which the derivative is zero.
    constant_in: Vec<usize>,
    /// The one optional input by which the derivative is not zero, if there is only one.
    varies_only_with: Option<&'static str>,
    /// Whether the rule's own products carry [marks](super::reach).
    is_selecting: bool,
    /// The rule that carries marks, if this one does not. Without it, a pointwise rule passes them on as they
    /// are, and a general one loses them.
    marking: Option<Arc<Self>>,
    drops: Option<Test>,
    is_finite: Option<Test>,
}

impl Rule {
    /// A rule for an element function or a reduction, in both modes. `product` gives its seed times the
    /// derivative of a result by an element of the argument, element by element. The library takes care of
    /// broadcasting, the sums, `skip_nan`, masks, groups and ranges.
    pub fn pointwise(
        product: impl Fn(&Site, &Expr) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        let product: Product = Arc::new(product);
        Self { forward: Some(product.clone()), backward: Some(product), ..Self::default() }
    }

    /// A rule with neither mode. Add them with [`Self::forward`] and [`Self::backward`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the forward mode alone. For a general operation, `product` takes the argument's tangent to
    /// its share of the result's.
    pub fn forward(
        self,
        product: impl Fn(&Site, &Expr) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        Self { forward: Some(Arc::new(product)), ..self }
    }

    /// Sets the backward mode alone. For a general operation, `product` takes the result's cotangent to
    /// the argument's.
    pub fn backward(
        self,
        product: impl Fn(&Site, &Expr) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        Self { backward: Some(Arc::new(product)), ..self }
    }

    /// Sets a backward rule for all arguments at once, for a general operation whose cotangents are cheaper
    /// together. `products` is asked first, if more than one is wanted. It gives one for each argument, or
    /// `None` to leave them to [`Self::backward`].
    pub fn backward_together(
        self,
        products: impl Fn(&Site, &Expr) -> Result<Option<Vec<Expr>>> + Send + Sync + 'static,
    ) -> Self {
        Self { together: Some(Arc::new(products)), ..self }
    }

    /// Makes the derivative by the argument at `position` zero in both modes, with no product to
    /// compute: the results are piecewise constant in it.
    pub fn constant_in(mut self, position: usize) -> Self {
        self.constant_in.push(position);
        self
    }

    /// Says that the operation only picks, moves or adds up elements: its slopes are finite and never negative,
    /// and one of 0 means that the element is left out. Such an element then has a gradient of 0, whatever
    /// slopes come before it.
    ///
    /// ```
    /// use vkarray::autodiff::{Rule, add_rule, grad};
    ///
    /// // Let gradients pass straight through `sign`, but only from -1 to 1.
    /// let gpu = vkarray::Context::new()?;
    /// let rule = Rule::pointwise(|site, seed| Ok(site.arguments()[0].abs().greater(1).select(0, seed)));
    /// gpu.configure(|registry| add_rule(registry, "sign", rule.clone().selecting()))?;
    /// let x = gpu.array(&[0.0f32, 4.0], [2])?;
    /// assert_eq!(grad(&x, |x| (x.sqrt() - 2).sign().sum(..))?.to_vec::<f32>()?, [0.0, 0.25]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn selecting(self) -> Self {
        Self { is_selecting: true, ..self }.dropping_if(|_| true).finite_if(|_| true)
    }

    /// Makes the derivative zero by every argument but the optional input of this name.
    pub(crate) fn varying_only_with(self, input: &'static str) -> Self {
        Self { varies_only_with: Some(input), ..self }
    }

    /// Carries marks by the products of `marking`, in which nothing may cancel.
    pub(crate) fn marking(self, marking: Self) -> Self {
        Self { marking: Some(Arc::new(marking)), ..self }
    }

    /// Sets [`Link::drops`]. The test can ignore `skip_nan`, masks, keys and ranges, which always count as dropping.
    pub(crate) fn dropping_if(self, test: Test) -> Self {
        Self { drops: Some(test), ..self }
    }

    /// Sets [`Link::is_finite`].
    pub(crate) fn finite_if(self, test: Test) -> Self {
        Self { is_finite: Some(test), ..self }
    }

    /// What the rule does to a derivative at `edge`, or `None` where the operation is piecewise constant.
    pub(crate) fn link(&self, edge: &Edge<'_>, is_pointwise: bool) -> Option<Link> {
        let holds = |test: Option<Test>| test.is_some_and(|test| test(edge));
        let leaves_out = edge.has_options(|options| {
            options.skip_nan
                || [MASK, KEYS, START].into_iter().any(|name| options.selector(name).is_some())
        });
        let is_other = |name| edge.has_options(|options| options.position(name) != Some(edge.at));
        let is_constant =
            self.constant_in.contains(&edge.at) || self.varies_only_with.is_some_and(is_other);
        (!is_constant).then(|| Link {
            drops: leaves_out || holds(self.drops),
            is_finite: holds(self.is_finite),
            carries_marks: is_pointwise || self.is_selecting || self.marking.is_some(),
        })
    }
}

/// Gives a registered operation its rule, in place of any that it had.
///
/// # Errors
/// [`Error::UnknownOperation`].
pub fn add_rule(registry: &mut Registry, operation: &str, rule: Rule) -> Result<()> {
    registry.entry_mut(operation)?.rule = Some(Arc::new(rule));
    Ok(())
}

/// The rules of the built-in operations, by their plain names. One given to [`add_rule`] takes precedence.
#[derive(Default)]
pub(crate) struct Rules(pub(crate) FxHashMap<&'static str, Arc<Rule>>);

impl Rules {
    pub(crate) fn add(&mut self, operation: &'static str, rule: Rule) {
        self.0.insert(operation, Arc::new(rule));
    }
}

impl Graph {
    /// The rule of a function or a call. If it has none, this is a rule with neither mode.
    pub(super) fn rule(&self, node: &Node) -> Result<Arc<Rule>> {
        let registry = self.context.registry();
        // A function that is not registered may share its name with one that is.
        let entry = match node.step {
            Step::Apply(function, _) => registry.entry_of(function),
            _ => Some(registry.entry(node.operation())?),
        };
        let rule = entry.and_then(|entry| match &entry.rule {
            Some(added) => added.clone().downcast().ok(),
            None => crate::ops::rules().0.get(entry.built_in_name()?).cloned(),
        });
        Ok(rule.unwrap_or_default())
    }

    /// The rule's product at `site`. A pointwise one is zero wherever the seed is not marked.
    pub(super) fn apply_rule(&self, site: &Site, seed: &Expr, cargo: Cargo<'_>) -> Result<Expr> {
        let (node, is_marks) = (cargo.edge.node, cargo.is_marks);
        let rule = self.rule(node)?;
        let rule = if is_marks && !rule.is_selecting { rule.marking.as_ref() } else { Some(&rule) };
        let mut product = seed.clone();
        if let Some(rule) = rule {
            let (multiply, missing) = match self.mode {
                Autodiff::Forward => (&rule.forward, "it has no forward rule"),
                _ => (&rule.backward, "it has no backward rule"),
            };
            let lack = || Error::not_differentiable(node.operation(), missing);
            product = multiply.as_ref().ok_or_else(lack)?(site, seed)?;
        }
        if site.form != Form::General && !product.is(seed) {
            product = site.marked(product);
        }
        if site.form == Form::Reduction {
            if let Some(is_selected) = site.is_selected() {
                product = is_selected.select(product, 0);
            }
            if site.options().skip_nan {
                product = site.arguments()[0].is_nan().select(0, product);
            }
        }
        // Marks that were halved at each tie would vanish in the end.
        if is_marks && !product.is(seed) {
            product = product.not_equal(0).cast(seed.dtype()?);
        }
        Ok(product)
    }
}

impl std::fmt::Debug for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rule")
            .field("forward", &self.forward.is_some())
            .field("backward", &self.backward.is_some())
            .finish()
    }
}
