//! The optional parts of Vulkan that the library can use.

use std::ffi::{CStr, CString};

/// Optional features and extensions: those worth enabling, or those that the host did enable. The
/// library works with none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Features {
    float64: bool,
    timeline_semaphores: bool,
    debug_utils: bool,
    cooperative_matrix: bool,
    integer_dot_product: bool,
    extensions: Vec<CString>,
}

impl Features {
    /// No feature and no extension.
    pub fn none() -> Self {
        Self::default()
    }

    /// Sets `shaderFloat64`, without which f64 arithmetic is done in software.
    pub fn float64(self, float64: bool) -> Self {
        Self { float64, ..self }
    }

    /// Sets `timelineSemaphore`.
    pub fn timeline_semaphores(self, timeline_semaphores: bool) -> Self {
        Self { timeline_semaphores, ..self }
    }

    /// Sets the instance extension `VK_EXT_debug_utils`. With it, each dispatch is labelled with its
    /// algorithm.
    pub fn debug_utils(self, debug_utils: bool) -> Self {
        Self { debug_utils, ..self }
    }

    /// Sets `cooperativeMatrix`, together with all that kernels need to use it: `vulkanMemoryModel`, `vulkanMemoryModelDeviceScope`,
    /// `shaderFloat16`, `shaderInt8` and `computeFullSubgroups`.
    pub fn cooperative_matrix(self, cooperative_matrix: bool) -> Self {
        Self { cooperative_matrix, ..self }
    }

    /// Sets `shaderIntegerDotProduct`.
    pub fn integer_dot_product(self, integer_dot_product: bool) -> Self {
        Self { integer_dot_product, ..self }
    }

    /// Adds device extensions. Any that the library has no use for are ignored.
    pub fn extensions<'a>(mut self, names: impl IntoIterator<Item = &'a CStr>) -> Self {
        self.extensions.extend(names.into_iter().map(CStr::to_owned));
        self
    }

    /// Whether `shaderFloat64` is set.
    pub fn has_float64(&self) -> bool {
        self.float64
    }

    /// Whether `timelineSemaphore` is set.
    pub fn has_timeline_semaphores(&self) -> bool {
        self.timeline_semaphores
    }

    /// Whether `VK_EXT_debug_utils` is set.
    pub fn has_debug_utils(&self) -> bool {
        self.debug_utils
    }

    /// Whether `cooperativeMatrix` is set, with the features that go with it.
    pub fn has_cooperative_matrix(&self) -> bool {
        self.cooperative_matrix
    }

    /// Whether `shaderIntegerDotProduct` is set.
    pub fn has_integer_dot_product(&self) -> bool {
        self.integer_dot_product
    }

    /// The device extensions.
    pub fn extension_names(&self) -> impl Iterator<Item = &CStr> {
        self.extensions.iter().map(CString::as_c_str)
    }

    pub(in crate::device) fn has_extension(&self, name: &CStr) -> bool {
        self.extension_names().any(|enabled| enabled == name)
    }
}
