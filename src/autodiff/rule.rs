//! Derivative rules.

use super::Site;
use super::graph::{Graph, operation};
use super::site::Form;
use crate::array::{Expr, Origin, Step, Tree};
use crate::error::{Error, Result};
use crate::registry::{Autodiff, Registry};
use std::sync::Arc;

type Product = Arc<dyn Fn(&Site, &Expr) -> Result<Expr> + Send + Sync>;
pub(super) type Products = Arc<dyn Fn(&Site, &Expr) -> Result<Option<Vec<Expr>>> + Send + Sync>;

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
    together: Option<Products>,
    /// The positions of the arguments by which the derivative is zero.
    constant_in: Vec<usize>,
}

impl Rule {
    /// For an element function or a reduction, in both modes. `product` gives its seed times the
    /// derivative of a result by an element of the argument, element by element. The broadcasting, the
    /// sums, `skip_nan`, masks and groups are seen to.
    pub fn pointwise(
        product: impl Fn(&Site, &Expr) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        let product: Product = Arc::new(product);
        Self { forward: Some(product.clone()), backward: Some(product), ..Self::default() }
    }

    /// No mode yet.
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

    /// For a general operation whose arguments' cotangents are cheaper together. `products` is asked first, if more than
    /// one is wanted. It gives one for each argument, or `None` to leave them to [`Self::backward`].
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
}

/// Gives a registered operation its rule, in place of any that it had.
///
/// # Errors
/// [`Error::UnknownOperation`].
pub fn add_rule(registry: &mut Registry, operation: &str, rule: Rule) -> Result<()> {
    registry.entry_mut(operation)?.attachment = Some(Arc::new(rule));
    Ok(())
}

impl Graph {
    /// What gives the cotangents of all the arguments of `node` at once, if it is a call whose rule has that.
    pub(super) fn joint_rule(&self, node: &Tree) -> Option<Products> {
        let Some(Origin::Call(call, _)) = node.origin.as_deref() else { return None };
        let registry = self.context.registry();
        registry
            .entry(&call.operation)
            .ok()?
            .attachment
            .as_ref()?
            .downcast_ref::<Rule>()?
            .together
            .clone()
    }

    /// The rule's product at `site`, or `None` where the operation is piecewise constant.
    pub(super) fn apply_rule(&self, node: &Tree, site: &Site, seed: &Expr) -> Result<Option<Expr>> {
        let (name, registry) = (operation(node), self.context.registry());
        // A function that is not registered may share its name with one that is.
        let entry = match node.step {
            Step::Apply(function, _) => registry.entry_of(function),
            _ => Some(registry.entry(name)?),
        };
        let rule = entry.and_then(|entry| entry.attachment.as_ref()?.downcast_ref::<Rule>());
        if rule.is_some_and(|rule| rule.constant_in.contains(&site.position())) {
            return Ok(None);
        }
        let forward = self.mode == Autodiff::Forward;
        let product =
            rule.and_then(|rule| if forward { &rule.forward } else { &rule.backward }.as_ref());
        let product = product.ok_or_else(|| {
            let mode = if forward { "forward" } else { "backward" };
            Error::not_differentiable(name, format!("it has no {mode} rule"))
        })?(site, seed)?;
        if site.form() != Form::Reduction {
            return Ok(Some(product));
        }
        let product = site
            .is_selected()
            .into_iter()
            .fold(product, |product, is_selected| is_selected.select(product, 0));
        Ok(Some(if site.options().skip_nan {
            site.arguments()[0].is_nan().select(0, product)
        } else {
            product
        }))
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
