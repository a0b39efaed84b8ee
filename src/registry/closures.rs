//! Algorithms made of closures.

use super::{Algorithm, Call, Guarantees, Preparation, Score, Suitability};
use crate::dispatch::Encoder;
use crate::error::Result;
use crate::launch::Variant;
use std::sync::Arc;

/// A closure that answers a question about a call.
pub(crate) trait Ask<T>: Fn(&Call<'_>) -> T + Send + Sync + 'static {}
impl<T, F: Fn(&Call<'_>) -> T + Send + Sync + 'static> Ask<T> for F {}

type Hook<T> = Box<dyn Fn(&Call<'_>) -> T + Send + Sync>;
type Prepare = dyn Fn(&mut Preparation<'_, '_>) -> Result<()> + Send + Sync;

/// Makes an [`Algorithm`] from closures. Each method stands for the trait's method of the same name, and
/// [`record`](Self::record) comes last.
#[must_use]
pub struct AlgorithmBuilder {
    name: String,
    suitability: Hook<Suitability>,
    top_score: Score,
    guarantees: Hook<Guarantees>,
    digest: Hook<u64>,
    may_rehearse: bool,
    named_variants: Vec<Variant>,
    variants: Hook<Vec<Variant>>,
    prepare: Box<Prepare>,
}

struct Closures<Record>(AlgorithmBuilder, Record);

impl AlgorithmBuilder {
    /// Starts an algorithm that takes every call with [`Score::Okay`], and allocates dense outputs.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            suitability: Box::new(|_| Ok(Score::Okay)),
            top_score: Score::Perfect,
            guarantees: Box::new(|_| Guarantees::default()),
            digest: Box::new(|_| 0),
            may_rehearse: false,
            named_variants: vec![Variant::default()],
            variants: Box::new(|_| vec![Variant::default()]),
            prepare: Box::new(|preparation| preparation.dense_output()),
        }
    }

    /// Sets which calls the algorithm takes, and how well it expects to do.
    pub fn suitability(
        self,
        ask: impl Fn(&Call<'_>) -> Suitability + Send + Sync + 'static,
    ) -> Self {
        Self { suitability: Box::new(ask), ..self }
    }

    /// Sets the best score that the algorithm ever gives.
    pub fn top_score(self, top_score: Score) -> Self {
        Self { top_score, ..self }
    }

    /// Sets what the algorithm promises, for every call.
    pub fn guarantees(self, guarantees: Guarantees) -> Self {
        self.guarantees_by(move |_| guarantees)
    }

    pub(crate) fn guarantees_by(self, ask: impl Ask<Guarantees>) -> Self {
        Self { guarantees: Box::new(ask), ..self }
    }

    /// Sets the hash of the algorithm's code, for every call.
    pub fn digest(self, digest: u64) -> Self {
        self.digest_by(move |_| digest)
    }

    pub(crate) fn digest_by(self, ask: impl Ask<u64>) -> Self {
        Self { digest: Box::new(ask), ..self }
    }

    /// Lets `explain` call the hooks, which must touch nothing but their arguments.
    pub fn may_rehearse(self) -> Self {
        Self { may_rehearse: true, ..self }
    }

    pub(crate) fn named_variants(self, variants: impl IntoIterator<Item = Variant>) -> Self {
        Self { named_variants: variants.into_iter().collect(), ..self }
    }

    /// Sets the variants that tuning should time, for every call.
    pub fn variants(self, variants: impl IntoIterator<Item = Variant>) -> Self {
        let variants: Vec<_> = variants.into_iter().collect();
        self.variants_by(move |_| variants.clone())
    }

    pub(crate) fn variants_by(self, ask: impl Ask<Vec<Variant>>) -> Self {
        Self { variants: Box::new(ask), ..self }
    }

    /// Sets how the algorithm gets its outputs and its scratch.
    pub fn prepare(
        self,
        prepare: impl Fn(&mut Preparation<'_, '_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    /// Sets the algorithm's work, and finishes it.
    pub fn record<Record>(self, record: Record) -> impl Algorithm + use<Record>
    where
        Record: Fn(&Call<'_>, &mut Encoder<'_>) -> Result<()> + Send + Sync + 'static,
    {
        Closures(self, record)
    }
}

impl<Record> Algorithm for Closures<Record>
where
    Record: Fn(&Call<'_>, &mut Encoder<'_>) -> Result<()> + Send + Sync + 'static,
{
    fn name(&self) -> &str {
        &self.0.name
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        (self.0.suitability)(call)
    }

    fn top_score(&self) -> Score {
        self.0.top_score
    }

    fn guarantees(&self, call: &Call<'_>) -> Guarantees {
        (self.0.guarantees)(call)
    }

    fn named_variants(&self) -> Vec<Variant> {
        self.0.named_variants.clone()
    }

    fn variants(&self, call: &Call<'_>) -> Vec<Variant> {
        (self.0.variants)(call)
    }

    fn digest(&self, call: &Call<'_>) -> u64 {
        (self.0.digest)(call)
    }

    fn may_rehearse(&self) -> bool {
        self.0.may_rehearse
    }

    fn prepare(&self, preparation: &mut Preparation<'_, '_>) -> Result<()> {
        (self.0.prepare)(preparation)
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        (self.1)(call, encoder)
    }
}

impl std::fmt::Debug for AlgorithmBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "AlgorithmBuilder({})", self.name)
    }
}

/// One named variant of `algorithm`, as an algorithm of its own under `name`.
pub(super) fn fixed(
    algorithm: Arc<dyn Algorithm>,
    named: Variant,
    name: &str,
) -> impl Algorithm + use<> {
    let (top_score, may_rehearse) = (algorithm.top_score(), algorithm.may_rehearse());
    let builder = AlgorithmBuilder { top_score, may_rehearse, ..AlgorithmBuilder::new(name) };
    let enter = move |call: &Call<'_>| {
        call.variant.set(named.with_walk_of(call.variant()));
        algorithm.clone()
    };
    let [suits, promises, varies, hashes, prepares, records] =
        std::array::from_fn(|_| enter.clone());
    builder
        .suitability(move |call| suits(call).suitability(call))
        .guarantees_by(move |call| promises(call).guarantees(call))
        .variants_by(move |call| varies(call).variants(call))
        .digest_by(move |call| hashes(call).digest(call))
        .prepare(move |preparation| prepares(preparation.call()).prepare(preparation))
        .record(move |call, encoder| records(call).record(call, encoder))
}
