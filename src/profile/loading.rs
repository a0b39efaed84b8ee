//! Giving a context the timings that a profile has for its device.

use super::Profile;
use super::device_key::{DeviceKey, Likeness};
use super::stored::{ClassKey, Row};
use crate::array::Context;
use crate::registry::{Entry, Registry, TimedClass, Timing};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// What [`Profile::load_across_drivers`] has given a context.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loaded {
    /// The classes that the profile has for the device. With none, the context is as it was.
    pub classes: usize,
    /// How many of those were timed under another version of the driver.
    pub of_other_drivers: usize,
    /// What the classes name that the context does not know, such as ``the operation `blur` ``, with control characters
    /// escaped. Those timings stay in the profile, and are not used.
    pub unknown: BTreeSet<String>,
}

impl Profile {
    /// Makes this the profile of `gpu`, and returns how many classes it has for that device and that very version of its driver.
    /// If there are none, it is ignored, with a warning. For a profile that you ship, prefer [`Self::load_across_drivers`].
    pub fn load(&self, gpu: &Context) -> usize {
        self.load_from(Likeness::UnknownProcessor, gpu).classes
    }

    /// Like [`Self::load`], but a class that was not timed under this version of the driver is taken from the nearest version that
    /// has it. There, a candidate needs a larger gain to take the default's place.
    pub fn load_across_drivers(&self, gpu: &Context) -> Loaded {
        self.load_from(Likeness::OtherVersion, gpu)
    }

    /// Makes `gpu` choose by scores again.
    pub fn unload(gpu: &Context) {
        gpu.adjust(|registry| {
            registry.set_timings(Vec::new());
            registry.overruled.clear();
        });
    }

    /// Loads the classes of the devices that are at least this like that of `gpu`.
    fn load_from(&self, least: Likeness, gpu: &Context) -> Loaded {
        let ours = DeviceKey::of(gpu.device());
        let alike = self.0.iter().filter_map(|(key, classes)| {
            Some((key.likeness(&ours).filter(|&own| own >= least)?, key, classes))
        });
        let mut alike: Vec<_> = alike.collect();
        alike.sort_by_key(|&(likeness, key, _)| {
            (likeness, Reverse(key.driver_version.abs_diff(ours.driver_version)))
        });
        // A better match comes later, and replaces what an earlier one has.
        let (mut classes, mut programs) = (BTreeMap::new(), BTreeMap::new());
        for (likeness, _, own) in alike {
            programs.extend(own.programs.iter().filter_map(|(key, names)| {
                Some((u64::from_str_radix(key, 16).ok()?, names.clone()))
            }));
            classes.extend(
                own.classes
                    .iter()
                    .map(|(key, rows)| (key, (rows, likeness == Likeness::OtherVersion))),
            );
        }
        if classes.is_empty() && programs.is_empty() {
            tracing::warn!(
                device = gpu.device().name(),
                "ignoring a profile made for another device or driver"
            );
            return Loaded::default();
        }
        let mut unknown = BTreeSet::new();
        gpu.adjust(|registry| {
            let usable = classes.iter().filter_map(|(&key, &(rows, is_of_another_driver))| {
                let timings = known_timings(key, rows, registry, &mut unknown)?;
                Some((
                    key.operation.as_str(),
                    TimedClass::new(key.class()?, timings, is_of_another_driver),
                ))
            });
            registry.set_timings(usable.collect());
            registry.overruled =
                programs.into_iter().filter(|(_, names)| !names.is_empty()).collect();
        });
        if !unknown.is_empty() {
            tracing::warn!(?unknown, "the profile names what this context does not know");
        }
        let of_other_drivers =
            classes.values().filter(|(_, is_of_another_driver)| *is_of_another_driver).count();
        Loaded { classes: classes.len(), of_other_drivers, unknown }
    }
}

/// The timings of a class, if `registry` has its operation. What it lacks is added to `unknown`. The timings of an unknown
/// algorithm are kept, for when that is registered.
fn known_timings(
    key: &ClassKey,
    rows: &[Row],
    registry: &Registry,
    unknown: &mut BTreeSet<String>,
) -> Option<Vec<Timing>> {
    let mut note =
        |what: &str, name: &str| unknown.insert(format!("the {what} `{}`", name.escape_debug()));
    if key.class().is_none() {
        note("class", &key.kind());
    }
    let Ok(entry) = registry.entry(&key.operation) else {
        note("operation", &key.operation);
        return None;
    };
    let timings: Vec<_> =
        rows.iter().filter_map(Row::timing).map(|timing| migrated(timing, entry)).collect();
    for Timing { algorithm, variant, .. } in &timings {
        // Only a call can tell which variants an extension offers, so those are left to `explain`.
        match entry.find(algorithm) {
            None => note("algorithm", &format!("{}/{algorithm}", key.operation)),
            Some(pin) if entry.slots[pin.slot].is_built_in() && !variant.changes_only_walk() => {
                note("variant", &format!("{}/{algorithm}{variant}", key.operation))
            }
            Some(_) => false,
        };
    }
    Some(timings)
}

/// `timing` under the name that its candidate has today. The elementwise `contiguous` recorded the same commands as
/// `broadcast`, which has taken its place; so did `scalar-broadcast` for a function of one argument.
fn migrated(mut timing: Timing, entry: &Entry) -> Timing {
    if entry.signature.is_elementwise() && entry.find(&timing.algorithm).is_none() {
        let renamed = timing.algorithm.replace("contiguous", "broadcast");
        timing.algorithm = renamed.replace("scalar-broadcast", "broadcast");
    }
    timing
}
