//! The Khronos validation layer, with its synchronization checks.

use super::physical::offers;
use crate::device::{failed, missing, quirks::layer_setting};
use crate::error::Result;
use ash::{Entry, Instance, ext, vk};
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub(super) const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// Receives each warning and error of the layer.
pub(crate) type Reporter = Arc<dyn Fn(&str) + Send + Sync>;

/// The structure that turns on synchronization validation in a layer too old for
/// `VK_EXT_layer_settings`.
pub(super) fn older_checks() -> vk::ValidationFeaturesEXT<'static> {
    const CHECKS: &[vk::ValidationFeatureEnableEXT] =
        &[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
    vk::ValidationFeaturesEXT::default().enabled_validation_features(CHECKS)
}

/// The settings that turn on synchronization validation, or `None` if the installed layer is too
/// old to take settings. Fails if no layer is installed.
pub(super) fn settings(entry: &Entry) -> Result<Option<[vk::LayerSettingEXT<'static>; 2]>> {
    // SAFETY: a query by name.
    let available = unsafe { entry.enumerate_instance_extension_properties(Some(LAYER)) };
    let available = available.map_err(|code| match code {
        vk::Result::ERROR_LAYER_NOT_PRESENT => {
            let remedy = "install the Vulkan validation layers";
            missing("validation", "VK_LAYER_KHRONOS_validation", remedy)
        }
        _ => failed("vkEnumerateInstanceExtensionProperties")(code),
    })?;
    // Without the second setting, newer layers do not track what shaders read and write.
    let turn_on = |name| layer_setting(LAYER, name, vk::LayerSettingTypeEXT::BOOL32, &vk::TRUE);
    let settings = [c"validate_sync", c"syncval_shader_accesses_heuristic"].map(turn_on);
    Ok(offers(&available, ext::layer_settings::NAME).then_some(settings))
}

/// Forwards the layer's messages to a [`Reporter`]. It must be dropped before its instance.
pub(super) struct Messenger {
    functions: ext::debug_utils::Instance,
    raw: vk::DebugUtilsMessengerEXT,
    /// Boxed, because the layer holds its address.
    _reporter: Box<Reporter>,
}

impl Messenger {
    pub(super) fn new(entry: &Entry, instance: &Instance, reporter: Reporter) -> Result<Self> {
        use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
        let reporter = Box::new(reporter);
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(forward))
            .user_data(std::ptr::from_ref::<Reporter>(&reporter).cast_mut().cast());
        let functions = ext::debug_utils::Instance::new(entry, instance);
        // SAFETY: the instance has the extension, and the reporter lives as long as the messenger.
        let raw = unsafe { functions.create_debug_utils_messenger(&info, None) }
            .map_err(failed("vkCreateDebugUtilsMessengerEXT"))?;
        Ok(Self { functions, raw, _reporter: reporter })
    }
}

impl Drop for Messenger {
    fn drop(&mut self) {
        // SAFETY: the instance drops its messenger first.
        unsafe { self.functions.destroy_debug_utils_messenger(self.raw, None) };
    }
}

unsafe extern "system" fn forward(
    _severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    reporter: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that `Messenger::new` gave it.
    let (message, reporter) =
        unsafe { ((*data).message_as_c_str(), &*reporter.cast::<Reporter>()) };
    let message = message.unwrap_or_default().to_string_lossy();
    // A panic must not unwind into the driver. The panic hook has reported it already.
    drop(catch_unwind(AssertUnwindSafe(|| reporter(&message))));
    vk::FALSE
}
