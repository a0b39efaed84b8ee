//! Operations and their algorithms, by name. It knows no particular operation.

mod algorithm;
mod call;
mod class;
mod closures;
mod entry;
mod family;
mod name;
mod named;
mod operation;
mod options;
mod order;
mod param;
mod parameter;
mod signature;
mod suitability;
mod test_call;
mod timings;
mod unchecked;
mod value;

pub(crate) use algorithm::guarded;
pub use algorithm::{Algorithm, Autodiff, Guarantees, Preparation};
pub use call::Call;
pub(crate) use call::{Inputs, Outputs};
pub use class::Class;
pub(crate) use class::{Regime, Traits};
pub use closures::AlgorithmBuilder;
pub(crate) use entry::{Candidate, Entry, Pin, Pinned, Slot};
pub use family::Family;
pub(crate) use family::describe_axes;
pub(crate) use named::Named;
pub use operation::{Kind, Operation};

pub(crate) use options::OptionalInput;
pub use options::Options;
pub(crate) use order::Order;
pub use param::Param;
pub(crate) use param::enum_words;
pub use parameter::Parameter;
pub use signature::Signature;
pub(crate) use signature::{AxisUse, Bounded, Guarded};
pub(crate) use suitability::Cause;
pub use suitability::{Reason, Score, Suitability, Validator};
pub use test_call::TestCall;
pub(crate) use test_call::TestInput;
pub use timings::Timing;
pub(crate) use timings::{Evidence, Timed, TimedClass};
pub use value::{FromValue, Value};

use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Form, Input, Operand};
use crate::program::Function;
use name::Name;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Operations by name, each with its algorithms. A context owns one.
///
/// Built-in names yield. If an extension registers `sum`, that name reaches the extension's operation
/// from then on, while `vkarray::sum` and [`Array::sum`](crate::Array::sum) still reach ours. The same
/// holds for the names of algorithms.
///
/// Wherever an algorithm is named, the name may also spell a level and a kernel shape, as `exact-columns-wide` does for `columns`.
/// A pin may add the values of a [variant](crate::extend::Variant), as in `columns-wide group=64`.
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
    /// The position of each entry, by every name that reaches it.
    names: FxHashMap<String, usize>,
    /// The position of the entry that applies each element function.
    functions: FxHashMap<&'static Function, usize>,
    /// The position of the entry that evaluates any expression.
    evaluator: usize,
    /// The namespace of the operations and algorithms that are being added.
    namespace: Option<&'static str>,
    /// Whether the algorithms that are being added are pure.
    is_pure: bool,
    /// Sees each call once its algorithm is chosen.
    pub(crate) observers: Vec<Observer>,
    /// For each captured program that the profile knows, by its fingerprint: the names of the compiler's passes that slow it down.
    pub(crate) overruled: FxHashMap<u64, Vec<String>>,
}

