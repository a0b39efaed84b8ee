//! The named scopes that a thread is inside.

use super::label::c_string;
use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::Arc;

thread_local! {
    static CURRENT: RefCell<Scopes> = const { RefCell::new(Scopes(None)) };
}

/// Nested scopes, outermost first. Each entry into a scope allocates its name anew, so the address of a name tells two scopes
/// with equal names apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Scopes(Option<Arc<[Arc<CStr>]>>);

/// Puts the thread's earlier scopes back when it is dropped.
struct Leaving(Scopes);

impl Scopes {
    /// The scopes that this thread is inside.
    pub(crate) fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or_default()
    }

    /// Runs `work` with this thread inside one more scope.
    pub(crate) fn inside<T>(name: &str, work: impl FnOnce() -> T) -> T {
        let _leaving = Leaving(Self::current().followed_by(&[c_string(name).into()]).install());
        work()
    }

    pub(crate) fn names(&self) -> &[Arc<CStr>] {
        self.0.as_deref().unwrap_or_default()
    }

    /// These scopes, and then the `inner` ones.
    pub(in crate::device) fn followed_by(&self, inner: &[Arc<CStr>]) -> Self {
        if inner.is_empty() {
            self.clone()
        } else {
            Self(Some([self.names(), inner].concat().into()))
        }
    }

    /// How many of the outermost scopes these have in common with `other`.
    pub(crate) fn shared_with(&self, other: &Self) -> usize {
        self.names()
            .iter()
            .zip(other.names())
            .take_while(|(own, other)| Arc::ptr_eq(own, other))
            .count()
    }

    /// Makes these the thread's scopes, and returns those that it had.
    fn install(self) -> Self {
        CURRENT.try_with(|current| current.replace(self)).unwrap_or_default()
    }
}

impl Drop for Leaving {
    fn drop(&mut self) {
        std::mem::take(&mut self.0).install();
    }
}
