//! The device, the driver and the processor that timings were made on.

use crate::device::Capabilities;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct DeviceKey {
    device: String,
    driver: String,
    pub(super) driver_version: u32,
    /// The processor of a CPU driver, whose device has the same name on all of them. It needs version 3 of the format.
    #[serde(skip_serializing_if = "Option::is_none")]
    processor: Option<String>,
}

/// How well a profile's device matches a context's, from the worst on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    /// The profile was made on this device, under another version of its driver.
    OtherVersion,
    /// The profile has this device's names and driver version, and is from a release that did not store the processor.
    UnknownProcessor,
    Same,
}

impl DeviceKey {
    pub(super) fn of(device: &Capabilities) -> Self {
        Self {
            device: device.name().to_owned(),
            driver: device.driver().to_owned(),
            driver_version: device.driver_version(),
            processor: device.is_software().then(processor),
        }
    }

    /// The lowest version of the format that holds the key.
    pub(super) fn version(&self) -> u32 {
        if self.processor.is_some() { 3 } else { 1 }
    }

    /// How timings made on this bear on `ours`, if at all.
    pub(super) fn likeness(&self, ours: &Self) -> Option<Likeness> {
        let is_same_build = (&self.device, &self.driver, self.driver_version)
            == (&ours.device, &ours.driver, ours.driver_version);
        if self.processor != ours.processor {
            (is_same_build && self.processor.is_none()).then_some(Likeness::UnknownProcessor)
        } else if is_same_build {
            Some(Likeness::Same)
        } else {
            self.lasting_words().eq(ours.lasting_words()).then_some(Likeness::OtherVersion)
        }
    }

    /// The words of the names that an update leaves alone. A device's name may hold a version, as in `llvmpipe (LLVM 15.0.6, 256 bits)`.
    /// A driver's name ends where its first version begins.
    fn lasting_words(&self) -> impl Iterator<Item = &str> {
        let has_digit = |word: &str| word.contains(|letter: char| letter.is_ascii_digit());
        let of_device = self
            .device
            .split_whitespace()
            .filter(move |word| !(has_digit(word) && word.contains('.')));
        of_device
            .chain([""])
            .chain(self.driver.split_whitespace().take_while(move |word| !has_digit(word)))
    }
}

impl fmt::Display for DeviceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.device, self.driver)?;
        self.processor.iter().try_for_each(|processor| write!(f, ", on {processor}"))
    }
}

/// The processor's name, with its family and model. A virtual machine gives several generations one name.
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
fn processor() -> String {
    let cpu = raw_cpuid::CpuId::new();
    let name = cpu
        .get_processor_brand_string()
        .map(|brand| brand.as_str().trim().to_owned())
        .unwrap_or_default();
    let (family, model) =
        cpu.get_feature_info().map_or((0, 0), |info| (info.family_id(), info.model_id()));
    format!("{name} (family {family}, model {model})")
}

/// The architecture, with the maker and the design of the first core where Linux tells them.
#[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
fn processor() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name| {
        info.lines()
            .find_map(|line| Some(line.strip_prefix(name)?.trim_start_matches(['\t', ' ', ':'])))
    };
    let fields = ["CPU implementer", "CPU part"].into_iter().filter_map(field);
    Vec::from_iter([std::env::consts::ARCH].into_iter().chain(fields)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::{DeviceKey, Likeness};

    #[test]
    fn only_versions_may_differ() {
        let key = |device: &str, driver: &str, processor: Option<&str>| DeviceKey {
            device: device.into(),
            driver: driver.into(),
            driver_version: 1,
            processor: processor.map(Into::into),
        };
        let lavapipe = |llvm, bits, mesa, processor| {
            key(
                &format!("llvmpipe (LLVM {llvm}, {bits} bits)"),
                &format!("llvmpipe Mesa {mesa} (LLVM {llvm})"),
                processor,
            )
        };
        let ours = lavapipe("23.1.1", 256, "26.2.3", Some("Zen 5"));
        let radeon = |model, driver| key(&format!("AMD Radeon RX {model}"), driver, None);
        for (theirs, ours, expected) in [
            (lavapipe("15.0.6", 256, "22.3.6", Some("Zen 5")), &ours, Some(Likeness::OtherVersion)),
            (lavapipe("23.1.1", 256, "26.2.3", None), &ours, Some(Likeness::UnknownProcessor)),
            (lavapipe("23.1.1", 256, "26.2.3", Some("Zen 3")), &ours, None),
            (lavapipe("23.1.1", 128, "26.2.3", Some("Zen 5")), &ours, None),
            (lavapipe("15.0.6", 256, "22.3.6", None), &ours, None),
            (
                radeon(6800, "radv Mesa 24.0.1-1ubuntu2"),
                &radeon(6800, "radv Mesa 25.1.0 (git-abc)"),
                Some(Likeness::OtherVersion),
            ),
            (radeon(6700, "radv Mesa 24.0.1"), &radeon(6800, "radv Mesa 25.1.0"), None),
            (
                radeon(6800, "AMD open-source driver 2024.Q1"),
                &radeon(6800, "radv Mesa 25.1.0"),
                None,
            ),
        ] {
            assert!(theirs.likeness(ours) == expected, "{theirs}");
        }
    }
}
