//! What a derivative rule is told.

use super::graph::{Graph, arithmetic, reshaped};
use super::ranges::Ranges;
use super::reach::Edge;
use crate::array::{Array, Expr, Reduce, Request};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::graph::{Node, Step};
use crate::kinds::{END, KEYS, MASK, START, WEIGHTING, WEIGHTS};
use crate::launch::Operand;
use crate::layout::Axes;
use crate::registry::{Autodiff, Options};
use std::sync::Arc;

/// What a [`Rule`](super::Rule) is told: one argument and one result of one use of an operation.
#[derive(Clone, Debug)]
pub struct Site {
    arguments: Vec<Expr>,
    /// The arguments in the dtypes that the caller gave them in.
    given: Vec<Expr>,
    result: Expr,
    results: Vec<Expr>,
    result_position: usize,
    position: usize,
    plane: usize,
    options: Options,
    pub(super) form: Form,
    rounded: bool,
    weights: Option<Expr>,
    mask: Option<Expr>,
    keys: Option<Expr>,
    pub(super) ranges: Option<Ranges>,
    /// The [marks](super::reach) of the seed, which broadcast to it, unless the rule can ignore them.
    pub(crate) marks: Option<Expr>,
}

/// How the result's shape follows from the arguments'.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Elementwise,
    Reduction,
    General,
}

impl Site {
    /// The arguments, with half floats and numbers in the dtype of the arithmetic. A reduction has its
    /// inputs in their common shape, and any given mean with the reduced axes kept. With ranges, they and the result have
    /// one more axis, on which the ranges lie, before the reduced one.
    pub fn arguments(&self) -> &[Expr] {
        &self.arguments
    }

    /// The optional input of this name among the arguments, if the call has it.
    pub fn named(&self, input: &str) -> Option<&Expr> {
        self.arguments.get(self.options.position(input)?)
    }

    /// Whether the derivative is by the optional input of this name.
    pub fn is_by(&self, input: &str) -> bool {
        self.options.position(input) == Some(self.position)
    }

    /// The position of the argument that the derivative is by.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The call's weights, which are not among the arguments.
    pub fn weights(&self) -> Option<&Expr> {
        self.weights.as_ref()
    }

    /// Whether the derivative is by the weights.
    pub fn is_by_weights(&self) -> bool {
        self.position == self.arguments.len()
    }

    /// The value of the argument at `position`, if the caller gave a host number there.
    pub fn number(&self, position: usize) -> Option<Scalar> {
        self.given.get(position)?.as_number()
    }

    /// All results of the call, in the shapes that the caller got them in.
    pub fn results(&self) -> &[Expr] {
        &self.results
    }

    /// The position of the result that the derivative is of.
    pub fn result_position(&self) -> usize {
        self.result_position
    }

    /// The result that the derivative is of. For a reduction, it has the reduced axes kept; with groups, each
    /// element has its own group's.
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

    /// The call's axes, level, `skip_nan`, mask, groups and weights, for a rule's own reductions. Their results are
    /// shaped as [`Self::result`] is.
    pub fn reduce(&self) -> Reduce {
        let reduce = self.plain_reduce().accuracy(self.options.accuracy);
        // A checked call has lost this parameter only if its weights are counts.
        let kind =
            self.options.parameters.get(WEIGHTING).cloned().unwrap_or_else(|| "frequency".into());
        let reduce = self.weights.iter().fold(reduce, Reduce::weights).offering(WEIGHTING, kind);
        if self.options.skip_nan { reduce.skip_nan() } else { reduce }
    }

    /// The number of elements that went into each result of a reduction, or the sum of their weights.
    ///
    /// # Errors
    /// There is no room to count them.
    pub fn count(&self) -> Result<Expr> {
        let (x, dtype) = (&self.arguments[0], self.result.dtype()?);
        let constant =
            |value: u64| Ok(Expr::operand(self.result.context()?, Operand::number(value, dtype)));
        if !self.options.skip_nan && self.options.selector_count() == 0 {
            return constant(self.options.axes.count(x.shape()?) as u64);
        }
        let counts =
            if self.options.skip_nan { !x.is_nan() } else { constant(1)?.stretched(x.shape()?) };
        let Some(weights) = &self.weights else {
            return Ok(counts.count_nonzero(self.plain_reduce())?.cast(dtype));
        };
        let reduce = self.plain_reduce().accuracy(self.options.accuracy);
        Ok(counts.select(weights, 0).sum(reduce)?.into())
    }

