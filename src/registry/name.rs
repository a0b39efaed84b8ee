//! Names that yield: what is registered in a namespace gives its plain name up to whoever asks.

use crate::error::{Error, Result};

/// The name of an operation, or of an algorithm among those of its operation.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    /// The name with its namespace, if it has one. This always reaches its owner.
    pub(super) full: String,
    /// Where the plain name starts in `full`.
    plain_from: usize,
    /// Whether the plain name is someone else's.
    yielded: bool,
}

impl Name {
    /// A new name beside `others`, of which one in a namespace may yield to it.
    pub(super) fn claim<'a>(
        namespace: Option<&str>,
        plain: &str,
        others: impl Iterator<Item = &'a mut Self>,
    ) -> Result<Self> {
        let full = namespace.map_or_else(|| plain.to_owned(), |space| [space, plain].join("::"));
        let mut holder = None;
        for other in others {
            if other.full == full {
                return Err(Error::DuplicateName { name: plain.to_owned() });
            }
            if other.shortest() == plain {
                holder = Some(other);
            }
        }
        let yielded = namespace.is_some() && holder.is_some();
        if let Some(holder) = holder.filter(|_| !yielded) {
            holder.yielded = true;
        }
        Ok(Self { plain_from: full.len() - plain.len(), full, yielded })
    }

    /// The shortest name that reaches its owner now.
    pub(crate) fn shortest(&self) -> &str {
        if self.yielded { &self.full } else { self.plain() }
    }

    /// The name without its namespace.
    pub(super) fn plain(&self) -> &str {
        &self.full[self.plain_from..]
    }

    /// The namespace followed by `::`, or nothing.
    pub(super) fn prefix(&self) -> &str {
        &self.full[..self.plain_from]
    }

    pub(crate) fn answers_to(&self, name: &str) -> bool {
        name == self.shortest() || name == self.full
    }
}
