//! One registered operation, with its algorithms.

use super::name::Name;
use super::timings::Timings;
use super::{Algorithm, Operation, Score, Signature};
use crate::error::{Error, Result};
use crate::launch::{Form, Variant};
use crate::short_sort::sort_short;
use std::any::Any;
use std::cmp::Reverse;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Entry {
    pub(super) name: Name,
    pub(crate) operation: Arc<dyn Operation>,
    pub(crate) signature: Arc<Signature>,
    /// The algorithms, in the order of their registration.
    pub(crate) slots: Vec<Slot>,
    pub(crate) pinned: Option<Pinned>,
    pub(crate) timings: Arc<Timings>,
    /// The derivative rule that a user has added, whose type belongs to a later module.
    pub(crate) rule: Option<Arc<dyn Any + Send + Sync>>,
}

/// One registered algorithm.
#[derive(Clone)]
pub(crate) struct Slot {
    name: Name,
    pub(crate) algorithm: Arc<dyn Algorithm>,
    pub(crate) top_score: Score,
    /// The algorithm's [named variants](Algorithm::named_variants).
    pub(crate) forms: Vec<Form>,
    /// The named variants that refuse every call.
    pub(crate) disabled: Vec<Form>,
    pub(crate) is_pure: bool,
    /// Whether another algorithm has taken the place, and the name, of the one that was registered first.
    is_replaced: bool,
}

/// One named variant of one algorithm, which is what the dispatcher scores and a profile times.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Candidate {
    /// The algorithm's position in its entry.
    pub(crate) slot: usize,
    pub(crate) form: Form,
}

/// What an algorithm's name asks for. Where it leaves the level or the shape open, it reaches several candidates.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Pin {
    pub(crate) slot: usize,
    pub(crate) wanted: Form,
}

/// A pin, with the values that it gives the candidate.
#[derive(Clone, PartialEq)]
pub(crate) struct Pinned {
    pub(crate) pin: Pin,
    pub(crate) values: Variant,
}

impl Slot {
    fn new(name: Name, algorithm: Arc<dyn Algorithm>, is_pure: bool) -> Self {
        let (top_score, forms) =
            (algorithm.top_score(), algorithm.named_variants().iter().map(Variant::form).collect());
        Self {
            name,
            algorithm,
            top_score,
            forms,
            disabled: Vec::new(),
            is_pure,
            is_replaced: false,
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.name.shortest()
    }

    /// Whether the algorithm is the library's, even if the operation is not.
    pub(crate) fn is_built_in(&self) -> bool {
        !self.name.prefix().is_empty()
    }

    /// Whether the algorithm's code is an extension's.
    pub(crate) fn is_foreign(&self) -> bool {
        self.is_replaced || !self.is_built_in()
    }
}

impl Entry {
    pub(super) fn new(name: Name, operation: Arc<dyn Operation>, signature: Signature) -> Self {
        let (slots, pinned, timings, rule) = Default::default();
        Self { name, operation, signature: Arc::new(signature), slots, pinned, timings, rule }
    }

    pub(crate) fn name(&self) -> &str {
        self.name.shortest()
    }

    /// The plain name of the operation, if it is the library's.
    pub(crate) fn built_in_name(&self) -> Option<&str> {
        (!self.name.prefix().is_empty()).then(|| self.name.plain())
    }

    /// The refusal of a call of this operation.
    pub(crate) fn invalid(&self, cause: impl Into<String>) -> Error {
        Error::invalid(self.name(), cause)
    }

    /// The candidates that `pin` reaches, the cheapest level first.
    pub(crate) fn reached_by(&self, Pin { slot, wanted }: Pin) -> impl Iterator<Item = Candidate> {
        let forms = self.slots[slot].forms.iter().filter(move |own| own.answers_to(wanted));
        forms.map(move |&form| Candidate { slot, form })
    }

    /// Every candidate. Of two that have the same score for a call, the later is preferred.
    pub(crate) fn candidates(&self) -> Vec<Candidate> {
        let pins = (0..self.slots.len()).map(|slot| Pin { slot, wanted: Form::default() });
        let mut all: Vec<_> = pins.flat_map(|pin| self.reached_by(pin)).collect();
        sort_short(&mut all, |candidate| Reverse(candidate.form.level));
        all
    }

