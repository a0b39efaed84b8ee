//! Operations and their algorithms, by name. It knows no particular operation.

mod algorithm;
mod bounds;
mod call;
mod class;
mod closures;
mod entry;
mod name;
mod operation;
mod options;
mod parameter;
mod selection;
mod signature;
mod suitability;
mod test_call;
mod timings;
mod value;

pub use algorithm::{Algorithm, Autodiff, Guarantees, Preparation};
pub(crate) use algorithm::{blaming, guarded};
pub(crate) use bounds::{Bounded, DROP_OUT_OF_RANGE, FindBounded};
pub use call::Call;
pub(crate) use call::{Inputs, Outputs};
pub use class::Class;
pub(crate) use class::{Regime, Traits};
pub use closures::AlgorithmBuilder;
pub(crate) use entry::{Entry, Slot};
pub use operation::{Kind, Operation};
pub use options::*;
pub use parameter::Parameter;
pub use selection::Selection;
pub(crate) use signature::AxisUse;
pub use signature::Signature;
pub use suitability::{Reason, Score, Suitability, Validator};
pub use test_call::TestCall;
pub(crate) use test_call::TestInput;
pub(crate) use timings::Timed;
pub use timings::Timing;
pub use value::{FromValue, Value};

use crate::error::{Error, Result};
use crate::launch::Variant;
use crate::program::Function;
use name::Name;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The operation that runs an expression of several steps, or of none that is an operation.
pub(crate) const MAP: &str = "vkarray::map";

/// Operations by name, each with its algorithms. A context owns one.
///
/// Built-in names yield. If an extension registers `sum`, that name reaches the extension's operation
/// from then on, while `vkarray::sum` and [`Array::sum`](crate::Array::sum) still reach ours. The same
/// holds for the names of algorithms.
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
    entries: Vec<Entry>,
    /// Positions among those, by every name that reaches one.
    names: FxHashMap<String, usize>,
    /// The same, by the function whose name and kind it has.
    functions: FxHashMap<&'static Function, usize>,
    /// That of what is being added.
    namespace: Option<&'static str>,
    /// Whether that is pure.
    is_pure: bool,
    /// Sees each call once its algorithm is chosen.
    pub(crate) observer: Option<Observer>,
}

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

impl Registry {
    pub(crate) fn empty() -> Self {
        let (entries, names, functions, namespace, is_pure, observer) = Default::default();
        Self { entries, names, functions, namespace, is_pure, observer }
    }

    /// Names each operation and algorithm that `add` adds `namespace::NAME`. It answers to its plain
    /// name too, unless something outside a namespace has that, or takes it later.
    ///
    /// # Errors
    /// Those of `add`.
    pub fn in_namespace(
        &mut self,
        namespace: &'static str,
        add: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outer = self.namespace.replace(namespace);
        let outcome = add(self);
        self.namespace = outer;
        outcome
    }

    /// Promises that the algorithms which `add` adds are pure: they and their operations answer and record
    /// the same whenever the call is the same. If all of an operation's algorithms are, a repeated call may
    /// reuse its commands, and run none of their code on the host.
    ///
    /// # Errors
    /// Those of `add`.
    pub fn add_pure(&mut self, add: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer = std::mem::replace(&mut self.is_pure, true);
        let outcome = add(self);
        self.is_pure = outer;
        outcome
    }

    /// Adds an operation, with no algorithms yet.
    ///
    /// # Errors
    /// [`Error::DuplicateName`], or its signature contradicts itself.
    pub fn add_operation(&mut self, operation: impl Operation) -> Result<()> {
        self.add_entry(Arc::new(operation))
    }

    fn add_entry(&mut self, operation: Arc<dyn Operation>) -> Result<()> {
        let (signature, position) = (Signature::of(&*operation)?, self.entries.len());
        let others = self.entries.iter_mut().map(|entry| &mut entry.name);
        let name = Name::claim(self.namespace, operation.name(), others)?;
        self.names.extend([name.full(), name.shortest()].map(|name| (name.to_owned(), position)));
        if let Kind::Function(function) = signature.kind()
            && function.name() == operation.name()
        {
            self.functions.entry(function).or_insert(position);
        }
        self.entries.push(Entry::new(name, operation, signature));
        Ok(())
    }

    /// Adds an algorithm to an operation. It wins ties against those added before it.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::DuplicateName`].
    pub fn add_algorithm(&mut self, operation: &str, algorithm: impl Algorithm) -> Result<()> {
        let (namespace, is_pure) = (self.namespace, self.is_pure);
        self.entry_mut(operation)?.add(namespace, Arc::new(algorithm), is_pure)
    }

    /// Puts `algorithm` in the place of the one of the same name.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::UnknownAlgorithm`].
    pub fn replace_algorithm(&mut self, operation: &str, algorithm: impl Algorithm) -> Result<()> {
        let is_pure = self.is_pure;
        self.entry_mut(operation)?.replace(Arc::new(algorithm), is_pure)
    }

    /// Makes an algorithm refuse every call, or lets it take calls again.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::UnknownAlgorithm`].
    pub fn set_enabled(&mut self, operation: &str, algorithm: &str, enabled: bool) -> Result<()> {
        let entry = self.entry_mut(operation)?;
        let position = entry.position(algorithm)?;
        entry.slots[position].enabled = enabled;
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
        entry.pinned = Some(entry.position(algorithm)?);
        Ok(())
    }

    /// Lets the dispatcher choose again.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`].
    pub fn unpin(&mut self, operation: &str) -> Result<()> {
        self.entry_mut(operation).map(|entry| entry.pinned = None)
    }

    /// The shortest name of each operation, sorted.
    pub fn operations(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.entries.iter().map(Entry::name).collect();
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

    /// What the operation of this name takes and gives, with all that follows from its kind.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`].
    pub fn signature(&self, name: &str) -> Result<&Signature> {
        Ok(&self.entry(name)?.signature)
    }

    /// The names of an operation's algorithms, in the order of their registration.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`].
    pub fn algorithms(&self, operation: &str) -> Result<Vec<&str>> {
        Ok(self.entry(operation)?.slots.iter().map(Slot::name).collect())
    }

    /// One of an operation's algorithms, for another to build on.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::UnknownAlgorithm`].
    pub fn algorithm(&self, operation: &str, name: &str) -> Result<Arc<dyn Algorithm>> {
        let entry = self.entry(operation)?;
        Ok(entry.slots[entry.position(name)?].algorithm.clone())
    }

    /// Replaces all timings. Those of unknown operations are skipped.
    pub(crate) fn set_timings<'a>(
        &mut self,
        classes: impl Iterator<Item = (&'a str, Class, Vec<Timing>)>,
    ) {
        for entry in &mut self.entries {
            entry.timings = Arc::default();
        }
        for (operation, class, timings) in classes {
            if let Ok(entry) = self.entry_mut(operation) {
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
        Ok(&self.entries[self.position(name)?])
    }

    pub(crate) fn entry_mut(&mut self, name: &str) -> Result<&mut Entry> {
        self.position(name).map(|position| &mut self.entries[position])
    }

    /// The operation that `function` was registered as, if it was.
    pub(crate) fn entry_of(&self, function: &'static Function) -> Option<&Entry> {
        Some(&self.entries[*self.functions.get(function)?])
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.names.get(name).copied().ok_or_else(|| Error::UnknownOperation {
            name: name.to_owned(),
            known: self.operations().into_iter().map(str::to_owned).collect(),
        })
    }
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Registry").field(&self.operations()).finish()
    }
}
