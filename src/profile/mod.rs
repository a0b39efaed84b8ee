//! Timings as JSON. `docs/tuning.md` specifies the format.

mod device_key;
mod loading;
mod stored;
mod tuned_class;

pub use loading::Loaded;
pub use tuned_class::TunedClass;

use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::registry::{Class, Timing};
use device_key::DeviceKey;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use stored::{ClassKey, Row};

const FORMAT: &str = "vkarray-profile";
const VERSION: u32 = 3;
const WHAT: &str = "the profile";
/// Timings by device and by class of call. One profile can hold those of many devices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile(BTreeMap<DeviceKey, Tuned>);

/// What a profile has for one device.
#[derive(Clone, Debug, Default, PartialEq)]
struct Tuned {
    classes: BTreeMap<ClassKey, Vec<Row>>,
    /// For each captured program, by its fingerprint in hexadecimal: the names of the compiler's passes to leave out.
    programs: BTreeMap<String, Vec<String>>,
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
    /// Any needs version 3 of the format.
    #[serde(default)]
    programs: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Entry {
    class: ClassKey,
    timings: Vec<Row>,
}

impl Profile {
    /// The longest text that [`Self::from_json`] takes. The standard sweep makes about 1 MiB.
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
        for Section { made_on, classes, programs } in devices {
            let classes = classes.into_iter().map(|entry| (entry.class, entry.timings));
            profile.add(made_on, Tuned { classes: classes.collect(), programs });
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
        let section = |(device, Tuned { classes, programs }): (&DeviceKey, &Tuned)| {
            let classes = list(classes.iter().map(entry), 2);
            let programs = if programs.is_empty() {
                String::new()
            } else {
                format!(",\n  \"programs\":{}", line(programs))
            };
            format!(r#"{{"made_on":{},"classes":{classes}{programs}}}"#, line(device))
        };
        let classes = self.0.values().flat_map(|tuned| &tuned.classes);
        let needed =
            classes.flat_map(|(key, rows)| rows.iter().map(Row::version).chain([key.version()]));
        let of_programs = self.0.values().filter(|tuned| !tuned.programs.is_empty()).map(|_| 3);
        let version = needed
            .chain(of_programs)
            .chain(self.0.keys().map(DeviceKey::version))
            .fold(1, u32::max);
        let devices = list(self.0.iter().map(section), 1);
        format!(r#"{{"format":"{FORMAT}","version":{version},"devices":{devices}}}"#) + "\n"
    }

    /// Adds the timings of `newer`. Where both have a class on one device, those of `newer` replace
    /// ours, since times compare only within a run.
    pub fn merge(&mut self, newer: Self) {
        newer.0.into_iter().for_each(|(device, tuned)| self.add(device, tuned));
    }

    fn add(&mut self, device: DeviceKey, Tuned { classes, programs }: Tuned) {
        let own = self.0.entry(device).or_default();
        own.classes.extend(classes);
        own.programs.extend(programs);
    }

    /// Sets the passes to leave out of the program with this `fingerprint`, on `device`.
    pub(crate) fn insert_program(
        &mut self,
        device: &Capabilities,
        fingerprint: u64,
        left_out: Vec<String>,
    ) {
        self.0
            .entry(DeviceKey::of(device))
            .or_default()
            .programs
            .insert(format!("{fingerprint:016x}"), left_out);
    }

    /// Every class of every device, in a fixed order.
    pub fn classes(&self) -> impl Iterator<Item = TunedClass> {
        self.0.iter().flat_map(|(device, Tuned { classes, .. })| {
            classes.iter().map(move |(key, rows)| {
                let mut timings: Vec<_> = rows.iter().filter_map(Row::timing).collect();
                timings.sort_by_key(|timing| timing.time);
                TunedClass {
                    device: device.to_string(),
                    operation: key.operation.clone(),
                    kind: key.kind(),
                    log2_sizes: key.log2_sizes(),
                    log2_batch: key.log2_batch.unwrap_or(0),
                    timings,
                }
            })
        })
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
        let classes = &mut self.0.entry(DeviceKey::of(device)).or_default().classes;
        classes.insert(ClassKey::of(operation, class), rows);
    }
}
