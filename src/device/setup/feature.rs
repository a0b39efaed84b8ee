//! What a kernel may need and a device may lack.

use ash::vk::{
    self, PhysicalDeviceSubgroupProperties as SubgroupProperties, SubgroupFeatureFlags as Flags,
};
use std::fmt;

/// An optional ability of a device. Each `Subgroup` one is the GLSL extension
/// `GL_KHR_shader_subgroup_...` of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// Arithmetic on `double`.
    Float64,
    /// `subgroupElect`, subgroup barriers and `gl_SubgroupID`. The other kinds need it too.
    SubgroupBasic,
    /// `subgroupAll`, `subgroupAny` and `subgroupAllEqual`.
    SubgroupVote,
    /// Reductions and scans, such as `subgroupAdd`.
    SubgroupArithmetic,
    /// Ballots, their masks, and broadcasts.
    SubgroupBallot,
    /// `subgroupShuffle` and `subgroupShuffleXor`.
    SubgroupShuffle,
    /// `subgroupShuffleUp` and `subgroupShuffleDown`.
    SubgroupShuffleRelative,
    /// Reductions within clusters, such as `subgroupClusteredAdd`.
    SubgroupClustered,
    /// Exchanges among four invocations, such as `subgroupQuadSwapDiagonal`.
    SubgroupQuad,
    /// `VK_KHR_cooperative_matrix`, which built-in products of f16 and of bytes use.
    CooperativeMatrix,
    /// `VK_KHR_shader_integer_dot_product`, which built-in products of bytes use.
    IntegerDotProduct,
}

/// Every feature in the order of its declaration, with its name in messages and the flag by which
/// Vulkan reports it. Only those of subgroups have one.
const FEATURES: [(Feature, &str, Option<Flags>); 11] = [
    (Feature::Float64, "float64", None),
    (Feature::SubgroupBasic, "subgroup-basic", Some(Flags::BASIC)),
    (Feature::SubgroupVote, "subgroup-vote", Some(Flags::VOTE)),
    (Feature::SubgroupArithmetic, "subgroup-arithmetic", Some(Flags::ARITHMETIC)),
    (Feature::SubgroupBallot, "subgroup-ballot", Some(Flags::BALLOT)),
    (Feature::SubgroupShuffle, "subgroup-shuffle", Some(Flags::SHUFFLE)),
    (Feature::SubgroupShuffleRelative, "subgroup-shuffle-relative", Some(Flags::SHUFFLE_RELATIVE)),
    (Feature::SubgroupClustered, "subgroup-clustered", Some(Flags::CLUSTERED)),
    (Feature::SubgroupQuad, "subgroup-quad", Some(Flags::QUAD)),
    (Feature::CooperativeMatrix, "cooperative-matrix", None),
    (Feature::IntegerDotProduct, "integer-dot-product", None),
];

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, name, _) = FEATURES[*self as usize];
        f.pad(name)
    }
}

/// A set of [`Feature`]s, as a bit for each.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct FeatureSet(u16);

impl FeatureSet {
    /// Every feature that takes subgroups.
    pub(crate) fn subgroups() -> Self {
        FEATURES
            .into_iter()
            .filter_map(|(feature, _, flag)| flag.and(Some(feature)))
            .chain([Feature::CooperativeMatrix])
            .collect()
    }

    /// The features that a physical device reports. Subgroup operations are among its properties, so
    /// unlike f64 they need no enabling.
    pub(super) fn reported(has_float64: bool, subgroup: &SubgroupProperties<'_>) -> Self {
        let computes = subgroup.supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
        let is_offered = |flag| computes && subgroup.supported_operations.contains(flag);
        let present = FEATURES.into_iter().filter(|&(_, _, flag)| flag.is_some_and(is_offered));
        present
            .map(|(feature, ..)| feature)
            .chain(has_float64.then_some(Feature::Float64))
            .collect()
    }

    pub(crate) fn contains(self, feature: Feature) -> bool {
        self.0 & Self::from(feature).0 != 0
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn with(self, other: impl Into<Self>) -> Self {
        Self(self.0 | other.into().0)
    }

    pub(crate) fn without(self, other: impl Into<Self>) -> Self {
        Self(self.0 & !other.into().0)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Feature> {
        let all = FEATURES.into_iter().map(|(feature, ..)| feature);
        all.filter(move |&feature| self.contains(feature))
    }
}

impl From<Feature> for FeatureSet {
    fn from(feature: Feature) -> Self {
        Self(1 << feature as u16)
    }
}

impl FromIterator<Feature> for FeatureSet {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        features.into_iter().fold(Self::default(), Self::with)
    }
}

impl fmt::Debug for FeatureSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl fmt::Display for FeatureSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("no optional feature");
        }
        let names: Vec<_> = self.iter().map(|feature| feature.to_string()).collect();
        f.write_str(&names.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_enum() {
        for (position, (feature, ..)) in FEATURES.into_iter().enumerate() {
            assert_eq!(feature as usize, position);
        }
    }
}
