//! The methods of [`Encoder`] that run the reduction skeletons, with groups or without.

use crate::extend::{
    Accumulator, Call, Direction, Encoder, Indexing, Input, Operand, Options, Walk,
};
use crate::launch::{Epilogue, Gathering, Groups, Reduction, ReductionPlan};
use crate::ops::reduce::statistic::deviations;
use crate::registry::Inputs;
use crate::{DType, Error, Result};
use smallvec::smallvec;

impl Encoder<'_> {
    /// Reduces the call's inputs into its output, with a reduction skeleton. This takes any layout,
    /// dtype and size, honours the call's mask, and finds its own scratch.
    ///
    /// # Errors
    /// There is no room for that, or the kernel cannot be built.
    pub fn reduce(&mut self, call: &Call<'_>, accumulator: &Accumulator, walk: Walk) -> Result<()> {
        let epilogue = call.output().whole_epilogue();
        let joint = epilogue.and_then(|epilogue| epilogue.accumulator.as_ref());
        let ((mut inputs, accumulator), mut per_output) =
            (call.to_reduce(joint.unwrap_or(accumulator)), None);
        if accumulator.takes_mean {
            let mean = inputs.remove(1);
            // Subtracting the mean would round, so a ledger gets it only when it is settled.
            if accumulator.has_ledger() {
                let stored = mean.as_operand().filter(|_| !mean.is_computed()).cloned();
                per_output = Some(stored.map_or_else(|| self.dense_copy(mean), Ok)?);
            } else {
                inputs[0] = deviations(&inputs[0], &mean)?;
            }
        }
        let mut output = call.output().clone();
        if let Some(epilogue) = epilogue {
            if epilogue.maps_rows {
                return self.map_rows_with(call, accumulator, inputs, epilogue);
            }
            if joint.is_some() {
                let plain = Epilogue { accumulator: None, ..epilogue.clone() };
                output = plain.into_output(output.shape(), output.dtype)?;
            }
        }
        self.fit(&mut inputs, epilogue.map_or(1, |epilogue| epilogue.bindings()))?;
        let plain = reduction(&inputs, call.options(), &accumulator, &output);
        let walk = call.variant().apply(walk);
        self.reduce_fitted(Reduction { per_output: per_output.as_ref(), ..plain }, walk)
    }

    /// [`Self::reduce`] of any `inputs`, which have one shape, into any `output`. Of `options`, it
    /// takes the axes and `skip_nan`.
    ///
    /// # Errors
    /// The output does not have the reduced shape or cannot be written, or as for [`Self::reduce`].
    pub fn reduce_into(
        &mut self,
        inputs: &[Input],
        options: &Options,
        accumulator: &Accumulator,
        walk: Walk,
        output: &Operand,
    ) -> Result<()> {
        let mut inputs: Inputs = inputs.into();
        let rank = inputs.first().map_or(0, |input| input.shape().len());
        if let Some(axis) = options.axes.iter().find(|&axis| axis >= rank) {
            return Err(Error::AxisOutOfRange { axis: axis as isize, rank });
        }
        self.fit(&mut inputs, 1)?;
        self.reduce_fitted(reduction(&inputs, options, accumulator, output), walk)
    }

    /// Runs a reduction whose inputs one kernel can hold.
    fn reduce_fitted(&mut self, reduction: Reduction<'_>, walk: Walk) -> Result<()> {
        let (Reduction { inputs, accumulator, output, .. }, device) = (reduction, self.device());
        if output.whole_epilogue().is_some() {
            return self.reduce_into_epilogue(reduction, walk);
        }
        let reach = reach_of_results(accumulator, output, output.layout.strides().last());
        let overlaps = inputs.iter().flat_map(Input::operands).any(|read| read.may_overlap(output));
        if overlaps || reach > device.max_binding_range() / 2 {
            let dense = self.temporary(output.shape(), output.dtype)?;
            self.reduce_fitted(Reduction { output: &dense, ..reduction }, walk)?;
            return self.map_into(dense.into(), output);
        }
        self.skeleton(&[output], |launcher, commands| {
            ReductionPlan::new(reduction, walk, device)?.record(launcher, commands)
        })
    }

    /// [`Self::reduce_fitted`] for an output that leads to an epilogue.
    fn reduce_into_epilogue(&mut self, reduction: Reduction<'_>, walk: Walk) -> Result<()> {
        let (Reduction { inputs, axes, accumulator, output, .. }, device) =
            (reduction, self.device());
        let shape = inputs.first().map_or(&[][..], Input::shape);
        let has_axes = output.shape().len() == shape.len();
        Error::check_shape("the output", &axes.reduce(shape, has_axes), output.shape())?;
        let output = output.with_layout(if has_axes {
            output.layout.clone()
        } else {
            output.layout.with_axes(axes)
        });
        let in_kernel =
            |epilogue: Epilogue| epilogue.in_kernel(accumulator.results, accumulator.result);
        let epilogue = output.epilogue()?.map(in_kernel).transpose()?;
        let reduction = Reduction { output: &output, epilogue: epilogue.as_ref(), ..reduction };
        self.skeleton(&[&output], |launcher, commands| {
            ReductionPlan::new(reduction, walk, device)?.record(launcher, commands)
        })
    }

    /// Reduces each [group](Call::keys) of the call into its output, with the call's mask and weights.
    ///
    /// With a ledger, each element is added to the ledger of its group. Otherwise an invocation keeps a state for each group,
    /// and the elements are read once for every 256 groups; or if the walk has [teams](Walk::team), each member of a team of 128 keeps
    /// one group's, and they are read once for every 128. `sorted` avoids that: it has the keys, ordered so that equal ones are
    /// neighbours, and the position that each came from. Each member of a team takes the walk's [steps](Walk::steps) along a line.
    ///
    /// # Errors
    /// The call has no groups, or as for [`Self::reduce`].
    pub fn reduce_groups(
        &mut self,
        call: &Call<'_>,
        accumulator: &Accumulator,
        walk: Walk,
        sorted: Option<[&Operand; 2]>,
    ) -> Result<()> {
        let (options, output, device) = (call.options(), call.output(), self.device());
        let (Some(keys), Some(of_all), Some(axis)) =
            (call.keys(), options.groups(), options.axes.iter().next())
        else {
            return Err(Error::invalid(call.operation(), "the call has no groups"));
        };
        let (mut inputs, accumulator) = call.to_reduce(accumulator);
        let shape = call.input().shape();
        if shape[axis] == 0 {
            let of_none =
                self.temporary(output.slice(axis as isize, ..1)?.shape(), output.dtype)?;
            self.reduce_into(&inputs, options, &accumulator, walk, &of_none)?;
            return self.map_into(of_none.into(), output);
        }
        let (mut keys, mut positions) = (keys.clone(), None);
        if let Some([in_order, order]) = sorted {
            let order = Input::from(order.clone());
            for input in inputs.iter_mut().filter(|input| input.as_number().is_none()) {
                *input =
                    input.clone().take(order.clone(), (Indexing::Slices, axis), None, device)?;
            }
            if accumulator.positions {
                let column = (axis + 1..shape.len()).try_fold(order, |own, _| own.unsqueeze(-1))?;
                positions = Some(self.dense_copy(column.cast(DType::U64))?);
            }
            keys = in_order.clone().into();
        }
        inputs.push(keys.laid_along(axis, shape)?);
        self.fit(&mut inputs, 1 + usize::from(positions.is_some()))?;

        let accumulator = accumulator.keyed();
        let walk = walk.direction(Direction::Along).block(1).rounds(1);
        let (gathering, walk) = Gathering::of(walk, sorted.is_some(), &accumulator);
        self.with_results_together(call, &accumulator, |encoder, target| {
            let all = Groups {
                first: 0,
                count: of_all,
                of_all,
                stride: target.layout.strides()[axis],
                gathering,
                positions,
            };
            let at_once = all.at_once(&accumulator, shape[axis], target, device)?;
            encoder.skeleton(&[target], |launcher, commands| {
                let mut scratch = None;
                for first in (0..of_all).step_by(at_once) {
                    let groups =
                        Groups { first, count: at_once.min(of_all - first), ..all.clone() };
                    let output = target.slice(axis as isize, first as isize..first as isize + 1)?;
                    let reduction = reduction(&inputs, options, &accumulator, &output);
                    ReductionPlan::of_groups(reduction, Some(groups), walk, device)?.record_in(
                        &mut scratch,
                        launcher,
                        commands,
                    )?;
                }
                Ok(())
            })
        })
    }

    /// Has `reduce` write the output of a call with groups or ranges. If the results of one output lie too far apart there to share a binding,
    /// it gets a temporary.
    pub(super) fn with_results_together(
        &mut self,
        call: &Call<'_>,
        accumulator: &Accumulator,
        reduce: impl FnOnce(&mut Self, &Operand) -> Result<()>,
    ) -> Result<()> {
        let output = call.output();
        let reach = reach_of_results(
            accumulator,
            output,
            output.layout.strides().get(call.input().shape().len()),
        );
        if reach <= self.device().max_binding_range() / 4 {
            return reduce(self, output);
        }
        let dense = self.temporary(output.shape(), output.dtype)?;
        reduce(self, &dense)?;
        self.map_into(dense.into(), output)
    }

    /// Runs `reduce`, which writes all of the accumulator's results into one output. If `call` has
    /// several outputs, `reduce` writes a temporary, and each result is then copied to its own.
    pub(in crate::ops) fn share_out_results(
        &mut self,
        call: &Call<'_>,
        accumulator: &Accumulator,
        reduce: impl FnOnce(&mut Self, &Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let [first, _, ..] = call.outputs() else { return reduce(self, call) };
        // Without the reduced axes, there is room for one more.
        let shape = match call.keys().is_some() || call.ranges().is_some() {
            true => first.shape().to_vec(),
            false => call.options().axes.reduce(call.input().shape(), false),
        };
        let (planes, mut together) = (self.planes(&shape, accumulator)?, call.clone());
        together.outputs = smallvec![planes.clone()];
        reduce(self, &together)?;
        for (at, output) in call.outputs().iter().enumerate() {
            let mut plane = Input::from(planes.index(-1, at as isize)?.reshape(output.shape())?);
            if let Some(&dtype) = accumulator.result_dtypes.get(at) {
                let unsigned =
                    [DType::U8, DType::U16, DType::U32, DType::U64][dtype.size().ilog2() as usize];
                plane = plane.cast(unsigned).bitcast(dtype)?;
            }
            self.map_into(plane, output)?;
        }
        Ok(())
    }

    /// A temporary for outputs of `shape`. Several results lie along an extra last axis. Each is contiguous, unless
    /// an output's results would then lie too far apart to share a binding.
    pub(crate) fn planes(&mut self, shape: &[usize], accumulator: &Accumulator) -> Result<Operand> {
        let count = accumulator.results as usize;
        if count == 1 {
            return self.temporary(shape, accumulator.result);
        }
        let apart =
            shape.iter().product::<usize>().saturating_mul((count - 1) * accumulator.result.size());
        if apart as u64 > self.device().max_binding_range() / 2 {
            return self.temporary([shape, &[count]].concat(), accumulator.result);
        }
        let planes = self.temporary([&[count], shape].concat(), accumulator.result)?;
        planes.permute((1..=shape.len() as isize).chain([0]).collect::<Vec<_>>())
    }
}

