//! What a check that passed has covered, and what the predicates kept it from.

use super::case::Case;
use crate::launch::{Input, Variant};
use crate::registry::Call;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// The most distinct refusals that are kept, which bounds the memory of a long check.
const MAX_REFUSALS: usize = 4096;

/// What a [`Check`](super::Check) has covered. It prints a few lines for each algorithm: the dtypes, ranks, layouts, values of parameters,
/// variants and lengths that passed, and those that its predicate always refused, with the reason.
#[derive(Clone, Debug, Default)]
pub struct Coverage(pub(super) Vec<(String, Tally)>);

/// The calls of one candidate.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    /// The number of calls that passed.
    pub(super) calls: usize,
    passed: BTreeSet<Trait>,
    /// The traits of each call that the predicate refused, with its reason.
    refused: BTreeSet<(Vec<Trait>, String)>,
    /// The sizes on both sides of which a call passed.
    pub(super) edges: BTreeSet<usize>,
}

/// One thing that is true of a call, such as a dtype that it has.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Trait {
    sort: Sort,
    value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    DTypes,
    Ranks,
    Inputs,
    Outputs,
    Parameters,
    Variants,
}

impl Coverage {
    /// The number of calls that passed, of all the algorithms together.
    pub fn calls(&self) -> usize {
        self.0.iter().map(|(_, tally)| tally.calls).sum()
    }
}

impl Tally {
    pub(super) fn note_passed(&mut self, traits: Vec<Trait>) {
        self.calls += 1;
        self.passed.extend(traits);
    }

    pub(super) fn note_refused(&mut self, traits: Vec<Trait>, reason: &str) {
        if self.refused.len() < MAX_REFUSALS {
            self.refused.insert((traits, reason.to_owned()));
        }
    }

    pub(super) fn has_refusals(&self) -> bool {
        !self.refused.is_empty()
    }

    /// The traits that only refused calls had, by the commonest reason. A call counts only if it had just one such trait.
    fn always_refused(&self) -> BTreeMap<String, BTreeSet<&Trait>> {
        let mut reasons = BTreeMap::<_, BTreeMap<&str, usize>>::new();
        for (traits, reason) in &self.refused {
            if let [only] =
                Vec::from_iter(traits.iter().filter(|own| !self.passed.contains(own)))[..]
            {
                *reasons.entry(only).or_default().entry(reason).or_default() += 1;
            }
        }
        let mut by_reason = BTreeMap::<_, BTreeSet<_>>::new();
        for (own, counts) in reasons {
            let reason =
                counts.into_iter().max_by_key(|&(_, count)| count).map_or("", |(reason, _)| reason);
            // Reasons that differ only in the dtype that they name share a line.
            let general = if own.sort == Sort::DTypes {
                reason.replace(&format!(" {} ", own.value), " that ")
            } else {
                reason.to_owned()
            };
            by_reason.entry(general).or_default().insert(own);
        }
        by_reason
    }
}

/// What is true of `call`, which was made from `case`, and runs with the values of `variant`.
pub(super) fn traits(call: &Call<'_>, case: &Case, variant: &Variant) -> Vec<Trait> {
    let mut all = BTreeSet::new();
    let mut add = |sort, value: String| all.insert(Trait { sort, value });
    add(Sort::Ranks, call.input().shape().len().to_string());
    add(Sort::Outputs, case.output.map_or("new".to_owned(), |form| form.to_string()));
    for input in call.inputs() {
        add(Sort::DTypes, input.dtype().to_string());
        add(Sort::Inputs, layout_of(input).to_owned());
    }
    let is_extent = |name| call.signature().notes.sizing_parameters.contains(&name);
    for (name, value) in case.parameters.iter().filter(|(name, _)| !is_extent(name)) {
        add(Sort::Parameters, format!("{name}={value}"));
    }
    if !variant.is_plain() {
        add(Sort::Variants, variant.to_string().trim_start().to_owned());
    }
    all.into_iter().collect()
}

fn layout_of(input: &Input) -> &'static str {
    match input.as_operand().map(|operand| operand.layout()) {
        _ if input.as_number().is_some() => "number",
        _ if input.is_computed() => "expression",
        Some(layout) if layout.is_virtual() => "virtual",
        Some(layout) if layout.is_contiguous() => {
            if layout.offset() == 0 {
                "dense"
            } else {
                "offset"
            }
        }
        Some(layout) if !layout.has_repeats() => "strided",
        _ => "broadcast",
    }
}

/// A phrase for each sort among `traits`, such as `dtypes f16, f32`. With `counts_variants`, those are counted, and not listed.
fn phrases<'a>(traits: impl IntoIterator<Item = &'a Trait>, counts_variants: bool) -> Vec<String> {
    let mut by_sort = BTreeMap::<_, Vec<_>>::new();
    for Trait { sort, value } in traits {
        by_sort.entry(*sort).or_default().push(value.as_str());
    }
    let phrase = |(sort, values): (Sort, Vec<&str>)| match sort {
        Sort::Variants if counts_variants => format!("{} variants", values.len()),
        _ => format!("{} {}", format!("{sort:?}").to_lowercase(), values.join(", ")),
    };
    by_sort.into_iter().map(phrase).collect()
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for (subject, tally) in &self.0 {
            if tally.calls == 0 {
                let reasons =
                    BTreeSet::from_iter(tally.refused.iter().map(|(_, reason)| reason.as_str()));
                lines.push(format!(
                    "{subject} took no call: {}",
                    Vec::from_iter(reasons).join("; ")
                ));
                continue;
            }
            lines.push(format!("{subject} passed {} calls", tally.calls));
            lines.extend(phrases(&tally.passed, true).iter().map(|phrase| format!("  {phrase}")));
            let edges: Vec<_> = tally.edges.iter().map(usize::to_string).collect();
            lines.extend(
                (!edges.is_empty())
                    .then(|| format!("  lengths on both sides of {}", edges.join(", "))),
            );
            let refused = tally.always_refused().into_iter();
            lines.extend(refused.map(|(reason, traits)| {
                format!("  always refused: {} ({reason})", phrases(traits, false).join("; "))
            }));
        }
        f.write_str(&lines.join("\n"))
    }
}
