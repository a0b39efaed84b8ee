//! `top_k` for a small k, which an invocation holds in registers. Each dispatch leaves k candidates of every share of a line, until
//! one invocation can take them all.

use super::keys::Keys;
use super::top_k::{K, SMALLEST};
use super::tuning::{MAX_HELD, MAX_HELD_RUN, NARROW_HELD, WIDE_HELD};
use crate::DType::{I64, U32};
use crate::Result;
use crate::extend::{Algorithm, Call, Encoder, Launch, Operand, Score, Shader, Suitability};
use crate::link::built_in;
use crate::ops::common::{
    axis, binding_room, in_lines, is_cpu, line_length, moving, resized, room_along,
};

static BEST: Shader = built_in!("order/best");

/// The cost of reading an element, and of moving it past one that is held.
const READING_COST: u32 = 30;
const PASSING_COST: u32 = 6;

pub(super) fn algorithm() -> impl Algorithm {
    moving("held").digest(BEST.digest()).suitability(suitability).record(record)
}

fn suitability(call: &Call<'_>) -> Suitability {
    let (x, len, axis) = (call.input(), line_length(call), axis(call.options()));
    let fits = |operand: &Operand, shape: &[usize]| {
        room_along(call.device(), operand, shape, axis) >= shape[axis]
    };
    // A launch may first store a part of an expression, row-major and in any dtype.
    let stored_part_fits =
        || Operand::pending(x.shape(), I64).is_ok_and(|part| fits(&part, x.shape()));
    let has_room = len <= binding_room(call.device(), U32)
        && x.operands().iter().all(|operand| fits(operand, x.shape()))
        && call.outputs().iter().all(|output| fits(output, output.shape()))
        && (!x.is_computed() || stored_part_fits());
    let tuned = if is_cpu(call) { &NARROW_HELD } else { &WIDE_HELD };
    let pays =
        len <= tuned.longest_of_many || x.shape().iter().product::<usize>() <= tuned.most_elements;
    call.validate()
        .require(K.of(call.options()) <= MAX_HELD, "k is more than an invocation holds")
        .require(has_room, "a line is longer than a binding")
        .require(x.loop_passes() == 0, "the elements are too costly to compute")
        .score(if pays { Score::Excellent } else { Score::NotGood })
}

fn record(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, options, axis) = (call.input(), call.options(), axis(call.options()));
    let (k, dtype, tuned) =
        (K.of(options), x.dtype(), if is_cpu(call) { &NARROW_HELD } else { &WIDE_HELD });
    let (keys, held) = (
        Keys::of_best(dtype, SMALLEST.of(options), options.skip_nan),
        k.next_power_of_two() as u32,
    );
    let kernel =
        keys.kernel(&BEST)?.constant("HELD", held)?.costing(READING_COST + PASSING_COST * held);
    let lines = x.shape().iter().product::<usize>() / line_length(call);
    let mut candidates = None::<Operand>;
    loop {
        let count = candidates.as_ref().map_or(line_length(call), |some| some.shape()[axis]);
        let longest = (lines * count / tuned.invocations).clamp(tuned.shortest_run, MAX_HELD_RUN);
        let shares = count.div_ceil(longest);
        let run = count.div_ceil(shares);
        // A GPU's neighbouring invocations read neighbouring elements.
        let [start, step] = if is_cpu(call) { [run, 1] } else { [1, shares] };
        let kernel = kernel.clone().constant("HAS_CANDIDATES", candidates.is_some())?;
        let launch = Launch::along(options.axes).read(x.clone(), dtype);
        let launch = match candidates {
            Some(candidates) => launch.read(candidates, U32),
            None => launch.carry(0),
        };
        let own = [k, start, step, run].map(|word| word as u32);
        let launch = launch.params(&keys.params(&own)).invocations_per_line(shares as u32);
        if shares == 1 {
            let kernel =
                kernel.constant("GIVES_RESULTS", true)?.constant("SKIPS_NAN", options.skip_nan)?;
            return encoder.launch(
                &kernel,
                launch.write(&call.outputs()[1], I64).write(call.output(), dtype),
            );
        }
        let left = in_lines(encoder, &resized(x.shape(), axis, shares * k), options.axes, U32)?;
        encoder.launch(&kernel, launch.write(&left, U32).carry(0))?;
        candidates = Some(left);
    }
}
