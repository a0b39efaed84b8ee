//! The algorithms that `histogram` and `bincount` share.

use super::tuning::{MAX_PIECE, NARROW_BINS, NARROW_STRETCH, SHARED_BINS, WIDE_STRETCH};
use crate::DType::{self, U32, U64};
use crate::extend::functions::{ADD, LESS, MUL, SELECT};
use crate::extend::{
    AlgorithmBuilder, AxisSet, Call, Encoder, Estimate, Input, Kernel, KernelShape, Launch,
    Operand, Options, Reason, Score, Shader, Suitability,
};
use crate::kinds::WEIGHTS;
use crate::link::built_in;
use crate::ops::common::{
    along_axis, beside_lines, binding_room, columns, each_index, flattened, is_cpu, moving, number,
    of, position, ranges, sum_by_groups,
};
use crate::ops::reduce::{Statistic, sum_of};
use crate::{Error, Registry, Result, Scalar, Slice};

static NARROW: Shader = built_in!("counting/narrow");
static WIDE: Shader = built_in!("counting/wide");

/// The cost of counting one key.
const COST: u32 = 40;

/// Gives the key of each element of a call, and stores any results but the first.
pub(super) type Keys = fn(&Call<'_>, &mut Encoder<'_>) -> Result<Input>;

/// Who holds a set of counters: each invocation, each workgroup, or all of them together in device memory.
#[derive(Clone, Copy, PartialEq)]
enum Counters {
    Invocation,
    Workgroup,
    Device,
}

/// On a CPU, an invocation has counters of its own for up to `cached_bins`.
pub(super) fn register(
    registry: &mut Registry,
    operation: &str,
    keys: Keys,
    cached_bins: usize,
) -> Result<()> {
    let in_counters = |call: &Call<'_>| match KernelShape::of(call) {
        KernelShape::Wide => Counters::Workgroup,
        KernelShape::Narrow => Counters::Invocation,
    };
    let mut add = |builder: AlgorithmBuilder, counters: fn(&Call<'_>) -> Counters| {
        let counting = builder
            .digest(NARROW.digest() ^ WIDE.digest())
            .suitability(move |call| counters(call).suitability(call, cached_bins))
            .record(move |call, encoder| counters(call).count(call, keys(call, encoder)?, encoder));
        registry.add_algorithm(operation, counting)
    };
    add(moving("atomics"), |_| Counters::Device)?;
    add(moving("counters").named_variants(KernelShape::both()), in_counters)?;
    let summing = moving("group-sums").suitability(|call| {
        call.named(WEIGHTS).map(|_| Score::Good).ok_or(Reason::new("there are no weights"))
    });
    let summing = summing.record(move |call, encoder| sum_weights(call, keys, encoder));
    registry.add_algorithm(operation, summing)
}
/// The dtype of the counts of lines of `len` elements, or of the sums of their weights.
pub(super) fn total_dtype(inputs: &[Input], options: &Options, len: usize) -> Result<DType> {
    let Some(weights) = options.position(WEIGHTS).map(|at| &inputs[at]) else {
        return options.index_dtype(len);
    };
    if weights.clone().broadcast_to(inputs[0].shape()).is_err() {
        let (expected, actual) = (inputs[0].shape().to_vec(), weights.shape().to_vec());
        return Err(Error::ShapeMismatch { what: "the weights", expected, actual });
    }
    Ok(Statistic::Sum.result_dtype(weights.dtype()))
}

fn bins(call: &Call<'_>) -> usize {
    call.output().shape().last().copied().unwrap_or(0)
}

/// The axes that are counted along. They are all the axes if the result has only that of the bins.
fn axes(call: &Call<'_>) -> AxisSet {
    let all = AxisSet::all(call.input().shape().len());
    if call.output().shape().len() == 1 { all } else { call.options().axes }
}

impl Counters {
    fn suitability(self, call: &Call<'_>, cached_bins: usize) -> Suitability {
        // Each line clears its counters, and adds them up.
        let is_long = axes(call).count(call.input().shape()) >= 8 * bins(call);
        let pays_if = |is_at_home| if is_long && is_at_home { Score::Good } else { Score::NotGood };
        let is_cached = is_cpu(call) && bins(call) <= cached_bins;
        let (most, score) = match self {
            Self::Invocation => (NARROW_BINS, pays_if(is_cached)),
            Self::Workgroup => (SHARED_BINS, pays_if(!is_cached)),
            Self::Device => (usize::MAX, Score::Okay),
        };
        call.validate()
            .require(call.named(WEIGHTS).is_none(), "there are weights")
            .require(bins(call) <= most, "there are too many bins")
            .can_launch(self.kernel())
            .score(score)
    }
    fn kernel(self) -> Result<Kernel> {
        match self {
            Self::Invocation => Kernel::linked(&NARROW),
            _ => Kernel::linked(&WIDE)?.constant("IS_SHARED", self == Self::Workgroup),
        }
    }

