//! Timings as JSON. `docs/tuning.md` specifies the format.

mod tuned_class;

pub use tuned_class::TunedClass;

use crate::array::Context;
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::launch::Variant;
use crate::ops::reduce::GIVEN_MEAN;
use crate::registry::{self, Class, Regime, Timing, Traits};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

const FORMAT: &str = "vkarray-profile";
const VERSION: u32 = 3;
const WHAT: &str = "the profile";
const REGIMES: [(Regime, &str); 5] = [
    (Regime::Dense, "dense"),
    (Regime::Scalar, "scalar"),
    (Regime::Along, "along"),
    (Regime::Across, "across"),
    (Regime::Strided, "strided"),
];

/// Timings by device and by class of call. One profile can hold those of many devices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile(BTreeMap<DeviceKey, BTreeMap<ClassKey, Vec<Row>>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct DeviceKey {
    device: String,
    driver: String,
    driver_version: u32,
}

/// A class of calls as it is stored. Names stay text, so that what this release does not know survives a merge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct ClassKey {
    operation: String,
    input: String,
    output: String,
    regime: String,
    accuracy: String,
    fused: bool,
    given_mean: bool,
    log2_outputs: u8,
    log2_elements: u8,
    /// The third size and the tags need version 2 of the format.
    #[serde(skip_serializing_if = "Option::is_none")]
    log2_third: Option<u8>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    algorithm: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doublings: Option<i8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    width: Option<u32>,
    /// The values that the three fields above cannot hold. Any needs version 3 of the format.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    values: BTreeMap<String, i64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    default: bool,
    kernel: String,
    /// The median time. Null marks a wrong candidate, so a missing field must be an error, and not null.
    #[serde(deserialize_with = "Option::deserialize")]
    ns: Option<u64>,
    noise_ns: u64,
}

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Deserialize)]
struct Document {
    devices: Vec<Section>,
}

#[derive(Deserialize)]
struct Section {
    made_on: DeviceKey,
    classes: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    class: ClassKey,
    timings: Vec<Row>,
}

impl Profile {
    /// The longest text that [`Self::from_json`] takes. The standard sweep makes about 200 KiB.
    pub const MAX_BYTES: usize = 64 << 20;

    /// Opens a profile of this release or of any earlier one.
    ///
    /// # Errors
    /// [`Error::InvalidData`] or [`Error::NewerFormat`].
    pub fn from_json(json: &str) -> Result<Self> {
        let invalid = |cause: String| Error::InvalidData { what: WHAT.to_owned(), cause };
        if json.len() > Self::MAX_BYTES {
            return Err(invalid(format!("it is longer than {} bytes", Self::MAX_BYTES)));
        }
        // Windows editors may begin the file with a byte order mark.
        let json = json.strip_prefix('\u{feff}').unwrap_or(json);
        let malformed = |error: serde_json::Error| invalid(error.to_string());
        let Header { format, version } = serde_json::from_str(json).map_err(malformed)?;
        if format != FORMAT || version == 0 {
            return Err(invalid(format!("its format is not {FORMAT}")));
        }
        if version > VERSION.into() {
            return Err(Error::NewerFormat { what: WHAT.to_owned(), version, supported: VERSION });
        }
        let Document { devices } = serde_json::from_str(json).map_err(malformed)?;
        let mut profile = Self::default();
        for Section { made_on, classes } in devices {
            let classes = classes.into_iter().map(|entry| (entry.class, entry.timings));
            profile.0.entry(made_on).or_default().extend(classes);
        }
        Ok(profile)
    }

