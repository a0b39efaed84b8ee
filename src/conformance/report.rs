//! The report of a run that checks algorithms against the references of their operations, on generated calls.

use super::Failure;
use crate::array::Context;
use crate::device::Capabilities;
use crate::error::Result;
use std::collections::BTreeMap;
use std::fmt;

/// The outcome of checking one algorithm on generated calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// The algorithm got this many calls right.
    Passed(usize),
    /// The algorithm takes none of the generated calls on this device.
    Unchecked,
    /// The algorithm got a call wrong.
    Failed(Failure),
}

/// The verdict on each algorithm that was checked, with what a bug report needs to know of the device. It
/// prints as Markdown.
#[derive(Clone, Debug)]
#[must_use = "a wrong algorithm is in the report, and is not an error"]
pub struct Report {
    pub(super) device: Capabilities,
    /// The operation's name, the algorithm's name and the verdict, for each algorithm that was reached.
    pub(super) verdicts: Vec<(String, String, Verdict)>,
    /// The operation's name and the algorithm's name, for each algorithm that was not reached.
    pub(super) left: Vec<(String, String)>,
}

impl Report {
    /// Each operation and algorithm, with its verdict.
    pub fn verdicts(&self) -> impl Iterator<Item = (&str, &str, &Verdict)> {
        self.verdicts.iter().map(|(operation, name, verdict)| (&**operation, &**name, verdict))
    }

    /// Each operation and algorithm that the run did not reach, because it stopped early, as when its budget
    /// of time ran out.
    pub fn left(&self) -> impl Iterator<Item = (&str, &str)> {
        self.left.iter().map(|(operation, algorithm)| (&**operation, &**algorithm))
    }

    /// Whether the run reached every algorithm.
    pub fn is_complete(&self) -> bool {
        self.left.is_empty()
    }

    /// Each operation and algorithm that failed, with the failure.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str, &Failure)> {
        self.verdicts().filter_map(|(operation, algorithm, verdict)| match verdict {
            Verdict::Failed(failure) => Some((operation, algorithm, failure)),
            _ => None,
        })
    }

    /// Makes each algorithm that failed refuse every call on `gpu`.
    ///
    /// # Errors
    /// An operation or an algorithm that failed is not registered on `gpu`.
    pub fn disable_failures(&self, gpu: &Context) -> Result<()> {
        gpu.configure(|registry| {
            self.failures().try_for_each(|(operation, algorithm, _)| {
                registry.set_enabled(operation, algorithm, false)
            })
        })
    }

    /// Writes the library's version, the platform, and the device with its driver, features and limits.
    fn describe_setting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use std::env::consts::{ARCH, OS};
        let device = &self.device;
        let features: Vec<_> = device.features().map(|feature| feature.to_string()).collect();
        let features = if features.is_empty() { "none".to_owned() } else { features.join(", ") };
        writeln!(f, "vkarray {} on {OS} {ARCH}\n", env!("CARGO_PKG_VERSION"))?;
        writeln!(f, "- Device: {} ({})", device.name(), device.kind())?;
        writeln!(f, "- Driver: {}", device.driver())?;
        writeln!(f, "- Optional features: {features}")?;
        writeln!(
            f,
            "- Limits: workgroups of {}, subgroups of {}, {} bindings of {} bytes\n",
            device.max_group_size(),
            device.subgroup_size(),
            device.max_bindings(),
            device.max_binding_range(),
        )
    }

    /// Writes the list of the algorithms that the run did not reach.
    fn describe_left(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut by_operation = BTreeMap::<_, Vec<_>>::new();
        for (operation, algorithm) in self.left() {
            by_operation.entry(operation).or_default().push(algorithm);
        }
        // Operations with the same algorithms left share a line. The key is `None` for those of which none
        // was reached.
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        for (operation, mut algorithms) in by_operation {
            algorithms.sort_unstable();
            let is_begun = self.verdicts().any(|(begun, ..)| begun == operation);
            lines.entry(is_begun.then_some(algorithms)).or_default().push(operation);
        }
        let count = self.left.len();
        write!(f, "\n\n**Incomplete:** the run was stopped with {count} to go. ")?;
        writeln!(f, "It did not check:")?;
        lines.into_iter().try_for_each(|(algorithms, operations)| {
            let algorithms = algorithms.map_or("any algorithm".to_owned(), |own| own.join(", "));
            write!(f, "\n- of {}: {algorithms}", operations.join(", "))
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unchecked =
            self.verdicts().filter(|(.., verdict)| matches!(verdict, Verdict::Unchecked));
        let unchecked: Vec<_> =
            unchecked.map(|(operation, algorithm, _)| format!("{operation}/{algorithm}")).collect();
        let failed = self.failures().count();
        let passed = self.verdicts.len() - failed - unchecked.len();
        self.describe_setting(f)?;
        write!(f, "{passed} algorithms passed, and {failed} failed.")?;
        if !unchecked.is_empty() {
            write!(f, " These took no generated call: {}.", unchecked.join(", "))?;
        }
        self.failures().try_for_each(|(.., failure)| write!(f, "\n\n- {failure}"))?;
        if self.is_complete() { Ok(()) } else { self.describe_left(f) }
    }
}
