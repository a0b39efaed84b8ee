//! How something is computed.

use super::{Call, Score, Suitability};
use crate::dispatch::Encoder;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Launcher, Variant};
use crate::layout::Layout;

/// One way to compute an [`Operation`](super::Operation).
///
/// The output may be the very same view as an operand of an elementwise call. No output overlaps an
/// operand, or another output, in any other way.
#[allow(unused_variables, reason = "the defaults ignore arguments, whose names document them")]
pub trait Algorithm: Send + Sync + 'static {
    /// The algorithm's name, unique within the operation.
    fn name(&self) -> &str;

    /// Whether the algorithm takes the call, and how well it expects to do. No answer is kept for a later call,
    /// unless it was added [as pure](super::Registry::add_pure).
    ///
    /// # Errors
    /// Why it does not take the call.
    fn suitability(&self, call: &Call<'_>) -> Suitability;

    /// The best score that the algorithm ever gives. It is not asked about a call that this could not win.
    fn top_score(&self) -> Score {
        Score::Perfect
    }

    /// What the algorithm promises for the call.
    fn guarantees(&self, call: &Call<'_>) -> Guarantees {
        Guarantees::default()
    }

    /// The kernel shapes and levels that the algorithm comes in, the cheapest level first. Each is scored by itself, and has a
    /// name such as `exact-columns-wide`. The other hooks read from [`Call::variant`] which one is meant.
    fn named_variants(&self) -> Vec<Variant> {
        vec![Variant::default()]
    }

    /// The variants that the kit checks, that tuning chooses among, and that a pin may name, beside the algorithm as it is.
    /// A [`Family`](super::Family) lists them by axes. With an empty list, the algorithm is timed only if its score chooses it.
    fn variants(&self, call: &Call<'_>) -> Vec<Variant> {
        vec![Variant::default()]
    }

    /// A hash of the code that it runs for the call, such as a
    /// [`Shader::digest`](crate::extend::Shader::digest). Timings made under another are ignored.
    fn digest(&self, call: &Call<'_>) -> u64 {
        0
    }

    /// Whether [`prepare`](Self::prepare) and [`record`](Self::record) touch nothing but their
    /// arguments. Then `explain` calls them on imagined memory, to show its [`Plan`](crate::Plan).
    fn may_rehearse(&self) -> bool {
        false
    }

    /// Gives the call its outputs and its scratch.
    ///
    /// # Errors
    /// Any error ends the call, with nothing recorded.
    fn prepare(&self, preparation: &mut Preparation<'_, '_>) -> Result<()> {
        preparation.dense_output()
    }

    /// Puts the algorithm's work on the encoder. This is skipped if every output is empty.
    ///
    /// # Errors
    /// Any error ends the call, with nothing recorded.
    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()>;
}

/// The directions of differentiation that an algorithm may take part in, or that a call is part of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Autodiff {
    /// Neither.
    #[default]
    None,
    /// Jacobian-vector products.
    Forward,
    /// Gradients and vector-Jacobian products.
    Backward,
    /// Either, or one inside the other.
    Both,
}

impl Autodiff {
    pub(crate) fn with(self, other: Self) -> Self {
        [Self::None, Self::Forward, Self::Backward, Self::Both][self as usize | other as usize]
    }
}

/// What an algorithm promises. The default is [`Accuracy::Fast`], on stored operands only, with no
/// parameter set, in code that is not being differentiated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Guarantees {
    pub(crate) accuracy: Accuracy,
    pub(crate) autodiff: Autodiff,
    pub(crate) takes_expressions: bool,
    pub(crate) works_in_place: bool,
    pub(crate) takes_epilogue: bool,
    /// Whether it writes its output by the skeleton of a map and nothing else. Only a built-in algorithm can say so.
    pub(crate) only_maps: bool,
    pub(crate) honoured: &'static [&'static str],
    /// Whether it honours every parameter and input of the operation's own. Only a built-in algorithm can say so, as it
    /// changes together with its operation.
    pub(crate) honours_all: bool,
    /// The [selectors](super::Signature::selectors) that it honours. Unused places are empty.
    pub(crate) selectors: [&'static str; 5],
}

