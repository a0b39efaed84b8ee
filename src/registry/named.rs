//! A short list of values by name, as a call has for its parameters and its optional inputs.

use smallvec::SmallVec;
use std::borrow::Cow;

/// Values in the order in which they were set. No name occurs twice. Most calls have at most one, which takes no allocation.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Named<T>(pub(crate) SmallVec<[(Cow<'static, str>, T); 1]>);

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<T> Named<T> {
    pub(crate) fn get(&self, name: &str) -> Option<&T> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// Adds `value`, in place of any earlier value of that name.
    pub(crate) fn set(&mut self, name: impl Into<Cow<'static, str>>, value: T) {
        let name = name.into();
        self.remove(&name);
        self.0.push((name, value));
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<T> {
        let position = self.0.iter().position(|(own, _)| own == name)?;
        Some(self.0.remove(position).1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(name, value)| (&**name, value))
    }
}
