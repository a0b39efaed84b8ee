//! Operations, their algorithms, and the choice among them. It knows no particular operation.

mod algorithm;
mod call;
mod class;
mod closures;
mod operation;
mod suitability;
mod timings;

pub use algorithm::{Algorithm, Autodiff, Guarantees, Preparation};
pub(crate) use algorithm::{blaming, guarded};
pub use call::{Call, Centre, Options};
pub(crate) use class::{Class, Family, Regime};
pub use closures::AlgorithmBuilder;
pub use operation::{Kind, Operation};
pub use suitability::{Reason, Score, Suitability, Validator};
pub(crate) use timings::Timed;
pub use timings::Timing;

use crate::error::{Error, Result};
use crate::launch::Variant;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The operation that runs an expression of several steps, or of none that is an operation.
pub(crate) const MAP: &str = "map";

/// Operations by name, each with its algorithms. A context owns one.
///
/// ```
/// let gpu = vkarray::Context::new()?;
/// gpu.configure(|registry| registry.pin("var", "two-pass"))?;
/// let x = gpu.array(&[1.0f32, 2.0, 3.0], [3])?;
/// assert_eq!(gpu.request("var").operand(&x).explain()?.chosen(), Some("two-pass"));
/// # Ok::<(), vkarray::Error>(())
/// ```
#[derive(Clone)]
pub struct Registry {
    pub(crate) entries: FxHashMap<String, Entry>,
    /// Sees each call once its algorithm is chosen.
    pub(crate) observer: Option<Observer>,
}

type Attachment = Arc<dyn std::any::Any + Send + Sync>;
type Observer = Arc<dyn Fn(&Call<'_>) + Send + Sync>;

/// A bundle of operations and algorithms that a context is built with. A function or a closure that
/// takes a `&mut Registry` is one.
pub trait Extension: Send + Sync + 'static {
    /// Adds them, after the built-in ones and those of earlier extensions.
    ///
    /// # Errors
    /// Any error stops the context from being built.
    fn register(&self, registry: &mut Registry) -> Result<()>;
}

impl<F: Fn(&mut Registry) -> Result<()> + Send + Sync + 'static> Extension for F {
    fn register(&self, registry: &mut Registry) -> Result<()> {
        self(registry)
    }
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) operation: Arc<dyn Operation>,
    /// In the order of registration.
    pub(crate) algorithms: Vec<Arc<dyn Algorithm>>,
    /// That of each algorithm.
    pub(crate) top_scores: Vec<Score>,
    pub(crate) pinned: Option<String>,
    pub(crate) disabled: Vec<String>,
    pub(crate) timings: Arc<timings::Timings>,
    /// What a later module keeps with the operation: its derivative rule.
    attachment: Option<Attachment>,
}

impl Registry {
    pub(crate) fn empty() -> Self {
        Self { entries: FxHashMap::default(), observer: None }
    }

    /// Adds an operation, with no algorithms yet.
    ///
    /// # Errors
    /// [`Error::DuplicateName`].
    pub fn add_operation(&mut self, operation: impl Operation) -> Result<()> {
        let name = operation.name().to_owned();
        if self.entries.contains_key(&name) {
            return Err(Error::DuplicateName { name });
        }
        self.entries.insert(
            name,
            Entry {
                operation: Arc::new(operation),
                algorithms: Vec::new(),
                top_scores: Vec::new(),
                pinned: None,
                disabled: Vec::new(),
                timings: Arc::default(),
                attachment: None,
            },
        );
        Ok(())
    }

    /// Adds an algorithm to an operation. It wins ties against those added before it.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::DuplicateName`].
    pub fn add_algorithm(&mut self, operation: &str, algorithm: impl Algorithm) -> Result<()> {
        let entry = self.entry_mut(operation)?;
        if entry.algorithms.iter().any(|other| other.name() == algorithm.name()) {
            return Err(Error::DuplicateName { name: format!("{operation}/{}", algorithm.name()) });
        }
        entry.top_scores.push(algorithm.top_score());
        entry.algorithms.push(Arc::new(algorithm));
        Arc::make_mut(&mut entry.timings).forget_positions();
        Ok(())
    }

    /// Puts `algorithm` in the place of the one of the same name.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::UnknownAlgorithm`].
    pub fn replace_algorithm(&mut self, operation: &str, algorithm: impl Algorithm) -> Result<()> {
        let entry = self.entry_mut(operation)?;
        let position = entry.position(algorithm.name())?;
        entry.top_scores[position] = algorithm.top_score();
        entry.algorithms[position] = Arc::new(algorithm);
        Arc::make_mut(&mut entry.timings).forget_positions();
        Ok(())
    }

