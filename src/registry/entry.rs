//! One registered operation, with its algorithms.

use super::name::Name;
use super::timings::Timings;
use super::{Algorithm, Operation, Score, Signature};
use crate::error::{Error, Result};
use std::{any::Any, sync::Arc};

#[derive(Clone)]
pub(crate) struct Entry {
    pub(super) name: Name,
    pub(crate) operation: Arc<dyn Operation>,
    pub(crate) signature: Arc<Signature>,
    /// In the order of registration.
    pub(crate) slots: Vec<Slot>,
    /// A position among those.
    pub(crate) pinned: Option<usize>,
    pub(crate) timings: Arc<Timings>,
    /// What a later module keeps with the operation: its derivative rule.
    pub(crate) attachment: Option<Arc<dyn Any + Send + Sync>>,
}

/// One registered algorithm.
#[derive(Clone)]
pub(crate) struct Slot {
    name: Name,
    pub(crate) algorithm: Arc<dyn Algorithm>,
    pub(crate) top_score: Score,
    pub(crate) enabled: bool,
    pub(crate) is_pure: bool,
}

impl Slot {
    pub(crate) fn name(&self) -> &str {
        self.name.shortest()
    }
}

impl Entry {
    pub(super) fn new(name: Name, operation: Arc<dyn Operation>, signature: Signature) -> Self {
        let (slots, pinned, timings, attachment) = Default::default();
        Self { name, operation, signature: Arc::new(signature), slots, pinned, timings, attachment }
    }

    pub(crate) fn name(&self) -> &str {
        self.name.shortest()
    }

    /// The position of the algorithm of this name.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.slots.iter().position(|slot| slot.name.answers_to(name))
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| Error::UnknownAlgorithm {
            operation: self.name().to_owned(),
            name: name.to_owned(),
            known: self.slots.iter().map(|slot| slot.name().to_owned()).collect(),
        })
    }

    pub(super) fn add(
        &mut self,
        space: Option<&str>,
        algorithm: Arc<dyn Algorithm>,
        is_pure: bool,
    ) -> Result<()> {
        let others = self.slots.iter_mut().map(|slot| &mut slot.name);
        let name = Name::claim(space, algorithm.name(), others).map_err(|_| {
            Error::DuplicateName { name: format!("{}/{}", self.name(), algorithm.name()) }
        })?;
        self.slots.push(Slot {
            name,
            top_score: algorithm.top_score(),
            algorithm,
            enabled: true,
            is_pure,
        });
        Arc::make_mut(&mut self.timings).forget_positions();
        Ok(())
    }

    pub(super) fn replace(&mut self, algorithm: Arc<dyn Algorithm>, is_pure: bool) -> Result<()> {
        let position = self.position(algorithm.name())?;
        let slot = &mut self.slots[position];
        (slot.top_score, slot.algorithm, slot.is_pure) =
            (algorithm.top_score(), algorithm, is_pure);
        Arc::make_mut(&mut self.timings).forget_positions();
        Ok(())
    }
}
