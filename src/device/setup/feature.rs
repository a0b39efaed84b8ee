//! What a kernel may need and a device may lack.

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
}

impl Feature {
    const ALL: [Self; 9] = [
        Self::Float64,
        Self::SubgroupBasic,
        Self::SubgroupVote,
        Self::SubgroupArithmetic,
        Self::SubgroupBallot,
        Self::SubgroupShuffle,
        Self::SubgroupShuffleRelative,
        Self::SubgroupClustered,
        Self::SubgroupQuad,
    ];
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Float64 => "float64",
            Self::SubgroupBasic => "subgroup-basic",
            Self::SubgroupVote => "subgroup-vote",
            Self::SubgroupArithmetic => "subgroup-arithmetic",
            Self::SubgroupBallot => "subgroup-ballot",
            Self::SubgroupShuffle => "subgroup-shuffle",
            Self::SubgroupShuffleRelative => "subgroup-shuffle-relative",
            Self::SubgroupClustered => "subgroup-clustered",
            Self::SubgroupQuad => "subgroup-quad",
        })
    }
}

/// A bit for each [`Feature`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct FeatureSet(u16);

impl FeatureSet {
    pub(crate) fn subgroups() -> Self {
        Feature::ALL.into_iter().filter(|&feature| feature != Feature::Float64).collect()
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
        Feature::ALL.into_iter().filter(move |&feature| self.contains(feature))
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
        for (position, feature) in self.iter().enumerate() {
            write!(f, "{}{feature}", if position == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}