    /// Makes an algorithm refuse every call, or lets it take calls again.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::UnknownAlgorithm`].
    pub fn set_enabled(&mut self, operation: &str, algorithm: &str, enabled: bool) -> Result<()> {
        let entry = self.entry_mut(operation)?;
        entry.position(algorithm)?;
        entry.disabled.retain(|name| name != algorithm);
        entry.disabled.extend((!enabled).then(|| algorithm.to_owned()));
        Ok(())
    }

    /// Makes every call of `operation` use `algorithm`, or fail if that is unsuitable. A pinned
    /// elementwise operation is cut out of its expression and run alone. Calls that algorithms make
    /// for their own ends are not affected.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::UnknownAlgorithm`].
    pub fn pin(&mut self, operation: &str, algorithm: &str) -> Result<()> {
        let entry = self.entry_mut(operation)?;
        entry.position(algorithm)?;
        entry.pinned = Some(algorithm.to_owned());
        Ok(())
    }

    /// Lets the dispatcher choose again.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`].
    pub fn unpin(&mut self, operation: &str) -> Result<()> {
        self.entry_mut(operation).map(|entry| entry.pinned = None)
    }

    /// The names of all operations, sorted.
    pub fn operations(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.entries.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    /// The operation of this name.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`].
    pub fn operation(&self, name: &str) -> Result<&dyn Operation> {
        Ok(&*self.entry(name)?.operation)
    }

    /// The names of an operation's algorithms, in the order of their registration.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`].
    pub fn algorithms(&self, operation: &str) -> Result<Vec<&str>> {
        Ok(self.entry(operation)?.algorithms.iter().map(|algorithm| algorithm.name()).collect())
    }

    /// One of an operation's algorithms, for another to build on.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::UnknownAlgorithm`].
    pub fn algorithm(&self, operation: &str, name: &str) -> Result<Arc<dyn Algorithm>> {
        let entry = self.entry(operation)?;
        Ok(entry.algorithms[entry.position(name)?].clone())
    }

    pub(crate) fn attach(&mut self, operation: &str, attachment: Attachment) -> Result<()> {
        self.entry_mut(operation).map(|entry| entry.attachment = Some(attachment))
    }

    pub(crate) fn attachment<T: 'static>(&self, operation: &str) -> Option<&T> {
        self.entries.get(operation)?.attachment.as_ref()?.downcast_ref()
    }

    /// Replaces all timings. Those of unknown operations are skipped.
    pub(crate) fn set_timings<'a>(
        &mut self,
        classes: impl Iterator<Item = (&'a str, Class, Vec<Timing>)>,
    ) {
        self.entries.values_mut().for_each(|entry| entry.timings = Arc::default());
        for (operation, class, timings) in classes {
            if let Some(entry) = self.entries.get_mut(operation) {
                Arc::make_mut(&mut entry.timings).insert(class, timings);
            }
        }
    }

    /// The algorithm's variants for `call`, and its digest.
    pub(crate) fn tunable(&self, call: &Call<'_>, algorithm: &str) -> Result<(Vec<Variant>, u64)> {
        let algorithm = &*self.algorithm(call.operation(), algorithm)?;
        algorithm::guarded(algorithm, || Ok((algorithm.variants(call), algorithm.digest(call))))
    }

    pub(crate) fn entry(&self, name: &str) -> Result<&Entry> {
        self.entries.get(name).ok_or_else(|| Error::UnknownOperation {
            name: name.to_owned(),
            known: self.operations().into_iter().map(str::to_owned).collect(),
        })
    }

    fn entry_mut(&mut self, name: &str) -> Result<&mut Entry> {
        // Two look-ups, since the error lists the names that the first would keep borrowed.
        self.entry(name)?;
        self.entries.get_mut(name).ok_or_else(|| Error::invalid(name, "it is not registered"))
    }
}

impl Entry {
    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let found = self.algorithms.iter().position(|algorithm| algorithm.name() == name);
        found.ok_or_else(|| Error::UnknownAlgorithm {
            operation: self.operation.name().to_owned(),
            name: name.to_owned(),
            known: self.algorithms.iter().map(|algorithm| algorithm.name().to_owned()).collect(),
        })
    }
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Registry").field(&self.operations()).finish()
    }
}
