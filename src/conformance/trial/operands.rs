//! Makes up the operands and the options of one case.

use super::Trial;
use crate::array::{Expr, Reduce};
use crate::conformance::case::{Form, Leaf, Settings};
use crate::conformance::data::{Data, Valid, within};
use crate::conformance::indices::{self, Strays};
use crate::conformance::placing::Placed;
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::launch::Bound;
use crate::layout::Axes;
use crate::ops::order::in_order;
use crate::ops::reduce::Weighting;
use crate::registry::{Signature, TestInput};
use fastrand::Rng;

impl Trial<'_> {
    /// The options of the call, with any given mean, weights, mask, keys and ranges for its `elements`.
    pub(super) fn reduce(
        &mut self,
        settings: &Settings,
        elements: Option<&Expr>,
        signature: &Signature,
    ) -> Result<Reduce> {
        let Settings { keepdims, skip_nan, dtype, ddof, .. } = *settings;
        let over = settings.axes.as_deref().map_or_else(Reduce::all, Reduce::over);
        let mut reduce = Reduce { keepdims, skip_nan, dtype, ..over.ddof(ddof) };
        let Some(shape) = elements.map(Expr::shape).transpose()? else { return Ok(reduce) };
        let axes = Axes::from(settings.axes.as_deref().unwrap_or_default()).resolve(shape.len())?;
        if settings.given_mean && settings.axes.is_some() {
            let (gpu, rng, shape) = (self.gpu, &mut self.rng, axes.reduce(shape, false));
            let mean = if self.case.operands[0].form == Form::Virtual {
                gpu.splat(rng.f32(), shape, DType::F32)?
            } else {
                let element = |rng: &mut Rng, _, _| rng.f32().into();
                Placed::new(gpu, rng, &shape, DType::F32, Form::Strided, element)?.view
            };
            reduce = reduce.mean(&mean);
        }

        let selected = &signature.selector_shape(shape, axes);
        let leaf = |rng: &mut Rng, dtype| {
            let form = [Form::Dense, Form::Shifted, Form::Strided, Form::Broadcast][rng.usize(..4)];
            Leaf { dtype, form, data: Data::Uniform, computed: rng.bool() }
        };
        if let Some(dtype) = settings.selection.weights {
            let leaf = leaf(&mut self.rng, dtype);
            let weights = self.operand(leaf, selected, Some(&(0.0..=4.0)))?;
            // If the case has the `weighting` parameter, that overrides this.
            reduce = reduce.weights(weights).weighting(Weighting::Frequency);
        }
        if settings.selection.mask {
            let leaf = leaf(&mut self.rng, DType::Bool);
            reduce = reduce.mask(self.operand(leaf, selected, None)?);
        }
        if let Some(groups) = settings.selection.groups {
            let extent = axes.iter().next().map_or(0, |axis| shape[axis]);
            let dtype = [DType::I32, DType::U32, DType::I64][self.rng.usize(..3)];
            let (leaf, shape) = (leaf(&mut self.rng, dtype), [extent]);
            // Only a reference that knows of selections can leave out elements whose keys are out of range.
            let keys = if signature.notes.knows_selection {
                self.indices(leaf, &shape, Bound::Keys(groups))?
            } else {
                self.operand(leaf, &shape, Some(&(0.0..=groups as f64 - 1.0)))?
            };
            reduce = reduce.by(keys, groups);
            if self.rng.u8(..4) == 0 {
                reduce = reduce.drop_out_of_range();
            }
        }
        if let Some((count, axis)) = settings.selection.ranges.zip(axes.iter().next()) {
            let are_whole = !signature.notes.knows_selection;
            reduce = crate::conformance::ranges::within(
                self.gpu,
                &mut self.rng,
                reduce,
                (shape, axis),
                count,
                are_whole,
            )?;
        }
        Ok(reduce)
    }

    /// The first input: the case's steps, on these operands.
    pub(super) fn expression(&mut self, leaves: &[Leaf], shape: &[usize]) -> Result<Expr> {
        let operand = |&leaf| self.operand(leaf, shape, None);
        let mut values = leaves.iter().map(operand).collect::<Result<Vec<_>>>()?;
        let mut current = values[0].clone();
        for (function, others) in &self.case.steps {
            let arguments = [current].into_iter().chain(others.map(|at| values[at].clone()));
            current = Expr::apply(function, arguments.take(function.arity()));
            values.push(current.clone());
        }
        Ok(current)
    }

    /// If the case says so, passes `elements` through a `take` that keeps them all, or that has an index out of range.
    pub(super) fn perhaps_taken(&mut self, elements: Expr) -> Result<Expr> {
        // This has a generator of its own, so that the rest of the case does not depend on it.
        let (mut rng, shape) = (Rng::with_seed(self.case.seed.rotate_left(16)), elements.shape()?);
        if shape.is_empty() || shape.contains(&0) || !self.case.is_taken {
            return Ok(elements);
        }
        let axis = rng.usize(..shape.len());
        let bound = Bound::Indices(shape[axis]);
        // A mask, keys or ranges might leave the stray out.
        let selection = self.case.settings.as_ref().map(|settings| settings.selection);
        let selects = selection.is_some_and(|own| own.mask || own.entries().is_some());
        let stray = (rng.bool() && !selects).then(|| rng.usize(..shape[axis]));
        let index = |rng: &mut Rng, at, count| match at {
            _ if at >= count || Some(at) == stray => indices::outside(bound, DType::I32, rng),
            _ => Scalar::Integer(at as i128 - if rng.bool() { count as i128 } else { 0 }),
        };
        let placed =
            Placed::new(self.gpu, &mut rng, &[shape[axis]], DType::I32, Form::Dense, index)?;
        self.fault_of_take = stray.map(|_| bound.error("take"));
        Ok(elements.take(axis as isize, placed.view))
    }

    /// Makes indices or keys, of which some may be outside `bound`. The memory around them is always outside it, so
    /// that a kernel which reads too far reports a false error.
    pub(super) fn indices(&mut self, leaf: Leaf, shape: &[usize], bound: Bound) -> Result<Expr> {
        let strays = Strays::draw(&mut self.rng);
        self.filled(leaf, shape, |rng, index, count| {
            let is_stray = match leaf.form {
                Form::Virtual => strays != Strays::None,
                _ => index >= count || strays.has(index, count, rng),
            };
            if is_stray {
                return indices::outside(bound, leaf.dtype, rng);
            }
            let value = leaf.data.element(rng, leaf.dtype, index, count);
            indices::inside(bound, value, leaf.dtype, rng)
        })
    }

    pub(super) fn operand(
        &mut self,
        leaf: Leaf,
        shape: &[usize],
        valid: Option<&Valid>,
    ) -> Result<Expr> {
        self.filled(leaf, shape, |rng, index, count| {
            let value = leaf.data.element(rng, leaf.dtype, index, count);
            valid.map_or(value, |valid| within(valid, value, leaf.dtype, rng))
        })
    }

    /// An operand in the leaf's form, whose memory `element(rng, index, count)` fills.
    fn filled(
        &mut self,
        Leaf { dtype, form, computed, .. }: Leaf,
        shape: &[usize],
        element: impl Fn(&mut Rng, usize, usize) -> Scalar,
    ) -> Result<Expr> {
        let (gpu, rng) = (self.gpu, &mut self.rng);
        let stored_shape = match form {
            Form::Number => return Ok(element(rng, 1, 1).into()),
            Form::Virtual => return Ok(gpu.splat(element(rng, 1, 1), shape, dtype)?.into()),
            Form::Single => Vec::new(),
            Form::Broadcast => {
                shape.iter().map(|&extent| if rng.bool() { extent } else { 1 }).collect()
            }
            _ => shape.to_vec(),
        };
        let placed = Placed::new(gpu, rng, &stored_shape, dtype, form, element)?;
        let view = match form {
            Form::Broadcast => placed.view.broadcast_to(shape)?,
            _ => placed.view.clone(),
        };
        self.inputs.push(placed);
        Ok(if computed { view.cast(dtype) } else { view.into() })
    }

    pub(super) fn sorted(
        &mut self,
        leaf: Leaf,
        wanted @ TestInput { shape, dtype, .. }: &TestInput,
    ) -> Result<Expr> {
        let len = shape.iter().product();
        // Edges far from crowded elements would put them all in one bin.
        let data = match self.case.operands[0].data {
            near @ Data::Near(_) => near,
            _ => leaf.data,
        };
        let mut elements: Vec<_> =
            (0..len).map(|at| data.element(&mut self.rng, *dtype, at, len)).collect();
        elements.sort_by(|&a, &b| in_order(a, b));
        self.holding(leaf, wanted, &elements)
    }

    /// The `wanted` input with these `elements`, in one of the forms that keep their order.
    pub(super) fn holding(
        &mut self,
        leaf: Leaf,
        TestInput { shape, dtype, .. }: &TestInput,
        elements: &[Scalar],
    ) -> Result<Expr> {
        let element = |_: &mut Rng, at: usize, _| elements.get(at).copied().unwrap_or(0.into());
        let form = if leaf.form == Form::Dense { Form::Dense } else { Form::Shifted };
        self.filled(Leaf { dtype: *dtype, form, ..leaf }, shape, element)
    }
}