    fn count(self, call: &Call<'_>, mut keys: Input, encoder: &mut Encoder<'_>) -> Result<()> {
        let (bins, device, mut axes) = (bins(call), call.device(), axes(call));
        let (lines, len) = (call.output().layout().len() / bins, axes.count(keys.shape()));
        if len == 0 || lines == 0 {
            return encoder.map_into(number(0, U32), call.output());
        }
        if axes.iter().next().is_none() {
            let rank = call.input().shape().len();
            (keys, axes) = (keys.unsqueeze(-1)?, along_axis(rank, rank + 1)?.axes);
        }
        // Each counter is a low and a high word.
        let words = encoder.zeros([lines, 2 * bins], U32)?;
        let stretch = if self == Self::Invocation { NARROW_STRETCH } else { WIDE_STRETCH };
        let longest = len.min(MAX_PIECE).min(binding_room(device, call.input().dtype()));
        let groups = longest.div_ceil(stretch).min(device.max_groups() as usize);
        for own in ranges(bins, binding_room(device, U64)) {
            let launch = Launch::along(axes)
                .read_quads(keys.clone(), U64)
                .atomic(&beside_lines(&columns(&words, &own, 2)?, keys.shape(), axes)?)
                .workgroups_per_line(groups as u32)
                .pieces(MAX_PIECE);
            encoder.launch(&self.kernel()?.costing(COST), launch.params(&[own.start as u32]))?;
        }
        let word = |at| words.slice(1, Slice::from(at..).step(2))?.reshape(call.output().shape());
        let high = Input::combined(&MUL, [word(1)?.into(), number(1u64 << 32, U64)])?;
        encoder.map_into(Input::combined(&ADD, [word(0)?.into(), high])?, call.output())
    }
}

/// Sums the weights by their keys, as one vector in which each bin of each line is a group.
fn sum_weights(call: &Call<'_>, keys: Keys, encoder: &mut Encoder<'_>) -> Result<()> {
    let (shape, output) = (call.input().shape(), call.output());
    let (mut keys, groups) = (keys(call, encoder)?.cast(U64), output.layout().len());
    if groups > bins(call) {
        let bins = number(bins(call) as u64, U64);
        let lines = Input::from(Operand::counting(axes(call).reduce(shape, true))?);
        let group = of(&ADD, [&of(&MUL, [&lines, &bins])?, &keys])?;
        keys = of(&SELECT, [&of(&LESS, [&keys, &bins])?, &group, &number(u64::MAX, U64)])?;
    }
    let weights = flattened(encoder, call.inputs()[1].clone().broadcast_to(shape)?)?;
    let inputs = [weights, flattened(encoder, keys)?];
    let mut options = along_axis(0, 1)?;
    (options.accuracy, options.dtype) = (call.options().accuracy, Some(output.dtype()));
    let sums = sum_by_groups(encoder, inputs, groups, options)?;
    encoder.map_into(sums.reshape(output.shape())?.into(), output)
}

/// The reference for a call's counts or sums, from the `key` of each element.
pub(super) fn expect(
    call: &Call<'_>,
    inputs: &[Vec<Estimate>],
    key: impl Fn(Scalar) -> i128,
) -> Vec<Estimate> {
    let (shape, bins, mut totals) = (call.input().shape(), bins(call), Vec::new());
    let weights: Option<Vec<_>> = call.named(WEIGHTS).map(|weights| {
        let at = |index: Vec<usize>| inputs[1][position(&index, weights.shape())].value();
        each_index(shape).map(at).collect()
    });
    for line in axes(call).lines(shape) {
        let mut members = vec![Vec::new(); bins];
        for at in line {
            let bin = usize::try_from(key(inputs[0][at].value())).unwrap_or(usize::MAX);
            if let Some(bin) = members.get_mut(bin) {
                bin.push(weights.as_ref().map_or(1.into(), |weights| weights[at]));
            }
        }
        let dtype = call.named(WEIGHTS).map_or(U64, Input::dtype);
        totals.extend(members.iter().map(|weights| sum_of(weights, dtype, call)));
    }
    totals
}
