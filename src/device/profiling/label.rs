//! The name of the call that a dispatch belongs to.

use std::ffi::CString;

/// Which call a dispatch belongs to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Label {
    pub(crate) operation: String,
    /// The candidate that ran, or empty for a call that has no algorithms. If the dispatch is from a call that this algorithm made,
    /// that call follows, as in `tiles-narrow > sum/columns-narrow`.
    pub(crate) algorithm: String,
    /// The dtypes and the shapes of the operands, with the axes and the parameters.
    pub(crate) shapes: String,
}

impl Label {
    /// The label of a call that has no algorithms to choose among.
    pub(crate) fn plain(operation: &str, shapes: String) -> Self {
        Self { operation: operation.to_owned(), algorithm: String::new(), shapes }
    }

    /// The label of the dispatches that check the indices of a call of `operation`, before its algorithm runs.
    pub(crate) fn of_checks(operation: &str) -> Self {
        Self { algorithm: "checks".to_owned(), ..Self::plain(operation, String::new()) }
    }

    /// This call's label, for a dispatch of a call that its algorithm made.
    pub(crate) fn around(&self, inner: &Self) -> Self {
        Self { algorithm: format!("{} > {}", self.algorithm, inner.name()), ..self.clone() }
    }

    /// The operation and its algorithm, such as `mean/whole-wide`.
    pub(crate) fn name(&self) -> String {
        let separator = if self.algorithm.is_empty() { "" } else { "/" };
        [&self.operation, separator, &self.algorithm].concat()
    }

    /// The text that a debugger shows.
    pub(in crate::device) fn for_debuggers(&self) -> CString {
        c_string(&format!("vkarray {}", self.name()))
    }
}

/// `text` for Vulkan, with a space in place of each NUL.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}