    /// Whether each element is in the mask and in a group, if there is either.
    pub(crate) fn is_selected(&self) -> Option<Expr> {
        let in_group = self.keys.as_ref().zip(self.options.groups()).map(|(keys, groups)| {
            let rank = self.arguments[0].shape().map_or(0, <[_]>::len);
            let mut shape = keys.shape().unwrap_or_default().to_vec();
            shape.extend((self.axis() + 1..rank).map(|_| 1));
            let in_group = keys.cast(DType::U64).less(groups as u64).eval();
            in_group.and_then(|own| reshaped(&own, &shape)).map_or_else(Expr::failed, Expr::from)
        });
        self.mask.iter().cloned().chain(in_group).reduce(|mask, in_group| mask.and(in_group))
    }

    /// `value`, which has an element for each of the seed's, with zeros where that one takes no part in the derivative.
    pub(crate) fn marked(&self, value: Expr) -> Expr {
        self.marks.as_ref().map(|marks| marks.select(&value, 0)).unwrap_or(value)
    }

    /// The argument at `position` as the caller gave it, if it has integers that converting would round.
    pub(crate) fn wide_integers(&self, position: usize) -> Option<&Expr> {
        let is_wide = |dtype: DType| !dtype.is_float() && dtype.size() >= 4;
        let given = self.given.get(position)?;
        (given.as_number().is_none() && given.dtype().is_ok_and(is_wide)).then_some(given)
    }

    /// Gives each element the value of its group or of its range, if there are either.
    pub(crate) fn spread(&self, of_groups: Expr) -> Expr {
        if let Some(ranges) = &self.ranges {
            return ranges.of_results(of_groups);
        }
        let Some(keys) = &self.keys else { return of_groups };
        of_groups.take_or(self.axis() as isize, keys.cast(DType::I64), 0)
    }

    /// The argument at `position`, in the dtype that the caller gave it in.
    pub(crate) fn given(&self, position: usize) -> &Expr {
        &self.given[position]
    }

    pub(crate) fn axes(&self) -> Vec<isize> {
        self.options.axes.listed()
    }

    /// Starts a call of `operation` that has this call's parameters.
    pub(crate) fn request<'a>(&'a self, operation: &'a str) -> Result<Request<'a>> {
        let mut request = self.result.context()?.request(operation);
        for (name, value) in self.options.parameters.iter() {
            request = request.parameter(name, value.clone());
        }
        Ok(request)
    }

    /// The first of the call's axes.
    pub(crate) fn axis(&self) -> usize {
        self.options.axes.first()
    }

    /// A reduction with the call's axes, mask, groups and ranges, but without its level, `skip_nan` and weights.
    pub(crate) fn plain_reduce(&self) -> Reduce {
        let mut reduce = self.mask.iter().fold(Reduce::over(self.axes()).keepdims(), Reduce::mask);
        if let Some((keys, groups)) = self.keys.as_ref().zip(self.options.groups()) {
            reduce = reduce.by(keys, groups);
            reduce.spreads_groups = true;
        }
        self.ranges.iter().fold(reduce, |reduce, ranges| ranges.within(reduce))
    }

    /// `values`, which broadcast to an argument, as the rule sees them.
    pub(super) fn lifted(&self, values: Expr) -> Expr {
        self.ranges.as_ref().map(|ranges| ranges.of_elements(&values)).unwrap_or(values)
    }

    /// This site with `ranges`, and so with one more axis.
    fn within(mut self, ranges: Ranges) -> Result<Self> {
        let rank = ranges.shape().len() + 1;
        self.options.axes = Axes::from(self.axis() as isize + 1).resolve(rank)?;
        let (axis, own) = (self.axis() as isize - 1, self.arguments.len());
        let [first, others @ ..] = &mut self.arguments[..] else { return Ok(self) };
        // The first argument has the new axis even where broadcasting would supply it, as rules read its shape.
        for elements in [first, &mut self.given[0]] {
            *elements = elements.unsqueeze(axis);
        }
        for values in others
            .iter_mut()
            .chain(&mut self.given[1..own])
            .chain(&mut self.weights)
            .chain(&mut self.mask)
        {
            *values = ranges.of_elements(values);
        }
        self.ranges = Some(ranges);
        Ok(self)
    }

    /// Whether the result was stored in a narrower dtype than it was computed in.
    pub(crate) fn is_rounded(&self) -> bool {
        self.rounded
    }
}

