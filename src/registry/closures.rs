//! Algorithms made of closures.

use super::{Algorithm, Call, Guarantees, Preparation, Score, Suitability};
use crate::dispatch::Encoder;
use crate::error::Result;
use crate::launch::Variant;

type Predicate = dyn Fn(&Call<'_>) -> Suitability + Send + Sync;
type Prepare = dyn Fn(&mut Preparation<'_, '_>) -> Result<()> + Send + Sync;

/// Makes an [`Algorithm`] from closures. Each method stands for the trait's of the same name, and
/// [`record`](Self::record) comes last.
#[must_use]
pub struct AlgorithmBuilder {
    name: String,
    suitability: Box<Predicate>,
    top_score: Score,
    guarantees: Guarantees,
    digest: u64,
    may_rehearse: bool,
    variants: Vec<Variant>,
    prepare: Box<Prepare>,
}

struct Closures<Record>(AlgorithmBuilder, Record);

impl AlgorithmBuilder {
    /// So far it takes every call with [`Score::Okay`], and allocates a dense output.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            suitability: Box::new(|_| Ok(Score::Okay)),
            top_score: Score::Perfect,
            guarantees: Guarantees::default(),
            digest: 0,
            may_rehearse: false,
            variants: vec![Variant::default()],
            prepare: Box::new(|preparation| preparation.dense_output()),
        }
    }

    /// Sets which calls it takes.
    pub fn suitability(
        self,
        suitability: impl Fn(&Call<'_>) -> Suitability + Send + Sync + 'static,
    ) -> Self {
        Self { suitability: Box::new(suitability), ..self }
    }

    /// Sets the best score that it ever gives.
    pub fn top_score(self, top_score: Score) -> Self {
        Self { top_score, ..self }
    }

    /// Sets what it promises, for every call.
    pub fn guarantees(self, guarantees: Guarantees) -> Self {
        Self { guarantees, ..self }
    }

    /// Sets the hash of its code, for every call.
    pub fn digest(self, digest: u64) -> Self {
        Self { digest, ..self }
    }

    /// Lets `explain` call its hooks, which touch nothing but their arguments.
    pub fn may_rehearse(self) -> Self {
        Self { may_rehearse: true, ..self }
    }

    /// Sets what tuning should time, for every call.
    pub fn variants(self, variants: impl IntoIterator<Item = Variant>) -> Self {
        Self { variants: variants.into_iter().collect(), ..self }
    }

    /// Sets how it gets its output and its scratch.
    pub fn prepare(
        self,
        prepare: impl Fn(&mut Preparation<'_, '_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    /// Sets its work, and finishes it.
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

    fn guarantees(&self, _: &Call<'_>) -> Guarantees {
        self.0.guarantees
    }

    fn variants(&self, _: &Call<'_>) -> Vec<Variant> {
        self.0.variants.clone()
    }

    fn digest(&self, _: &Call<'_>) -> u64 {
        self.0.digest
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
