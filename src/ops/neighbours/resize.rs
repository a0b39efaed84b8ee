//! `resize`.

use super::filter::refused;
use super::footprint::Footprint;
use super::means::{Means, floats, in_passes};
use super::resizing::{self, Change, Resizing, by_tables};
use super::tuning::MAX_TAPS_IN_ONE_PASS;
use super::{Interpolation, check_extent, settle_axes, tried_axes, with_axes};
use crate::extend::{
    AlgorithmBuilder, Call, Class, Encoder, Estimate, Input, Options, Param, Parameter, Score,
    Signature, TestCall, Validator,
};
use crate::launch::Gatherer;
use crate::ops::common::{at_any_level, each_index, float_dtype, moving, position};
use crate::ops::definition::{Definition, Results};
use crate::ops::products::cheap_to_read;
use crate::{DType, Error, Padding, Registry, Result};

/// The error of resizing one axis, in machine epsilons of a result's mean magnitude.
const AXIS_ERROR: f64 = 48.0;

pub(super) static SHAPE: Param<Vec<usize>> =
    Param::new(|| Parameter::integer("shape").list().within(0.0..=f64::INFINITY).trying([3]));
pub(super) static METHOD: Param<Interpolation> =
    Param::new(|| Parameter::word("method", Interpolation::WORDS).default("linear"));

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).over_first_axes(|order| {
        settle_axes(order, (SHAPE.of(&order.options).len(), "new extents"))
    });
    let class = |call: &Call<'_>| {
        let sizes =
            [call.output().shape(), call.input().shape()].map(|shape| shape.iter().product());
        Some(Class::of(call)?.sized(sizes[0], sizes[1], changes(call).len()))
    };
    let definition = Definition::new(
        "resize",
        signature.parameter(&SHAPE).parameter(&METHOD),
        results,
        references,
    );
    registry.add_operation(Definition { test_call, class, ..definition })?;
    let gather = moving("gather").guarantees(at_any_level().takes_epilogue()).suitability(|call| {
        call.validate()
            .require(!blends(call.options()), "it takes only `nearest`")
            .score(Score::Good)
    });
    registry.add_algorithm("resize", gather.record(nearest))?;

    let digest = resizing::SHADERS[0].digest() ^ resizing::SHADERS[1].digest();
    let named = |name| {
        AlgorithmBuilder::new(name)
            .digest(digest)
            .may_rehearse()
            .guarantees(at_any_level().takes_epilogue())
    };
    registry.add_algorithm(
        "resize",
        named("separable")
            .suitability(|call| blending(call).score(Score::Okay))
            .record(axis_by_axis),
    )?;
    let direct = named("direct").suitability(|call| {
        blending(call).verdict()?;
        let changes = changes(call);
        Resizing::new(&floats(call), &changes, call.output(), call)?;
        let taps: usize = changes.iter().map(|(_, own)| own.taps()).product();
        Ok(if taps <= MAX_TAPS_IN_ONE_PASS { Score::Good } else { Score::NotGood })
    });
    registry.add_algorithm(
        "resize",
        direct.record(|call, encoder| {
            let changes = changes(call);
            let source = cheap_to_read(&floats(call), reads_of_each(&changes), encoder)?;
            Resizing::new(&source, &changes, call.output(), call).map_err(refused)?.record(encoder)
        }),
    )
}

pub(super) fn blends(options: &Options) -> bool {
    METHOD.of(options) != Interpolation::Nearest
}

fn blending<'a>(call: &'a Call<'_>) -> Validator<'a> {
    call.validate().require(blends(call.options()), "it does not take `nearest`")
}

/// The axes whose extents change from those of `shape`, unless either is 0.
pub(super) fn changes_of(shape: &[usize], options: &Options) -> Vec<Change> {
    let changing = with_axes(SHAPE.of(options), options)
        .into_iter()
        .filter(|&(axis, new)| new != shape[axis] && new.min(shape[axis]) > 0);
    changing
        .map(|(axis, new)| (axis, Footprint::new(shape[axis], new, METHOD.of(options))))
        .collect()
}

fn changes(call: &Call<'_>) -> Vec<Change> {
    changes_of(call.input().shape(), call.options())
}

/// About how often a kernel that makes these `changes` reads each source.
fn reads_of_each(changes: &[Change]) -> usize {
    changes.iter().map(|(_, own)| (own.taps() * own.results).div_ceil(own.sources)).product()
}

