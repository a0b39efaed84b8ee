//! The algorithms that every scan gets: each strategy in both kernel shapes, and one pass for a GPU.

use super::plan::{self, Strategy};
use super::tuning::MIN_PART;
use crate::extend::{
    Accumulator, Algorithm, Autodiff, Call, Encoder, Geometry, Guarantees, Reason, Score,
    Suitability, Variant,
};
use crate::ops::{NAMESPACE, kernel_shape::KernelShape};
use crate::{Error, Registry, Result};
use std::sync::Arc;

const FLAGS: &[&str] = &["exclusive", "reverse"];

type Select = dyn Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Plain(Strategy, KernelShape),
    OnePass,
}

struct Skeleton {
    name: String,
    way: Way,
    select: Arc<Select>,
    /// Whether it is one of several families, each for its own accuracy.
    prefixed: bool,
}

/// Registers every built-in way of walking a scan for `operation`, whose signature is
/// [`scanning`](crate::extend::Signature::scanning), around the accumulator that `select` gives for a call.
///
/// They honour `exclusive` and `reverse`. An accumulator that [honours](Accumulator::honours) more
/// names those two as well.
///
/// # Errors
/// [`Error::UnknownOperation`] or [`Error::DuplicateName`].
pub fn add_scan(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    add_prefixed_scan(registry, operation, "", select)
}

/// The same for a further accumulator of one operation. Its algorithms' names start with `prefix`.
///
/// # Errors
/// As for [`add_scan`].
pub fn add_prefixed_scan(
    registry: &mut Registry,
    operation: &str,
    prefix: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let select: Arc<Select> = Arc::new(select);
    for (name, strategy) in
        [("rows", Strategy::Rows), ("columns", Strategy::Columns), ("parts", Strategy::Parts)]
    {
        for shape in KernelShape::BOTH {
            let (name, way) =
                (format!("{prefix}{}", shape.name(name)), Way::Plain(strategy, shape));
            Skeleton { name, way, select: select.clone(), prefixed: !prefix.is_empty() }
                .register(registry, operation)?;
        }
    }
    Ok(())
}

/// Registers `one-pass` too, in which a GPU scans a long line. It takes the calls whose accumulator has
/// `restore`, as `<vkarray/scans.glsl>` describes.
///
/// # Errors
/// As for [`add_scan`].
pub fn add_one_pass_scan(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let (name, select) = ("one-pass".to_owned(), Arc::new(select));
    Skeleton { name, way: Way::OnePass, select, prefixed: false }.register(registry, operation)
}

impl Skeleton {
    fn register(self, registry: &mut Registry, operation: &str) -> Result<()> {
        registry.in_namespace(NAMESPACE, |registry| registry.add_algorithm(operation, self))
    }

    /// What the call's accumulator promises, if the device can run it.
    fn promise(&self, call: &Call<'_>) -> Result<Guarantees, Reason> {
        call.shared_guarantees(Arc::as_ptr(&self.select).addr(), || {
            let accumulator = (self.select)(call)?;
            accumulator.needs().check(call.device())?;
            let honoured = Some(accumulator.honoured()).filter(|own| !own.is_empty());
            Ok(of_any_walk().accuracy(accumulator.accuracy()).honours(honoured.unwrap_or(FLAGS)))
        })
    }

    fn fit(&self, call: &Call<'_>) -> Suitability {
        let geometry @ Geometry { outputs, reduced, .. } = call.geometry();
        let checks = call.validate();
        let Way::Plain(strategy, shape) = self.way else {
            let is_best = Strategy::of(KernelShape::Wide, geometry) == Strategy::Parts;
            let score = if is_best { Score::Excellent } else { Score::Bad };
            let score = checks
                .require(reduced > plan::ONE_PASS_PART, "a workgroup takes a whole line")
                .score(KernelShape::Wide.grade(call, score))?;
            let is_restorable = (self.select)(call)?.is_restorable();
            return checks
                .require(is_restorable, "its result depends on the order of merging")
                .score(score);
        };
        let is_best = strategy == Strategy::of(shape, geometry);
        checks
            .require(strategy != Strategy::Columns || outputs > 1, "there is at most one line")
            .require(
                strategy != Strategy::Parts || reduced > 4 * MIN_PART,
                "a line is shorter than a part",
            )
            .score(shape.grade(call, if is_best { Score::VeryGood } else { Score::Bad }))
    }
}

impl Algorithm for Skeleton {
    fn name(&self) -> &str {
        &self.name
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        self.fit(call).and_then(|score| self.promise(call).map(|_| score))
    }

    fn top_score(&self) -> Score {
        if self.way == Way::OnePass { Score::Excellent } else { Score::VeryGood }
    }

    fn guarantees(&self, call: &Call<'_>) -> Guarantees {
        self.promise(call).unwrap_or_else(|_| of_any_walk())
    }

    /// The same walk with more accuracy than was asked is never faster.
    fn variants(&self, call: &Call<'_>) -> Vec<Variant> {
        match self.way {
            _ if self.prefixed && self.guarantees(call).level() > call.options().accuracy => {
                Vec::new()
            }
            Way::Plain(_, shape) => shape.variants(),
            Way::OnePass => vec![Variant::default()],
        }
    }

    fn digest(&self, call: &Call<'_>) -> u64 {
        (self.select)(call).map_or(0, |accumulator| accumulator.digest())
    }

    fn may_rehearse(&self) -> bool {
        true
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let refused = |reason: Reason| Error::AlgorithmFailed {
            name: self.name.clone(),
            cause: reason.to_string(),
        };
        let walk = match self.way {
            Way::Plain(strategy, shape) => strategy.walk(shape, call.geometry()),
            Way::OnePass => plan::one_pass(),
        };
        encoder.scan(call, &(self.select)(call).map_err(refused)?, walk)
    }
}

fn of_any_walk() -> Guarantees {
    Guarantees::default().autodiff(Autodiff::Both).takes_expressions().honours(FLAGS)
}