impl Guarantees {
    /// The algorithm meets this level.
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        Self { accuracy, ..self }
    }

    /// The algorithm's result is what the operation's derivative rule assumes, so it may run in these modes.
    pub fn autodiff(self, autodiff: Autodiff) -> Self {
        Self { autodiff, ..self }
    }

    /// The algorithm honours these parameters and optional inputs. It is unsuitable for a call that has any other
    /// optional input, or sets any other parameter to something but its default.
    pub fn honours(self, names: &'static [&'static str]) -> Self {
        Self { honoured: names, ..self }
    }

    /// The algorithm takes inputs that are unevaluated expressions. Otherwise the dispatcher stores those first,
    /// and for a [general](super::Kind::General) operation also numbers and broadcast views.
    pub fn takes_expressions(self) -> Self {
        Self { takes_expressions: true, ..self }
    }

    /// In a capture, the algorithm's output may be an **epilogue**: the map that follows the call, which its kernel then runs on each result.
    ///
    /// Such an output has no memory, and can be viewed in any way. The algorithm writes each of its elements once, and reads none. It does so through
    /// [`Encoder::reduce`], [`Encoder::scan`], [`Encoder::map_into`], a slot that a linked kernel over lines [writes](crate::extend::Launch::write), or
    /// another call. If it does anything else, the call is recorded again with an ordinary output. Such an algorithm is
    /// also given a storage image as its output, on the same terms.
    pub fn takes_epilogue(self) -> Self {
        Self { takes_epilogue: true, ..self }
    }

    /// Adds `name` to the selectors that the algorithm honours.
    pub(crate) fn taking(mut self, name: &'static str) -> Self {
        if let Some(place) = self.selectors.iter_mut().find(|own| own.is_empty() || **own == name) {
            *place = name;
        }
        self
    }

    /// The algorithm takes an output that is the same view as the input at its
    /// position. Otherwise the dispatcher has it write elsewhere, and copies that.
    pub fn works_in_place(self) -> Self {
        Self { works_in_place: true, ..self }
    }
}

/// A call that is being given its memory.
pub struct Preparation<'p, 'a> {
    pub(crate) call: &'p mut Call<'a>,
    pub(crate) launcher: &'p Launcher,
    /// The positions, among the call's scratch, of the arrays that need not start as zeros.
    pub(crate) temporaries: Vec<usize>,
}

impl<'a> Preparation<'_, 'a> {
    /// The call that is being prepared.
    pub fn call(&self) -> &Call<'a> {
        self.call
    }

    /// Allocates row-major outputs, unless the caller gave them.
    ///
    /// # Errors
    /// There is no room for them.
    pub fn dense_output(&mut self) -> Result<()> {
        self.allocate(|dense| Ok(dense.clone()))
    }

    /// Allocates outputs that each store one value for all their elements, unless the caller gave them.
    ///
    /// # Errors
    /// There is no room for them.
    pub fn virtual_output(&mut self) -> Result<()> {
        self.allocate(|dense| Layout::single().broadcast_to(dense.shape()))
    }

    fn allocate(&mut self, layout: impl Fn(&Layout) -> Result<Layout>) -> Result<()> {
        for output in self.call.outputs.iter_mut().filter(|output| !output.is_destination()) {
            *output = self.launcher.allocate(layout(&output.layout)?, output.dtype)?;
        }
        Ok(())
    }

    /// Adds pooled memory, which starts as zeros, to [`Call::scratch`].
    ///
    /// # Errors
    /// There is no room for it.
    pub fn scratch(&mut self, bytes: u64) -> Result<()> {
        self.call.scratch.push(self.launcher.scratch(bytes)?);
        Ok(())
    }

    /// Adds a row-major array to [`Call::scratch`]. Write all of it before reading any: then it is never zeroed.
    ///
    /// # Errors
    /// There is no room for it.
    pub fn temporary(&mut self, shape: impl AsRef<[usize]>, dtype: DType) -> Result<()> {
        let array = self.launcher.allocate(Layout::dense(shape.as_ref())?, dtype)?;
        self.temporaries.push(self.call.scratch.len());
        self.call.scratch.push(array);
        Ok(())
    }
}

/// Runs one of an algorithm's hooks, turning a panic into an error.
pub(crate) fn guarded<T>(algorithm: &dyn Algorithm, hook: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(hook)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        let cause = format!("it panicked: {}", text.unwrap_or("no message"));
        Err(Error::AlgorithmFailed { name: algorithm.name().to_owned(), cause })
    })
}