fn results(inputs: &[Input], options: &Options) -> Results {
    let (x, mut shape) = (&inputs[0], inputs[0].shape().to_vec());
    for (axis, new) in with_axes(SHAPE.of(options), options)
        .into_iter()
        .filter(|&(axis, new)| new != x.shape()[axis])
    {
        check_extent(new.max(shape[axis]))?;
        if shape[axis] == 0 {
            return Err(Error::invalid(
                "resize",
                format!("axis {axis} is empty, so it has nothing to fill {new} elements with"),
            ));
        }
        shape[axis] = new;
    }
    Ok(vec![(shape, if blends(options) { float_dtype(x.dtype()) } else { x.dtype() })])
}

/// Stores the source of each result along each axis, as dividing is slow, and gathers by those.
fn nearest(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (shape, changes) = (call.output().shape(), changes(call));
    let (mut gatherer, mut indices) =
        (Gatherer::new(Input::empty(), shape, call.device()), Vec::new());
    for &(axis, footprint) in &changes {
        let sources =
            Input::from(encoder.dense_copy(footprint.nearest()?)?).laid_along(axis, shape)?;
        indices.push([gatherer.result.append(&sources, 0), gatherer.number(0, DType::I32)]);
    }
    let axes = Vec::from_iter(changes.iter().map(|&(axis, _)| axis));
    let bordered = gatherer.bordered(call.input(), (&axes, Padding::Edge), Ok)?;
    let element = gatherer.neighbour(&bordered, &indices)?;
    encoder.map_into(gatherer.finish(element), call.output())
}

/// A pass for each axis. The axis that shrinks most comes first, which keeps the temporaries small.
fn axis_by_axis(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (mut changes, mut shape) = (changes(call), call.input().shape().to_vec());
    changes.sort_by(|(_, a), (_, b)| {
        (a.results as u64 * b.sources as u64).cmp(&(b.results as u64 * a.sources as u64))
    });
    let passes = Vec::from_iter(changes.into_iter().map(|change @ (axis, footprint)| {
        shape[axis] = footprint.results;
        (shape.clone(), change)
    }));
    in_passes(call, &passes, encoder, |source, &change, result, encoder| {
        let source = cheap_to_read(&source, reads_of_each(&[change]), encoder)?;
        match Resizing::new(&source, &[change], &result, call) {
            Ok(resizing) => resizing.record(encoder),
            Err(_) => by_tables(source, change, &result, encoder),
        }
    })
}

fn test_call(call: &mut TestCall) {
    let mut room = call.for_reference(1 << 16) / call.shape(0).iter().product::<usize>().max(1);
    let mut shape = Vec::new();
    for axis in tried_axes(call) {
        let old = call.shape(0)[axis];
        let new =
            [1, old, 2 * old, old + 3, old.div_ceil(2), old / 3 + 1, old * 2 / 3, old / 70 + 1]
                [call.pick(0..8)];
        shape.push(new.min(old.saturating_mul(room.max(1))));
        room /= new.div_ceil(old.max(1)).max(1);
    }
    call.set_parameter("shape", shape);
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let (old, new) = (call.input().shape(), call.output().shape());
    if call.output().layout().is_empty() {
        return vec![Vec::new()];
    }
    if !blends(call.options()) {
        let source = |index: Vec<usize>| {
            Vec::from_iter(
                (0..old.len()).map(|axis| (2 * index[axis] + 1) * old[axis] / (2 * new[axis])),
            )
        };
        return vec![
            each_index(new).map(|index| inputs[0][position(&source(index), old)]).collect(),
        ];
    }
    let pass = |means: Means, (axis, _): Change| {
        // Lengths are in units of 1 / (2 n m) of the axis, so that all are integers.
        let (n, m) = (old[axis] as i128, new[axis] as i128);
        let height = |result: i128, source: i128| match METHOD.of(call.options()) {
            Interpolation::Area => {
                ((result + 1) * n).min((source + 1) * m) - (result * n).max(source * m)
            }
            _ => 2 * n.max(m) - ((2 * result + 1) * n - (2 * source + 1) * m).abs(),
        };
        let terms = |result: i128| {
            let near = ((result - 1) * n / m - 1).max(0)..n.min((result + 2) * n / m + 2);
            let heights = || {
                near.clone()
                    .map(|source| (source, height(result, source)))
                    .filter(|&(_, own)| own > 0)
            };
            let total: i128 = heights().map(|(_, own)| own).sum();
            heights()
                .map(|(source, own)| (Ok(source as usize), own as f64 / total as f64))
                .collect()
        };
        means.along(axis, &Vec::from_iter((0..m).map(terms)), AXIS_ERROR)
    };
    changes(call).into_iter().fold(Means::of_input(call, &inputs[0]), pass).estimates()
}
