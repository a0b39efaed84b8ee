//! Algorithms made of closures.

use super::{Algorithm, Autodiff, Call, Guarantees, Preparation, Score, Suitability};
use crate::dispatch::{Encoder, NamedLaunch};
use crate::error::Result;
use crate::launch::{Form, Kernel, Variant};
use std::sync::Arc;

/// A closure that answers a question about a call.
pub(crate) trait Ask<T>: Fn(&Call<'_>) -> T + Send + Sync + 'static {}
impl<T, F: Fn(&Call<'_>) -> T + Send + Sync + 'static> Ask<T> for F {}

type Hook<T> = Box<dyn Fn(&Call<'_>) -> T + Send + Sync>;
type Prepare = dyn Fn(&mut Preparation<'_, '_>) -> Result<()> + Send + Sync;
type Recorder = dyn Fn(&Call<'_>, &mut Encoder<'_>) -> Result<()> + Send + Sync;

/// Makes an [`Algorithm`] from closures. Each method stands for the trait's method of the same name, and
/// [`record`](Self::record) or [`launching`](Self::launching) comes last.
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
    /// What `variants` gives, where that is the same for every call.
    listed: Vec<Variant>,
    /// `None` allocates dense outputs.
    prepare: Option<Box<Prepare>>,
}

struct Closures(AlgorithmBuilder, Box<Recorder>);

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
            listed: Vec::new(),
            prepare: None,
        }
    }

    /// Sets which calls the algorithm takes, and how well it expects to do.
    #[inline(never)]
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

    /// Sets the variants that the kit checks and tuning chooses among, for every call. A [`Family`](super::Family) lists them by axes.
    pub fn variants(self, variants: impl IntoIterator<Item = Variant>) -> Self {
        let variants: Vec<_> = variants.into_iter().collect();
        Self { listed: variants.clone(), ..self }.variants_by(move |_| variants.clone())
    }

    pub(crate) fn variants_by(self, ask: impl Ask<Vec<Variant>>) -> Self {
        Self { variants: Box::new(ask), ..self }
    }

    /// Sets how the algorithm gets its outputs and its scratch.
    pub fn prepare(
        self,
        prepare: impl Fn(&mut Preparation<'_, '_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { prepare: Some(Box::new(prepare)), ..self }
    }

    /// Sets the algorithm's work, and finishes it.
    #[inline(never)]
    pub fn record<Record>(self, record: Record) -> impl Algorithm + use<Record>
    where
        Record: Fn(&Call<'_>, &mut Encoder<'_>) -> Result<()> + Send + Sync + 'static,
    {
        Closures(self, Box::new(record))
    }

    /// Finishes an algorithm whose work is one launch of `kernel`, as [`NamedLaunch::of`] binds it. The values of its
    /// variants are the kernel's constants.
    ///
    /// It takes expressions, honours the parameters that the kernel declares, may run while being differentiated, and has the
    /// kernel's digest. Unless it has a preparation of its own, it may be rehearsed. Beside what its own predicate refuses, it refuses a call whose arguments or dtypes the kernel
    /// cannot take, and a variant that the device cannot run.
    ///
    /// # Errors
    /// The kernel names no output, or a variant has a value that is no constant of it.
    pub fn launching(self, kernel: Kernel) -> Result<impl Algorithm + use<>> {
        NamedLaunch::check_kernel(&kernel)?;
        self.listed.iter().try_for_each(|variant| kernel.check_variant(variant))?;
        let Self { suitability, guarantees, digest, .. } = self;
        let (asked, code) = (kernel.clone(), kernel.digest());
        let promised = move |call: &Call<'_>| Guarantees {
            honours_all: true,
            ..guarantees(call).takes_expressions().autodiff(Autodiff::Both)
        };
        let builder = Self {
            suitability: Box::new(move |call| {
                suitability(call).and_then(|score| NamedLaunch::suits(call, &asked).map(|()| score))
            }),
            guarantees: Box::new(promised),
            digest: Box::new(move |call| digest(call) ^ code),
            may_rehearse: self.may_rehearse || self.prepare.is_none(),
            ..self
        };
        Ok(builder.record(move |call, encoder| {
            encoder.launch_named(&kernel.varied(&call.variant())?, NamedLaunch::of(call, &kernel)?)
        }))
    }
}

impl Algorithm for Closures {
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
        match &self.0.prepare {
            Some(prepare) => prepare(preparation),
            None => preparation.dense_output(),
        }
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
    named: Form,
    name: &str,
) -> impl Algorithm + use<> {
    let (top_score, may_rehearse) = (algorithm.top_score(), algorithm.may_rehearse());
    let builder = AlgorithmBuilder { top_score, may_rehearse, ..AlgorithmBuilder::new(name) };
    let enter = move |call: &Call<'_>| {
        call.variant.replace_with(|variant| variant.in_form(named));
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