pub(crate) type Observer = Arc<dyn Fn(&Call<'_>) + Send + Sync>;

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
        let (entries, names, functions, evaluator, namespace, is_pure, observers) =
            Default::default();
        Self {
            entries,
            names,
            functions,
            evaluator,
            namespace,
            is_pure,
            observers,
            overruled: FxHashMap::default(),
        }
    }

    /// Names each operation and algorithm that `add` adds `namespace::NAME`. It answers to its plain
    /// name too, unless something outside a namespace has that, or takes it later.
    ///
    /// # Errors
    /// The errors of `add`.
    pub(crate) fn in_namespace(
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
    /// The errors of `add`.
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
        self.add_held(unchecked::held(operation))
    }

    #[inline(never)]
    fn add_held(&mut self, operation: Arc<dyn Operation>) -> Result<()> {
        let (signature, position) = (Signature::of(&*operation)?, self.entries.len());
        let others = self.entries.iter_mut().map(|entry| &mut entry.name);
        let name = Name::claim(self.namespace, operation.name(), others)?;
        self.names.insert(name.full.clone(), position);
        self.names.insert(name.shortest().to_owned(), position);
        match signature.function {
            Some(function) => drop(self.functions.entry(function).or_insert(position)),
            // An extension may have copied that signature, and must not take over every expression by it.
            None if signature.is_elementwise && self.namespace.is_some() => {
                self.evaluator = position
            }
            None => {}
        }
        self.entries.push(Entry::new(name, operation, signature));
        Ok(())
    }

    /// Puts `operation` in the place of the general one of its name. That keeps its algorithms, its pin and its derivative rule.
    pub(crate) fn replace_operation(&mut self, operation: impl Operation) -> Result<()> {
        let operation = unchecked::held(operation);
        let (signature, entry) = (Signature::of(&*operation)?, self.entry_mut(operation.name())?);
        if !entry.name.prefix().is_empty() || entry.signature.streams {
            return Err(entry
                .invalid("it is built in, or is no general operation, so it cannot be replaced"));
        }
        (entry.operation, entry.signature) = (operation, Arc::new(signature));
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
        entry.set_enabled(entry.pin_for(algorithm)?, enabled);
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
        entry.pinned = Some(entry.pinned_by(algorithm)?);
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

    /// The operation of this name. Without the feature `conformance`, its methods for checking and tuning are the defaults.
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

    /// The names of an operation's candidates: each algorithm in each of its [named variants](Algorithm::named_variants).
    ///
    /// # Errors
    /// [`Error::UnknownOperation`].
    pub fn candidates(&self, operation: &str) -> Result<Vec<String>> {
        Ok(self.entry(operation)?.candidate_names())
    }

    /// One of an operation's algorithms, for another to build on.
    ///
    /// # Errors
    /// [`Error::UnknownOperation`] or [`Error::UnknownAlgorithm`].
    pub fn algorithm(&self, operation: &str, name: &str) -> Result<Arc<dyn Algorithm>> {
        let entry = self.entry(operation)?;
        let pin = entry.pin_for(name)?;
        let algorithm = entry.slots[pin.slot].algorithm.clone();
        if pin.wanted == Form::default() {
            return Ok(algorithm);
        }
        Ok(Arc::new(closures::fixed(algorithm, pin.wanted, name)))
    }

    /// Replaces all timings. Each class comes with the name of its operation. Those of unknown operations are skipped.
    pub(crate) fn set_timings(&mut self, classes: Vec<(&str, TimedClass)>) {
        for entry in &mut self.entries {
            entry.timings = Arc::default();
        }
        for (operation, class) in classes {
            if let Ok(entry) = self.entry_mut(operation) {
                Arc::make_mut(&mut entry.timings).insert(class);
            }
        }
    }

    /// The order that stores the elements of `input`: as `dtype` and in `output`, if those are given.
    pub(crate) fn evaluation(
        &self,
        input: Input,
        dtype: Option<DType>,
        autodiff: Autodiff,
        output: Option<&Operand>,
    ) -> Order<'_> {
        let options = Options { dtype, autodiff, ..Options::default() };
        Order::new(
            self.evaluator(),
            [input].into(),
            options,
            output.map_or(&[], std::slice::from_ref),
        )
    }

    /// The operation that evaluates an expression of several steps, or of one that is no operation.
    pub(crate) fn evaluator(&self) -> &Entry {
        &self.entries[self.evaluator]
    }

    /// The position of one of this registry's entries, which [`Self::entry_at`] takes.
    pub(crate) fn position_of(&self, entry: &Entry) -> usize {
        (std::ptr::from_ref(entry).addr() - self.entries.as_ptr().addr()) / size_of::<Entry>()
    }

    pub(crate) fn entry_at(&self, position: usize) -> &Entry {
        &self.entries[position]
    }

    pub(crate) fn entry(&self, name: &str) -> Result<&Entry> {
        Ok(&self.entries[self.position(name)?])
    }

    #[inline(never)]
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
