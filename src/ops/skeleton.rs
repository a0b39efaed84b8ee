//! What the algorithms of reductions, scans and row maps share: each is a way to walk memory around an operation's accumulator.

use super::NAMESPACE;
use crate::extend::{
    Accumulator, Algorithm, AlgorithmBuilder, Autodiff, Call, Encoder, Guarantees, KernelShape,
    Reason, Score, Suitability, Variant,
};
use crate::{Accuracy, Error, Registry, Result};
use std::sync::Arc;

type Select<T> = dyn Fn(&Call<'_>) -> Result<T, Reason> + Send + Sync;

/// The part of an operation that its skeletons run: an [`Accumulator`], or something that holds one.
pub(super) struct Work<T> {
    /// Gives the work for a call, at the accuracy level of the call's variant.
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
    fn variants(self, call: &Call<'_>) -> Vec<Variant> {
        if self.has_shapes() { KernelShape::of(call).variants() } else { vec![Variant::default()] }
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
            let mut algorithms = ways.iter().map(|&(name, way)| work.algorithm(name, way));
            algorithms.try_for_each(|algorithm| registry.add_algorithm(operation, algorithm))
        })
    }

    /// The algorithm that runs this work in one `way`.
    fn algorithm<W: Way<T>>(self: &Arc<Self>, name: &'static str, way: W) -> impl Algorithm {
        let shapes =
            if way.has_shapes() { &KernelShape::both()[..] } else { &[Variant::default()] };
        let at_level = |&level| shapes.iter().map(move |shape| shape.clone().with_level(level));
        let [suits, promises, varies, hashes, prepares, records] =
            std::array::from_fn(|_| self.clone());
        AlgorithmBuilder::new(name)
            .top_score(way.top_score())
            .named_variants(shapes.iter().cloned().chain(self.levels.iter().flat_map(at_level)))
            .may_rehearse()
            .suitability(move |call| suits.assess(way, call).map(|(score, _)| score))
            .guarantees_by(move |call| {
                promises.assess(way, call).map_or(promises.promised, |(_, promised)| promised)
            })
            .variants_by(move |call| varies.variants(way, call))
            .digest_by(move |call| {
                (hashes.select)(call).map_or(0, |work| (hashes.accumulator)(&work).digest())
            })
            .prepare(move |preparation| match way.stores_once(preparation.call(), &prepares) {
                true => preparation.virtual_output(),
                false => preparation.dense_output(),
            })
            .record(move |call, encoder| {
                let failed = |cause| Error::AlgorithmFailed { name: name.to_owned(), cause };
                let work = (records.select)(call).map_err(|reason| failed(reason.to_string()))?;
                way.record(call, work, encoder)
            })
    }

    /// What tuning should time. A level that is more accurate than the call asks is seldom faster, so it is skipped.
    fn variants(&self, way: impl Way<T>, call: &Call<'_>) -> Vec<Variant> {
        let is_needless = |work: T| {
            let accumulator = (self.accumulator)(&work);
            accumulator.accuracy() > call.options().accuracy && !way.may_gain_by(accumulator)
        };
        let is_reserve =
            call.variant().level.is_some() && (self.select)(call).is_ok_and(is_needless);
        if is_reserve { Vec::new() } else { way.variants(call) }
    }

    /// The score of `way`, and what the call's accumulator promises if the device can run it. All ways agree on
    /// the second, so it is worked out once.
    fn assess(&self, way: impl Way<T>, call: &Call<'_>) -> Result<(Score, Guarantees), Reason> {
        // Making the accumulator takes longer than finding that the way does not fit.
        let score = way.fit(call, self)?;
        let key =
            std::ptr::from_ref(self).addr() + call.variant().level.unwrap_or_default() as usize;
        let promised = call.shared_guarantees(key, || {
            let work = (self.select)(call)?;
            let accumulator = (self.accumulator)(&work);
            accumulator.needs().check(call.device())?;
            let mut promised = self.promised.accuracy(accumulator.accuracy());
            if !accumulator.honoured.is_empty() {
                promised = promised.honours(accumulator.honoured);
            }
            Ok(if accumulator.is_weighted { promised.takes_weights() } else { promised })
        })?;
        Ok((score, promised))
    }
}

/// The guarantees of an algorithm that fuses expressions into its loads, and computes what the
/// operation's derivative rule assumes.
pub(super) fn fusing() -> Guarantees {
    Guarantees::default().autodiff(Autodiff::Both).takes_expressions()
}