    /// The shortest name that reaches `candidate`, such as `exact-columns-wide`.
    pub(crate) fn name_of(&self, Candidate { slot, form }: Candidate) -> String {
        let name = &self.slots[slot].name;
        let spelt = form.spell(name.plain());
        let is_ours = self.find(&spelt).is_some_and(|pin| pin.slot == slot);
        if is_ours { spelt } else { format!("{}{spelt}", name.prefix()) }
    }

    /// What `name` asks for: an algorithm, or some of its named variants.
    pub(crate) fn find(&self, name: &str) -> Option<Pin> {
        if let Some(slot) = self.slots.iter().position(|slot| slot.name.answers_to(name)) {
            return Some(Pin { slot, wanted: Form::default() });
        }
        let (prefix, spelt) = name.split_at(name.rfind("::").map_or(0, |at| at + 2));
        let (wanted, plain) = Form::split(spelt);
        let is_it =
            |own: &Name| own.plain() == plain && (prefix.is_empty() || own.prefix() == prefix);
        let slots = (0..self.slots.len()).filter(|&slot| is_it(&self.slots[slot].name));
        slots.map(|slot| Pin { slot, wanted }).find(|&pin| self.reached_by(pin).next().is_some())
    }

    pub(super) fn candidate_names(&self) -> Vec<String> {
        self.candidates().into_iter().map(|candidate| self.name_of(candidate)).collect()
    }

    /// [`Self::find`], with an error that offers the nearest names.
    pub(crate) fn pin_for(&self, name: &str) -> Result<Pin> {
        self.find(name).ok_or_else(|| Error::UnknownAlgorithm {
            operation: self.name().to_owned(),
            name: name.to_owned(),
            known: self.candidate_names(),
        })
    }

    /// [`Self::pin_for`] of a name that the values of a variant may follow.
    pub(crate) fn pinned_by(&self, text: &str) -> Result<Pinned> {
        let (name, values) = if self.find(text).is_some() {
            (text, Variant::default())
        } else {
            Variant::split_values(text)
        };
        Ok(Pinned { pin: self.pin_for(name)?, values })
    }

    pub(super) fn set_enabled(&mut self, pin: Pin, enabled: bool) {
        let reached: Vec<_> = self.reached_by(pin).map(|candidate| candidate.form).collect();
        let disabled = &mut self.slots[pin.slot].disabled;
        disabled.retain(|form| !reached.contains(form));
        disabled.extend(reached.into_iter().filter(|_| !enabled));
    }

    pub(super) fn add(
        &mut self,
        space: Option<&str>,
        algorithm: Arc<dyn Algorithm>,
        is_pure: bool,
    ) -> Result<()> {
        let others = self.slots.iter_mut().map(|slot| &mut slot.name);
        let Ok(name) = Name::claim(space, algorithm.name(), others) else {
            return Err(Error::DuplicateName {
                name: format!("{}/{}", self.name(), algorithm.name()),
            });
        };
        self.slots.push(Slot::new(name, algorithm, is_pure));
        Arc::make_mut(&mut self.timings).forget_candidates();
        Ok(())
    }

    /// An algorithm that is named after some variants of another takes the place of those alone.
    pub(super) fn replace(&mut self, algorithm: Arc<dyn Algorithm>, is_pure: bool) -> Result<()> {
        let pin = self.pin_for(algorithm.name())?;
        if pin.wanted != Form::default() {
            self.set_enabled(pin, false);
            return self.add(None, algorithm, is_pure);
        }
        let slot = &mut self.slots[pin.slot];
        let disabled = std::mem::take(&mut slot.disabled);
        *slot = Slot {
            disabled,
            is_replaced: true,
            ..Slot::new(slot.name.clone(), algorithm, is_pure)
        };
        Arc::make_mut(&mut self.timings).forget_candidates();
        Ok(())
    }
}