impl Call<'_> {
    /// All inputs but the keys and the ranges, with `accumulator` made to take the mask.
    pub(super) fn to_reduce(&self, accumulator: &Accumulator) -> (Inputs, Accumulator) {
        let inputs = self.inputs().iter().chain(self.weights()).chain(self.mask()).cloned();
        let own = accumulator.clone();
        (inputs.collect(), if self.mask().is_some() { own.masked() } else { own })
    }
}

/// The bytes from the first to the last result of one output, which lie `stride` elements apart; or 0 if they
/// are neighbours. In a caller's view they may be too far apart to share a binding.
fn reach_of_results(accumulator: &Accumulator, output: &Operand, stride: Option<&isize>) -> u64 {
    let stride = stride.map(|stride| stride.unsigned_abs()).filter(|&stride| stride > 1);
    ((accumulator.results as usize - 1) * stride.unwrap_or(0) * output.dtype.size()) as u64
}

pub(super) fn reduction<'a>(
    inputs: &'a [Input],
    options: &Options,
    accumulator: &'a Accumulator,
    output: &'a Operand,
) -> Reduction<'a> {
    let Options { axes, skip_nan, .. } = *options;
    Reduction { inputs, axes, skip_nan, accumulator, output, per_output: None, epilogue: None }
}

/// A view of each of the accumulator's results in `planes`, which comes from [`Encoder::planes`].
pub(in crate::ops) fn each_result(planes: &Operand, of: &Accumulator) -> Result<Vec<Operand>> {
    match of.results as isize {
        1 => Ok(vec![planes.clone()]),
        count => (0..count).map(|at| planes.index(-1, at)).collect(),
    }
}
