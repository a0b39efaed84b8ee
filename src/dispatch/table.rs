//! Prints an `Explanation` as a table: a row for each set of candidates, with `*` at the chosen one.

use super::Decision;
use super::by_profile::Shown;
use super::explanation::{Explanation, Verdict};
use crate::registry::{Timing, describe_axes};
use crate::table::{self, Column};
use std::fmt;

/// A row names as many of its algorithms as fit in this many letters, and counts the others.
const ROOM_FOR_NAMES: usize = 36;

/// The columns: the algorithms' names, their score or their reason to refuse, and the profile's times.
const COLUMNS: [Column; 3] = [Column::left(0).growing_to(62), Column::left(9), Column::left(0)];

/// Algorithms that record the same plan, or that refuse the call for the same reason.
struct Row<'a> {
    names: Vec<&'a str>,
    verdict: String,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_full = f.alternate();
        let rows = self.rows(in_full);
        let cells = |Row { names, verdict }: &Row<'_>| {
            let mark = if self.chosen() == Some(names[0]) { '*' } else { ' ' };
            vec![format!("{mark} {}", label(names, in_full)), verdict.clone(), self.times(names)]
        };
        writeln!(f, "{}", self.call)?;
        table::lines(&COLUMNS, rows.iter().map(cells))
            .try_for_each(|line| writeln!(f, "{line}"))?;
        self.candidates.iter().try_for_each(|candidate| self.write_variants(candidate, f))?;
        self.write_sources(f)?;
        if let Some(plan) = &self.plan {
            writeln!(f, "plan: {plan}")?;
        }
        let name = match &self.chosen {
            Ok(name) => name,
            Err(error) => return write!(f, "none chosen: {error}"),
        };
        let by = match self.decision {
            Decision::Pin => "pin",
            _ if self.is_changed_by_profile() => "profile",
            _ => "score",
        };
        write!(f, "chosen by {by}: {name}{}", self.variant)?;
        if self.decision == Decision::Profile && !self.is_changed_by_profile() {
            write!(f, " (the profile has nothing clearly faster)")?;
        }
        Ok(())
    }
}

impl Explanation {
    /// The table's rows: first the candidates that take the call, from the best score down, and then those
    /// that refuse it. Unless `in_full`, one row holds all that are in reserve, which means that they take
    /// the call, were not chosen, and offer the tuner nothing to time.
    fn rows(&self, in_full: bool) -> Vec<Row<'_>> {
        let (mut rows, mut reserves) = (Vec::<Row<'_>>::new(), Vec::new());
        for mut twins in self.groups() {
            twins.sort_by_key(|twin| self.chosen() != Some(&twin.name));
            let is_idle = |twin: &&Verdict| twin.is_reserve && self.chosen() != Some(&twin.name);
            let names = twins.iter().map(|twin| twin.name.as_str());
            match twins[0].suitability {
                _ if !in_full && twins.iter().all(is_idle) => reserves.extend(names),
                Ok(score) => rows.push(Row { names: names.collect(), verdict: score.to_string() }),
                Err(_) => {}
            }
        }
        if !reserves.is_empty() {
            let verdict = "in reserve: not worth timing for this call".to_owned();
            rows.push(Row { names: reserves, verdict });
        }
        // An extension's algorithms are registered last. Going backwards puts them first in their row, where
        // `label` does not cut them off.
        for Verdict { name, suitability, .. } in self.candidates.iter().rev() {
            let Err(reason) = suitability else { continue };
            let verdict = format!("unsuitable: {reason}");
            match rows.iter_mut().find(|row| row.verdict == verdict) {
                Some(row) => row.names.push(name),
                None => rows.push(Row { names: vec![name], verdict }),
            }
        }
        rows
    }

    /// Writes what is unusual about the profile's timings, if anything is.
    fn write_sources(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shown { ignored, neighbours, is_of_another_driver, .. } = &self.profile;
        if *neighbours > 0 {
            writeln!(
                f,
                "profile: {neighbours} classes around this one decide; the times are the nearest's"
            )?;
        }
        if *is_of_another_driver {
            writeln!(
                f,
                "profile: timed under another version of the driver, so a gain must be larger"
            )?;
        }
        if !ignored.is_empty() {
            let names: Vec<_> = ignored.iter().map(String::as_str).collect();
            writeln!(
                f,
                "profile: not using the times of {}, which are unknown or have changed",
                label(&names, f.alternate())
            )?;
        }
        Ok(())
    }

    /// Writes a line with the axes of a candidate's variants, if it has any. With `{:#}`, a line follows for each variant.
    fn write_variants(
        &self,
        Verdict { name, variants, .. }: &Verdict,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        if variants.is_empty() {
            return Ok(());
        }
        writeln!(f, "variants of {name}: {}, of {}", variants.len(), describe_axes(variants))?;
        for variant in if f.alternate() { &variants[..] } else { &[] } {
            let timed = self
                .timings()
                .iter()
                .find(|timing| timing.algorithm == *name && timing.variant.has_values_of(variant));
            let time = timed.map(|timing| format!("  {}", time_of(timing))).unwrap_or_default();
            writeln!(f, "  {name}{variant}{time}")?;
        }
        Ok(())
    }

    /// The cell with the profile's times for `twins`: the time as they run by default, the time of the
    /// fastest variant if that is another, and each variant that gave a wrong result.
    fn times(&self, twins: &[&str]) -> String {
        let own = || self.timings().iter().filter(|timing| twins.contains(&&*timing.algorithm));
        let is_plain = |timing: &&Timing| timing.variant.is_plain();
        let fastest = own().find(|timing| timing.time.is_some());
        let wrong = own().filter(|timing| timing.time.is_none());
        let shown = own()
            .find(is_plain)
            .into_iter()
            .chain(fastest.into_iter().chain(wrong).filter(|timing| !is_plain(timing)));
        let show = |timing: &Timing| {
            let with = if timing.variant.is_plain() { "" } else { " with" };
            format!("{}{with}{}", time_of(timing), timing.variant)
        };
        shown.map(show).collect::<Vec<_>>().join("; ")
    }
}

fn time_of(Timing { time, noise, .. }: &Timing) -> String {
    time.map_or_else(|| "found wrong".to_owned(), |time| format!("{time:.1?} ± {noise:.1?}"))
}

/// Joins `names` with commas. Unless `in_full`, those that do not fit are counted, as in `a, b and 3 more`.
fn label(names: &[&str], in_full: bool) -> String {
    let fits = |&count: &usize| in_full || names[..count].join(", ").len() <= ROOM_FOR_NAMES;
    let named = (2..=names.len()).take_while(fits).last().unwrap_or(1);
    match names.split_at(named) {
        (named, []) => named.join(", "),
        (named, others) => format!("{} and {} more", named.join(", "), others.len()),
    }
}