    /// The profile as JSON, with a line for each timing in a fixed order, so that it diffs well. It has the
    /// lowest version that holds it, so that earlier releases open what they can.
    pub fn to_json(&self) -> String {
        fn line(value: &impl Serialize) -> String {
            serde_json::to_string(value).unwrap_or_default()
        }
        fn list(items: impl Iterator<Item = String>, depth: usize) -> String {
            let lines: Vec<_> =
                items.map(|item| format!("\n{}{item}", "  ".repeat(depth))).collect();
            format!("[{}]", lines.join(","))
        }
        let entry = |(class, rows): (&ClassKey, &Vec<Row>)| {
            format!(r#"{{"class":{},"timings":{}}}"#, line(class), list(rows.iter().map(line), 3))
        };
        let section = |(device, classes): (&DeviceKey, &BTreeMap<_, _>)| {
            let classes = list(classes.iter().map(entry), 2);
            format!(r#"{{"made_on":{},"classes":{classes}}}"#, line(device))
        };
        let mut keys = self.0.values().flat_map(BTreeMap::keys);
        let has_values =
            self.0.values().flat_map(BTreeMap::values).flatten().any(|row| !row.values.is_empty());
        let has_newer_classes = keys.any(|key| key.log2_third.is_some() || !key.tags.is_empty());
        let version = if has_values { 3 } else { 1 + u32::from(has_newer_classes) };
        let devices = list(self.0.iter().map(section), 1);
        format!(r#"{{"format":"{FORMAT}","version":{version},"devices":{devices}}}"#) + "\n"
    }

    /// Adds the timings of `newer`. Where both have a class on one device, those of `newer` replace
    /// ours, since times compare only within a run.
    pub fn merge(&mut self, newer: Self) {
        for (device, classes) in newer.0 {
            self.0.entry(device).or_default().extend(classes);
        }
    }

    /// Makes this the profile of `gpu`, and returns how many classes it has for that device and driver.
    /// If there are none, it is ignored, with a warning.
    pub fn load(&self, gpu: &Context) -> usize {
        let device = DeviceKey::of(gpu.device());
        let Some(classes) = self.0.get(&device).filter(|classes| !classes.is_empty()) else {
            let device = gpu.device().name();
            tracing::warn!(device, "ignoring a profile made for another device or driver");
            return 0;
        };
        gpu.adjust(|registry| {
            let known = classes.iter().filter_map(|(key, rows)| {
                let entry = registry.entry(&key.operation).ok()?;
                let timings =
                    rows.iter().filter_map(Row::timing).map(|timing| migrated(timing, entry));
                Some((key.operation.as_str(), key.class()?, timings.collect()))
            });
            registry.set_timings(known.collect());
        });
        classes.len()
    }

    /// Every class of every device, in a fixed order.
    pub fn classes(&self) -> impl Iterator<Item = TunedClass> {
        self.0.iter().flat_map(|(DeviceKey { device, driver, .. }, classes)| {
            classes.iter().map(move |(key, rows)| {
                let mut timings: Vec<_> = rows.iter().filter_map(Row::timing).collect();
                timings.sort_by_key(|timing| timing.time);
                TunedClass {
                    device: format!("{device}, {driver}"),
                    operation: key.operation.clone(),
                    kind: key.kind(),
                    log2_sizes: key.log2_sizes(),
                    timings,
                }
            })
        })
    }

    /// Makes `gpu` choose by scores again.
    pub fn unload(gpu: &Context) {
        gpu.adjust(|registry| registry.set_timings(Vec::new()));
    }

    /// Sets the timings of one class of an operation on `device`.
    pub(crate) fn insert(
        &mut self,
        device: &Capabilities,
        operation: &str,
        class: &Class,
        timings: &[Timing],
    ) {
        let mut rows: Vec<_> = timings.iter().map(Row::of).collect();
        rows.sort_by_key(|row| row.ns);
        let classes = self.0.entry(DeviceKey::of(device)).or_default();
        classes.insert(ClassKey::of(operation, class), rows);
    }
}

/// `timing` under the name that its candidate has today. The elementwise `contiguous` recorded the same commands as
/// `broadcast`, which has taken its place; so did `scalar-broadcast` for a function of one argument.
fn migrated(mut timing: Timing, entry: &registry::Entry) -> Timing {
    if entry.signature.is_elementwise() && entry.find(&timing.algorithm).is_none() {
        let renamed = timing.algorithm.replace("contiguous", "broadcast");
        timing.algorithm = renamed.replace("scalar-broadcast", "broadcast");
    }
    timing
}

impl DeviceKey {
    fn of(device: &Capabilities) -> Self {
        Self {
            device: device.name().to_owned(),
            driver: device.driver().to_owned(),
            driver_version: device.driver_version(),
        }
    }
}

impl ClassKey {
    fn of(operation: &str, Class { traits, size }: &Class) -> Self {
        let regime = REGIMES.iter().filter(|(regime, _)| *regime == traits.regime);
        Self {
            operation: operation.to_owned(),
            input: traits.input.to_string(),
            output: traits.output.to_string(),
            regime: regime.map(|&(_, name)| name).collect(),
            accuracy: traits.accuracy.to_string(),
            fused: traits.fused,
            given_mean: traits.tags.iter().any(|tag| tag == GIVEN_MEAN),
            log2_outputs: size[0],
            log2_elements: size[1],
            log2_third: Some(size[2]).filter(|&size| size != 0),
            tags: traits.tags.iter().filter(|&tag| tag != GIVEN_MEAN).cloned().collect(),
        }
    }

    fn class(&self) -> Option<Class> {
        let mean = self.given_mean.then(|| GIVEN_MEAN.to_owned());
        let mut tags: Vec<_> = mean.into_iter().chain(self.tags.iter().cloned()).collect();
        tags.sort_unstable();
        let traits = Traits {
            input: self.input.parse().ok()?,
            output: self.output.parse().ok()?,
            regime: REGIMES.iter().find(|named| named.1 == self.regime)?.0,
            accuracy: self.accuracy.parse().ok()?,
            fused: self.fused,
            tags,
        };
        Some(Class { traits, size: self.log2_sizes() })
    }

    fn log2_sizes(&self) -> [u8; 3] {
        [self.log2_outputs, self.log2_elements, self.log2_third.unwrap_or(0)]
    }

    fn kind(&self) -> String {
        let Self { input, output, regime, accuracy, .. } = self;
        let dtypes = if input == output { input.clone() } else { format!("{input}→{output}") };
        let unusual = [
            (accuracy != "fast").then_some(accuracy.as_str()),
            self.fused.then_some("fused"),
            self.given_mean.then_some(GIVEN_MEAN),
        ];
        let words = [dtypes.as_str(), regime].into_iter().chain(unusual.into_iter().flatten());
        words.chain(self.tags.iter().map(String::as_str)).collect::<Vec<_>>().join(" ")
    }
}

impl Row {
    fn of(timing: &Timing) -> Self {
        fn take<T: TryFrom<i64>>(values: &mut BTreeMap<String, i64>, name: &str) -> Option<T> {
            // In its own field, `doublings` of 0 means that it is not set.
            let narrow = T::try_from(*values.get(name).filter(|&&value| value != 0)?).ok()?;
            values.remove(name).and(Some(narrow))
        }
        let mut values =
            timing.variant.values().map(|(name, value)| (name.to_owned(), value)).collect();
        let nanoseconds = |time: Duration| time.as_nanos() as u64;
        Self {
            algorithm: timing.algorithm.clone(),
            group: take(&mut values, Variant::GROUP),
            doublings: take(&mut values, Variant::DOUBLINGS),
            width: take(&mut values, Variant::WIDTH),
            values,
            default: timing.is_default,
            kernel: format!("{:x}", timing.digest),
            ns: timing.time.map(nanoseconds),
            noise_ns: nanoseconds(timing.noise),
        }
    }

    fn timing(&self) -> Option<Timing> {
        let mut variant = Variant::default().with_doublings(self.doublings.unwrap_or(0));
        variant = self.group.into_iter().fold(variant, Variant::with_group);
        variant = self.width.into_iter().fold(variant, Variant::with_width);
        Some(Timing {
            algorithm: self.algorithm.clone(),
            variant: self
                .values
                .iter()
                .fold(variant, |variant, (name, &value)| variant.with(name.clone(), value)),
            time: self.ns.map(Duration::from_nanos),
            noise: Duration::from_nanos(self.noise_ns),
            is_default: self.default,
            digest: u64::from_str_radix(&self.kernel, 16).ok()?,
        })
    }
}
