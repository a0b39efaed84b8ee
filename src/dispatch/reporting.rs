//! Where the calls of a thread report an index that is out of range.

use std::cell::RefCell;

thread_local! {
    static CURRENT: RefCell<Reporting> = const { RefCell::new(Reporting::ToContext) };
}

/// Where this thread's calls report an index or a key that is out of range.
#[derive(Clone)]
pub(crate) enum Reporting {
    /// To whoever next reads from the context.
    ToContext,
    /// Nowhere: the indices are made up, or another call has checked them.
    Off,
    /// In this word, of the device that the calls are on.
    #[cfg(feature = "conformance")]
    Into(crate::device::Buffer),
}

/// Puts the earlier setting back when it is dropped.
#[must_use]
pub(crate) struct Scope(Reporting);

impl Reporting {
    pub(crate) fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or(Self::ToContext)
    }

    pub(crate) fn is_off() -> bool {
        matches!(Self::current(), Self::Off)
    }

    /// Makes this the thread's setting, until the scope is dropped.
    pub(crate) fn enter(self) -> Scope {
        Scope(self.install())
    }

    fn install(self) -> Self {
        CURRENT.try_with(|current| current.replace(self)).unwrap_or(Self::ToContext)
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        std::mem::replace(&mut self.0, Reporting::Off).install();
    }
}
