//! Classes and timings as a profile stores them.

use crate::launch::Variant;
use crate::ops::reduce::GIVEN_MEAN;
use crate::registry::{Class, Regime, Timing, Traits};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

const REGIMES: [(Regime, &str); 5] = [
    (Regime::Dense, "dense"),
    (Regime::Scalar, "scalar"),
    (Regime::Along, "along"),
    (Regime::Across, "across"),
    (Regime::Strided, "strided"),
];

/// A class of calls as it is stored. Names stay text, so that what this release does not know survives a merge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ClassKey {
    pub(super) operation: String,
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
    /// A batch needs version 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) log2_batch: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Row {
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
    /// Whether the candidate was left out of the final. That needs version 3.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    provisional: bool,
    kernel: String,
    /// The median time. Null marks a wrong candidate, so a missing field must be an error, and not null.
    #[serde(deserialize_with = "Option::deserialize")]
    pub(super) ns: Option<u64>,
    noise_ns: u64,
}

impl ClassKey {
    pub(super) fn of(operation: &str, Class { traits, size }: &Class) -> Self {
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
            log2_batch: Some(size[3]).filter(|&size| size != 0),
            tags: traits.tags.iter().filter(|&tag| tag != GIVEN_MEAN).cloned().collect(),
        }
    }

    pub(super) fn class(&self) -> Option<Class> {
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
        let [outputs, elements, third] = self.log2_sizes();
        Some(Class { traits, size: [outputs, elements, third, self.log2_batch.unwrap_or(0)] })
    }

    /// The lowest version of the format that holds the class.
    pub(super) fn version(&self) -> u32 {
        if self.log2_batch.is_some() {
            3
        } else {
            1 + u32::from(self.log2_third.is_some() || !self.tags.is_empty())
        }
    }

    pub(super) fn log2_sizes(&self) -> [u8; 3] {
        [self.log2_outputs, self.log2_elements, self.log2_third.unwrap_or(0)]
    }

    pub(super) fn kind(&self) -> String {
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
    pub(super) fn of(timing: &Timing) -> Self {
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
            provisional: timing.is_provisional,
            kernel: format!("{:x}", timing.digest),
            ns: timing.time.map(nanoseconds),
            noise_ns: nanoseconds(timing.noise),
        }
    }

    /// The lowest version of the format that holds the row.
    pub(super) fn version(&self) -> u32 {
        if self.provisional || !self.values.is_empty() { 3 } else { 1 }
    }

    pub(super) fn timing(&self) -> Option<Timing> {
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
            is_provisional: self.provisional,
            digest: u64::from_str_radix(&self.kernel, 16).ok()?,
        })
    }
}
