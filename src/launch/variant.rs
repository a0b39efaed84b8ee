//! The ways in which one algorithm can run: its level, its kernel shape, and a value on each of its axes.

use super::{Accuracy, Direction, Walk};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

const LEVEL_PREFIXES: [(Accuracy, &str); 2] =
    [(Accuracy::Compensated, "compensated-"), (Accuracy::Exact, "exact-")];
const SHAPE_SUFFIXES: [(KernelShape, &str); 2] =
    [(KernelShape::Wide, "-wide"), (KernelShape::Narrow, "-narrow")];

/// The two shapes that most built-in kernels come in. Both run on any device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelShape {
    /// For GPUs: wide workgroups, coalesced vector loads, and trees in shared memory.
    Wide,
    /// For CPU drivers: workgroups of one vector's width, long runs, and no barriers.
    Narrow,
}

/// One way to run an algorithm. The default leaves everything to the algorithm and the dispatcher.
///
/// The level and the shape are part of a candidate's name, as in `exact-columns-wide`. The named values follow that, as in
/// `tiles ROWS=4 local_size_x=16`. A [`Family`](crate::extend::Family) lists their combinations, and
/// [`Kernel::varied`](super::Kernel::varied) makes them a kernel's constants. Three names change the [`Walk`] of the built-in
/// skeletons: `group`, `doublings` and `width`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    /// The accuracy level, for an algorithm that has a more accurate accumulator beside its usual one.
    pub level: Option<Accuracy>,
    /// The kernel shape, for an algorithm that comes in both.
    pub shape: Option<KernelShape>,
    /// `None` if there are no values, so that the usual variant takes no allocation.
    values: Option<Arc<BTreeMap<Cow<'static, str>, i64>>>,
}

/// The part of a [`Variant`] that a candidate's name spells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Form {
    pub(crate) level: Option<Accuracy>,
    pub(crate) shape: Option<KernelShape>,
}

impl Variant {
    pub(crate) const GROUP: &str = "group";
    pub(crate) const DOUBLINGS: &str = "doublings";
    pub(crate) const WIDTH: &str = "width";

    /// Sets the [`level`](Self::level).
    #[must_use]
    pub fn with_level(self, level: Accuracy) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Sets the [`shape`](Self::shape).
    #[must_use]
    pub fn with_shape(self, shape: KernelShape) -> Self {
        Self { shape: Some(shape), ..self }
    }

    /// Sets the value of this name. A flag is 0 or 1.
    #[must_use]
    pub fn with(mut self, name: impl Into<Cow<'static, str>>, value: impl Into<i64>) -> Self {
        Arc::make_mut(self.values.get_or_insert_default()).insert(name.into(), value.into());
        self
    }

    /// Sets `group`, the invocations in a workgroup of a walk.
    #[must_use]
    pub fn with_group(self, group: u32) -> Self {
        self.with(Self::GROUP, group)
    }

    /// Sets `doublings`: how many times to double the work of an invocation, which is the steps and the rounds of a walk, or the span of streams; if
    /// negative, how many times to halve it. 0 sets nothing.
    #[must_use]
    pub fn with_doublings(self, doublings: i8) -> Self {
        if doublings == 0 { self } else { self.with(Self::DOUBLINGS, doublings) }
    }

    /// Sets `width`, the elements that an invocation of a walk loads at a time. Below 4, there are no vector loads.
    #[must_use]
    pub fn with_width(self, width: u32) -> Self {
        self.with(Self::WIDTH, width)
    }

    /// The value of this name, if the variant has one.
    pub fn value(&self, name: &str) -> Option<i64> {
        self.values.as_ref()?.get(name).copied()
    }

    /// Each name with its value, sorted by name.
    pub fn values(&self) -> impl Iterator<Item = (&str, i64)> {
        self.values.iter().flat_map(|values| values.iter()).map(|(name, &value)| (&**name, value))
    }

    /// Whether it has no values, and so is its candidate as that runs by default.
    pub(crate) fn is_plain(&self) -> bool {
        self.values.is_none()
    }

    pub(crate) fn has_values_of(&self, other: &Self) -> bool {
        self.values == other.values
    }