impl Graph {
    pub(super) fn form(&self, node: &Node) -> Result<Form> {
        if !node.has_rule() || matches!(node.step, Step::Apply(..)) {
            return Ok(Form::Elementwise);
        }
        let reduces = self.context.registry().signature(node.operation())?.notes.reduces;
        Ok(if reduces { Form::Reduction } else { Form::General })
    }

    /// The sites of a function or a call for one argument: one for each plane of its result.
    pub(super) fn sites(&self, edge: Edge<'_>) -> Result<Vec<Site>> {
        let (node, real) = (edge.node, edge.node.dtype.arithmetic());
        let (form, mut options) =
            (self.form(node)?, node.options().unwrap_or_default().into_owned());
        if !matches!(node.step, Step::Call(..)) {
            // A view or an expression states no level, so the sums of its gradient take the context's.
            options.accuracy = self.context.accuracy();
        }
        let expr = |node: &Arc<Node>| Expr::new(&self.context, node.clone());
        let argument = |(at, own): (usize, &Arc<Node>)| {
            let dtype = match node.step {
                Step::Apply(function, _) if at >= function.element_arity() => own.dtype,
                Step::Apply(function, compute) => function.argument_dtype(at, compute),
                _ if form == Form::Reduction => real.promote(own.dtype).unwrap_or(real),
                _ => own.dtype.arithmetic(),
            };
            match own.step {
                Step::Number(number) if form != Form::General => {
                    Expr::operand(&self.context, Operand::number(number, dtype))
                }
                _ if own.dtype == dtype => expr(own),
                _ => expr(own).cast(dtype),
            }
        };
        let own = node.arguments.len() - options.selector_count();
        let arguments: Vec<_> = node.arguments[..own].iter().enumerate().map(argument).collect();
        let weights = options.selector(WEIGHTS).map(|at| argument((at, &node.arguments[at])));
        let selector = |name| options.selector(name).map(|at| expr(&node.arguments[at]));
        let results = match &node.step {
            // Each result gets a history, so that an outer differentiation can follow it.
            Step::Call(call, _) => {
                let traced = |(at, result): (usize, &Arc<Node>)| {
                    let step = Step::Call(call.clone(), at);
                    expr(&Node::clone(result).made_by(step, node.arguments.clone()).into())
                };
                call.results.iter().enumerate().map(traced).collect()
            }
            _ => vec![expr(node)],
        };
        let planes = match form {
            Form::Reduction => {
                planes(&expr(node).stored()?, node, &options)?.into_iter().map(Expr::from).collect()
            }
            _ => vec![expr(node)],
        };
        let site = |(plane, result)| Site {
            arguments: arguments.clone(),
            given: node.arguments.iter().map(expr).collect(),
            result: arithmetic(result, node),
            results: results.clone(),
            result_position: edge.result_position(),
            position: edge.at,
            plane,
            options: options.clone(),
            form,
            rounded: real != node.dtype,
            weights: weights.clone(),
            mask: selector(MASK),
            keys: selector(KEYS),
            ranges: None,
            marks: None,
        };
        let mut ranges = None;
        if let (Some(start), Some(end), Some(max_total)) =
            (selector(START), selector(END), options.max_total())
        {
            let line = (&node.arguments[0].shape[..], options.axes.first());
            let own = Ranges::new([start, end], line, &node.shape, max_total)?;
            ranges = Some(if self.mode == Autodiff::Forward { own } else { own.sorted()? });
        }
        let complete = |site: Site| {
            let site = ranges.clone().into_iter().try_fold(site, Site::within)?;
            Ok(Site { result: site.spread(site.result.clone()), ..site })
        };
        planes.into_iter().enumerate().map(site).map(complete).collect()
    }
}

/// A reduction's result, or its cotangent, as arrays with the reduced axes kept: one for each plane.
pub(crate) fn planes(array: &Array, node: &Node, options: &Options) -> Result<Vec<Array>> {
    let input = &node.arguments[0].shape;
    let has_entries = options.groups().or(options.max_total()).is_some();
    let kept = if has_entries {
        array.shape()[..input.len()].to_vec()
    } else {
        options.axes.reduce(input, true)
    };
    if array.rank() == options.axes.reduce(input, options.keepdims).len() {
        return Ok(vec![reshaped(array, &kept)?]);
    }
    (0..array.shape()[array.rank() - 1] as isize)
        .map(|plane| reshaped(&array.index(-1, plane)?, &kept))
        .collect()
}
