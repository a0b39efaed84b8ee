//! What the algorithms of reductions, scans and row maps share: each is a way to walk memory around an operation's accumulator.

use super::NAMESPACE;
use crate::dispatch::Encoder;
use crate::error::{Error, Result};
use crate::launch::{Accumulator, Accuracy, KernelShape, Variant};
use crate::registry::{
    Algorithm, Autodiff, Call, Guarantees, Preparation, Reason, Registry, Score, Suitability,
};
use std::sync::Arc;

type Select<T> = dyn Fn(&Call<'_>) -> Result<T, Reason> + Send + Sync;

/// The part of an operation that its skeletons run: an [`Accumulator`], or something that holds one.
pub(super) struct Work<T> {
    /// Gives it for a call. It reads the level from the call's variant.
    pub(super) select: Box<Select<T>>,
    pub(super) accumulator: fn(&T) -> &Accumulator,
    /// The levels that have an accumulator of their own, beside the usual one.
    pub(super) levels: &'static [Accuracy],
    /// What the skeletons promise, whatever the accumulator.
    pub(super) promised: Guarantees,
}

/// One way to walk memory.
pub(super) trait Way<T>: Copy + Send + Sync + 'static {
    /// Whether the way comes in both kernel shapes.
    fn has_shapes(self) -> bool;

    fn top_score(self) -> Score {
        Score::VeryGood
    }

    /// How well the way suits the call's layout.
    fn fit(self, call: &Call<'_>, work: &Work<T>) -> Suitability;

    /// What tuning should time, if the accumulator is not needlessly accurate.
    fn variants(self, _: &Call<'_>) -> Vec<Variant> {
        vec![Variant::default()]
    }

    /// Whether a more accurate accumulator than the call asks for may be the fastest.
    fn may_gain_by(self, _: &Accumulator) -> bool {
        false
    }

    /// Whether all the outputs are equal, so that one value can stand for them.
    fn stores_once(self, _: &Call<'_>, _: &Work<T>) -> bool {
        false
    }

    fn record(self, call: &Call<'_>, work: T, encoder: &mut Encoder<'_>) -> Result<()>;
}

impl Work<Accumulator> {
    pub(super) fn of(
        levels: &'static [Accuracy],
        promised: Guarantees,
        select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
    ) -> Self {
        Self { select: Box::new(select), accumulator: |accumulator| accumulator, levels, promised }
    }
}

impl<T: 'static> Work<T> {
    /// Registers each of `ways` once for `operation`, with its shapes and these levels as its named variants.
    /// Of two with equal scores, the later wins.
    pub(super) fn register<W: Way<T>>(
        self,
        registry: &mut Registry,
        operation: &str,
        ways: &[(&'static str, W)],
    ) -> Result<()> {
        let work = Arc::new(self);
        // In the namespace, a way that a later release adds yields its name to the operation's own algorithms.
        registry.in_namespace(NAMESPACE, |registry| {
            ways.iter().try_for_each(|&(name, way)| {
                registry.add_algorithm(operation, Skeleton { name, way, work: work.clone() })
            })
        })
    }

    /// What the call's accumulator promises, if the device can run it. All ways agree on that, so it is worked out once.
    fn promise(&self, call: &Call<'_>) -> Result<Guarantees, Reason> {
        let key =
            std::ptr::from_ref(self).addr() + call.variant().level.unwrap_or_default() as usize;
        call.shared_guarantees(key, || {
            let work = (self.select)(call)?;
            let accumulator = (self.accumulator)(&work);
            accumulator.needs().check(call.device())?;
            let mut promised = self.promised.accuracy(accumulator.accuracy());
            if !accumulator.honoured().is_empty() {
                promised = promised.honours(accumulator.honoured());
            }
            Ok(if accumulator.is_weighted() { promised.takes_weights() } else { promised })
        })
    }
}

struct Skeleton<T, W> {
    name: &'static str,
    way: W,
    work: Arc<Work<T>>,
}

impl<T: 'static, W: Way<T>> Algorithm for Skeleton<T, W> {
    fn name(&self) -> &str {
        self.name
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        let score = self.way.fit(call, &self.work)?;
        self.work.promise(call).map(|_| score)
    }

    fn top_score(&self) -> Score {
        self.way.top_score()
    }

    fn guarantees(&self, call: &Call<'_>) -> Guarantees {
        // Making the accumulator takes longer than finding that the way does not fit.
        self.way
            .fit(call, &self.work)
            .and_then(|_| self.work.promise(call))
            .unwrap_or(self.work.promised)
    }

    fn named_variants(&self) -> Vec<Variant> {
        let shapes =
            if self.way.has_shapes() { &KernelShape::both()[..] } else { &[Variant::default()] };
        let higher = self
            .work
            .levels
            .iter()
            .flat_map(|&level| shapes.iter().map(move |shape| shape.with_level(level)));
        shapes.iter().copied().chain(higher).collect()
    }

    /// The same walk with more accuracy than was asked for is seldom faster, and is then not timed.
    fn variants(&self, call: &Call<'_>) -> Vec<Variant> {
        let is_needless = |work: T| {
            let accumulator = (self.work.accumulator)(&work);
            accumulator.accuracy() > call.options().accuracy && !self.way.may_gain_by(accumulator)
        };
        let is_reserve =
            call.variant().level.is_some() && (self.work.select)(call).is_ok_and(is_needless);
        if is_reserve { Vec::new() } else { self.way.variants(call) }
    }

    fn digest(&self, call: &Call<'_>) -> u64 {
        (self.work.select)(call).map_or(0, |work| (self.work.accumulator)(&work).digest())
    }

    fn may_rehearse(&self) -> bool {
        true
    }

    fn prepare(&self, preparation: &mut Preparation<'_, '_>) -> Result<()> {
        if self.way.stores_once(preparation.call(), &self.work) {
            preparation.virtual_output()
        } else {
            preparation.dense_output()
        }
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let refused = |reason: Reason| Error::AlgorithmFailed {
            name: self.name.to_owned(),
            cause: reason.to_string(),
        };
        self.way.record(call, (self.work.select)(call).map_err(refused)?, encoder)
    }
}

/// What an algorithm promises that reads its inputs through the library's loads, and computes what the derivative rule assumes.
pub(super) fn fusing() -> Guarantees {
    Guarantees::default().autodiff(Autodiff::Both).takes_expressions()
}
