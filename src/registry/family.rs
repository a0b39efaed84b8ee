//! Lists an algorithm's variants as axes of values.

use crate::error::{Error, Result};
use crate::launch::Variant;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// The most combinations of a family, before its conditions leave any out.
const MAX_COMBINATIONS: u64 = 1 << 16;

/// Named axes of values. Each combination of them is a [`Variant`], which the kit checks, the tuner may time, a pin can
/// name and a profile stores.
///
/// ```
/// use vkarray::extend::Family;
///
/// let tiles = Family::new()
///     .axis("ROWS", [1, 2, 4])
///     .axis("COLUMNS", [1, 2, 4])
///     .only(["ROWS", "COLUMNS"], |[rows, columns]| rows * columns <= 8);
/// assert_eq!(tiles.variants()?.len(), 8);
/// # Ok::<(), vkarray::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Family {
    axes: Vec<(&'static str, Vec<i64>)>,
    conditions: Vec<Condition>,
}

struct Condition {
    /// The axes whose values `holds` gets, in that order.
    axes: Vec<&'static str>,
    holds: Box<Predicate>,
}

type Predicate = dyn Fn(&[i64]) -> bool + Send + Sync;

impl Family {
    /// A family with no axes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an axis of integers or flags. For a kernel, `name` is that of a [constant](crate::extend::Kernel::constant).
    pub fn axis(
        mut self,
        name: &'static str,
        values: impl IntoIterator<Item = impl Into<i64>>,
    ) -> Self {
        let distinct: BTreeSet<i64> =
            values.into_iter().take(MAX_COMBINATIONS as usize + 1).map(Into::into).collect();
        self.axes.push((name, distinct.into_iter().collect()));
        self
    }

    /// Keeps only the combinations whose values on `axes` pass `holds`. Those that a device cannot run need no condition.
    pub fn only<const N: usize>(
        mut self,
        axes: [&'static str; N],
        holds: impl Fn([i64; N]) -> bool + Send + Sync + 'static,
    ) -> Self {
        let holds = Box::new(move |values: &[i64]| values.try_into().is_ok_and(&holds));
        self.conditions.push(Condition { axes: axes.into(), holds });
        self
    }

    /// Every combination that the conditions keep.
    ///
    /// # Errors
    /// An axis is named twice, or not by one word; a condition names no axis; there are over 65536 combinations; or none is kept.
    pub fn variants(&self) -> Result<Vec<Variant>> {
        let position = |name: &str| self.axes.iter().position(|(own, _)| *own == name);
        let mut count = 1u128;
        for (at, (name, values)) in self.axes.iter().enumerate() {
            if position(name) != Some(at) || name.is_empty() || name.contains([' ', '=']) {
                return Err(Error::invalid(
                    "a family",
                    format!("the axis `{name}` is named twice, or not by one word"),
                ));
            }
            count *= values.len() as u128;
            Error::check_limit("a family's number of combinations", count, MAX_COMBINATIONS)?;
        }
        if let Some(name) =
            self.conditions.iter().flat_map(|own| &own.axes).find(|name| position(name).is_none())
        {
            return Err(Error::invalid(
                "a family",
                format!("a condition names `{name}`, which is no axis of {self:?}"),
            ));
        }
        let mut all = vec![Variant::default()];
        for &(name, ref values) in &self.axes {
            let extended = |variant: &Variant| {
                values.iter().map(|&value| variant.clone().with(name, value)).collect::<Vec<_>>()
            };
            all = all.iter().flat_map(extended).collect();
        }
        for Condition { axes, holds } in &self.conditions {
            all.retain(|variant| {
                holds(&Vec::from_iter(axes.iter().filter_map(|name| variant.value(name))))
            });
        }
        if all.is_empty() {
            Err(Error::invalid("a family", format!("no combination of {self:?} is left")))
        } else {
            Ok(all)
        }
    }
}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.axes.iter().map(|(name, values)| (name, values))).finish()
    }
}

/// The axes that `variants` have between them, such as `COLUMNS = 1, 2; ROWS = 1, 2, 4`.
pub(crate) fn describe_axes(variants: &[Variant]) -> String {
    let mut axes = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, value) in variants.iter().flat_map(Variant::values) {
        axes.entry(name).or_default().insert(value);
    }
    let axis = |(name, values): (_, BTreeSet<i64>)| {
        format!("{name} = {}", Vec::from_iter(values.iter().map(i64::to_string)).join(", "))
    };
    axes.into_iter().map(axis).collect::<Vec<_>>().join("; ")
}