    /// Whether each of its values changes a walk. Every walk gives a right result, whatever those are.
    pub(crate) fn changes_only_walk(&self) -> bool {
        self.values().all(|(name, _)| [Self::GROUP, Self::DOUBLINGS, Self::WIDTH].contains(&name))
    }

    pub(crate) fn form(&self) -> Form {
        Form { level: self.level, shape: self.shape }
    }

    /// This variant's values, at the level and in the shape of `form`.
    pub(crate) fn in_form(&self, Form { level, shape }: Form) -> Self {
        Self { level, shape, values: self.values.clone() }
    }

    /// Splits a text such as `tiles ROWS=4` into the name, and the variant with the values that follow it.
    pub(crate) fn split_values(mut text: &str) -> (&str, Self) {
        let mut variant = Self::default();
        while let Some((rest, last)) = text.trim_end().rsplit_once(' ')
            && let Some((name, value)) = last.split_once('=')
            && let Some(value) = value.parse().ok().or(value.parse::<bool>().ok().map(i64::from))
            && variant.value(name).is_none()
        {
            (text, variant) = (rest.trim_end(), variant.with(name.to_owned(), value));
        }
        (text, variant)
    }

    /// How many times `doublings` doubles a walk's work, within what any walk can use.
    pub(crate) fn doublings(&self) -> i8 {
        self.value(Self::DOUBLINGS).unwrap_or(0).clamp(-8, 8) as i8
    }

    /// `walk`, with this variant's changes.
    pub(crate) fn apply(&self, walk: Walk) -> Walk {
        let count = |name| self.value(name).map(|value| value.clamp(0, u32::MAX.into()) as u32);
        let (doublings, width) = (self.doublings(), count(Self::WIDTH));
        let factor = 1 << doublings.unsigned_abs();
        let scaled = |items: usize| {
            if doublings < 0 { items.div_ceil(factor) } else { items.saturating_mul(factor) }
        };
        let walk = match walk.direction {
            Direction::Streams => {
                walk.span(scaled(walk.span as usize).min(u32::MAX as usize) as u32)
            }
            _ => walk.steps(scaled(walk.run)).rounds(scaled(walk.rounds)),
        };
        Walk {
            group: count(Self::GROUP).unwrap_or(walk.group),
            block: width.map_or(walk.block, |width| width / 4),
            scalar_loads: width.is_some_and(|width| width < 4),
            ..walk
        }
    }
}

/// Prints the values, such as ` ROWS=4 local_size_x=16`, to follow a candidate's name. The two together are a valid pin.
impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

impl Form {
    /// Whether a candidate with this level and shape is among those that a pin for `wanted` allows. A pin
    /// with a shape and no level allows only the usual accumulator, and one with neither allows every
    /// candidate.
    pub(crate) fn answers_to(self, wanted: Self) -> bool {
        let has_level = self.level.unwrap_or_default() == wanted.level.unwrap_or_default();
        match wanted.shape {
            Some(_) => has_level && self.shape == wanted.shape,
            None => has_level || wanted.level.is_none(),
        }
    }

    /// The name of `algorithm` at this level and in this shape, such as `exact-columns-wide` for `columns`.
    pub(crate) fn spell(self, algorithm: &str) -> String {
        let prefix = LEVEL_PREFIXES.iter().find(|(level, _)| self.level == Some(*level));
        let suffix = SHAPE_SUFFIXES.iter().find(|(shape, _)| self.shape == Some(*shape));
        [prefix.map_or("", |found| found.1), algorithm, suffix.map_or("", |found| found.1)].concat()
    }

    /// Splits a candidate's name into its form and its algorithm's name, which undoes [`Self::spell`].
    pub(crate) fn split(mut name: &str) -> (Self, &str) {
        let mut form = Self::default();
        if let Some(&(level, prefix)) = LEVEL_PREFIXES.iter().find(|(_, own)| name.starts_with(own))
        {
            (form.level, name) = (Some(level), &name[prefix.len()..]);
        }
        if let Some(&(shape, suffix)) = SHAPE_SUFFIXES.iter().find(|(_, own)| name.ends_with(own)) {
            (form.shape, name) = (Some(shape), &name[..name.len() - suffix.len()]);
        }
        (form, name)
    }
}
