//! Grouped reductions, for algorithms to put on the encoder.

use super::plain::reduction;
use crate::dispatch::Encoder;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{
    Accumulator, Direction, Groups, Indexing, Input, Operand, ReductionPlan, Walk,
};
use crate::registry::Call;

impl Encoder<'_> {
    /// Reduces each [group](Call::keys) of the call into its output, with the call's mask and weights.
    ///
    /// With a ledger, each element goes to that of its group. Otherwise an invocation keeps a state for each group,
    /// and the elements are read once for every 256 groups; or `sorted` has the keys in an order in which equal ones
    /// are neighbours, and then the position that each came from. A team of the walk takes its [steps](Walk::steps)
    /// along a line; without a ledger, it is one invocation.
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
        let (shape, (mut inputs, accumulator)) =
            (call.input().shape(), call.to_reduce(accumulator));
        let plane = output.layout.strides()[shape.len()..]
            .first()
            .map_or(0, |stride| stride.unsigned_abs());
        let is_spread = ((accumulator.result_count() as usize - 1) * plane * output.dtype.size())
            as u64
            > device.max_binding_range() / 4;
        if shape[axis] == 0 {
            let of_none =
                self.temporary(output.slice(axis as isize, ..1)?.shape(), output.dtype)?;
            self.reduce_into(&inputs, options, &accumulator, walk, &of_none)?;
            return self.map_into(of_none.into(), output);
        }
        let target = if is_spread && plane > 1 {
            self.temporary(output.shape(), output.dtype)?
        } else {
            output.clone()
        };

        let (mut keys, mut positions) = (keys.clone(), None);
        if let Some([in_order, order]) = sorted {
            for input in inputs.iter_mut().filter(|input| input.as_number().is_none()) {
                *input = input.clone().take(
                    order.clone().into(),
                    (Indexing::Slices, axis),
                    None,
                    device,
                )?;
            }
            if accumulator.reads_positions() {
                let column = (axis + 1..shape.len())
                    .try_fold(order.clone(), |column, _| column.unsqueeze(-1))?;
                positions = Some(self.dense_copy(Input::from(column).cast(DType::U64))?);
            }
            keys = in_order.clone().into();
        }
        inputs.push(keys.laid_along(axis, shape)?);
        self.fit(&mut inputs, 1 + usize::from(positions.is_some()))?;

        let (accumulator, stride) = (accumulator.keyed(), target.layout.strides()[axis]);
        let walk = walk.direction(Direction::Along).block(1).rounds(1);
        let walk = if accumulator.has_ledger() { walk } else { walk.team(1) };
        let all = Groups {
            first: 0,
            count: of_all,
            of_all,
            stride,
            are_sorted: sorted.is_some(),
            positions,
        };
        let at_once = all.at_once(&accumulator, shape[axis], &target, device)?;
        self.skeleton(&[&target], |launcher, commands| {
            for first in (0..of_all).step_by(at_once) {
                let groups = Groups { first, count: at_once.min(of_all - first), ..all.clone() };
                let output = target.slice(axis as isize, first as isize..first as isize + 1)?;
                let reduction = reduction(&inputs, options, &accumulator, &output);
                ReductionPlan::of_groups(reduction, Some(groups), walk, device)?
                    .record(launcher, commands)?;
            }
            Ok(())
        })?;
        if target.is_same_view(output) { Ok(()) } else { self.map_into(target.into(), output) }
    }
}
