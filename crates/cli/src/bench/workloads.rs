//! Times the named workloads, each beside its floor.

use super::{Bench, note_device, rounded};
use crate::failure::Failure;
use crate::workloads::{Choices, Prepared, WORKLOADS, Workload};
use serde_json::json;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Write;
use std::time::{Duration, Instant};
use vkarray::table::{self, Column};
use vkarray::{Context, Error};

/// A workload and its floor take this many turns, so that both meet the same noise.
const TURNS: usize = 8;
const TURN: Duration = Duration::from_millis(80);
/// The other candidates get less, as there are many.
const CANDIDATE_TURN: Duration = Duration::from_millis(40);
/// One run may meet fresh pages, so a candidate takes further turns until it has this many runs, or has had this long.
const CANDIDATE_RUNS: usize = 3;
const CANDIDATE_LIMIT: Duration = Duration::from_millis(400);

/// The widths are fixed, because each row is printed as soon as it is measured.
const COLUMNS: [Column; 6] = [
    Column::left(32),
    Column::right(10),
    Column::right(10),
    Column::right(7),
    Column::right(7),
    Column::left(0),
];

struct Measurement {
    median_us: f64,
    min_us: f64,
    /// The median over that of the floor, scaled to the same number of elements.
    floor_ratio: Option<f64>,
    correct: bool,
}

impl Bench {
    pub(super) fn time_workloads(
        &self,
        gpu: &Context,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        let workloads = self.selected()?;
        self.profile.load(gpu)?;
        note_device(gpu);
        if !self.json {
            let headings = ["workload", "median µs", "min µs", "GB/s", "× floor"];
            writeln!(out, "{}", table::line(&COLUMNS, headings))?;
        }
        let choices =
            Choices { algorithm: self.call.algorithm.clone(), accuracy: self.call.accuracy() };
        let (mut floors, mut wrong, mut refusal, mut measured) =
            (HashMap::new(), Vec::new(), None, 0);
        for workload in workloads {
            match measure(gpu, workload, &choices, &mut floors) {
                Ok((mut prepared, measurement)) => {
                    self.print(workload.name(), workload, &measurement, out)?;
                    if !(self.json || self.chosen || self.call.algorithm.is_some()) {
                        self.compare_candidates(workload, &mut prepared, &measurement, out)?;
                    }
                    wrong.extend((!measurement.correct).then_some(workload.name()));
                    measured += usize::from(!workload.name().starts_with("floor"));
                }
                Err(
                    error @ (Error::UnknownAlgorithm { .. }
                    | Error::UnsuitableAlgorithm { .. }
                    | Error::NoAlgorithm { .. }),
                ) if self.names.is_empty() => {
                    refusal = Some(error);
                }
                Err(error) => return Err(error.into()),
            }
        }
        match refusal {
            Some(error) if measured == 0 => Err(error.into()),
            _ if wrong.is_empty() => Ok(()),
            _ => Err(Failure::WrongResults(wrong.join(", "))),
        }
    }

    /// Each candidate's ratio comes from the floor's time in `chosen`.
    fn compare_candidates(
        &self,
        workload: &Workload,
        prepared: &mut Prepared,
        chosen: &Measurement,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        let Some(explanation) = prepared.explain()? else { return Ok(()) };
        let (mut rows, expected) = (Vec::new(), prepared.expected());
        for twins in explanation.distinct() {
            let name = explanation.chosen().filter(|own| twins.contains(own)).unwrap_or(twins[0]);
            prepared.pin(name);
            let (correct, mut times) = (prepared.gives(&expected)?, Vec::new());
            let end = Instant::now() + CANDIDATE_LIMIT;
            while times.is_empty() || (times.len() < CANDIDATE_RUNS && Instant::now() < end) {
                take_turn(prepared, CANDIDATE_TURN, &mut times)?;
            }
            let median_us = median(&mut times);
            let floor_ratio = chosen.floor_ratio.map(|ratio| ratio * median_us / chosen.median_us);
            let mark = if explanation.chosen() == Some(name) { '*' } else { ' ' };
            rows.push((
                format!(" {mark} {name}"),
                Measurement { median_us, min_us: times[0], floor_ratio, correct },
            ));
        }
        rows.sort_by(|a, b| a.1.median_us.total_cmp(&b.1.median_us));
        rows.iter().try_for_each(|(name, row)| self.print(name, workload, row, out))?;
        let wrong: Vec<_> =
            rows.iter().filter(|(_, row)| !row.correct).map(|(name, _)| &name[3..]).collect();
        if wrong.is_empty() { Ok(()) } else { Err(Failure::WrongResults(wrong.join(", "))) }
    }

    fn selected(&self) -> Result<Vec<&'static Workload>, Failure> {
        if self.names.is_empty() {
            return Ok(WORKLOADS.iter().filter(|workload| !workload.is_large()).collect());
        }
        let unknown = |name| {
            let known: Vec<_> = WORKLOADS.iter().map(Workload::name).collect();
            Failure::Usage(format!(
                "unknown workload `{name}`; the workloads are: {}",
                known.join(", ")
            ))
        };
        self.names.iter().map(|name| Workload::named(name).ok_or_else(|| unknown(name))).collect()
    }

    fn print(
        &self,
        name: &str,
        workload: &Workload,
        measurement: &Measurement,
        out: &mut impl Write,
    ) -> std::io::Result<()> {
        let Measurement { median_us, min_us, floor_ratio, correct } = *measurement;
        if self.json {
            let line = json!({
                "peer": "vkarray",
                "workload": name,
                "median_us": rounded(median_us),
                "min_us": rounded(min_us),
                "floor_ratio": floor_ratio.map(rounded),
                "correct": correct,
            });
            return writeln!(out, "{line}");
        }
        let rate = workload
            .bytes()
            .map(|bytes| format!("{:.1}", bytes as f64 / median_us / 1e3))
            .unwrap_or_default();
        let ratio = floor_ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
        let [median, min] = [median_us, min_us].map(|time| format!("{time:.1}"));
        let verdict = if correct { "" } else { "WRONG" };
        writeln!(out, "{}", table::line(&COLUMNS, [name, &median, &min, &rate, &ratio, verdict]))
    }
}

fn measure(
    gpu: &Context,
    workload: &Workload,
    choices: &Choices,
    floors: &mut HashMap<&'static str, Prepared>,
) -> vkarray::Result<(Prepared, Measurement)> {
    let prepared = workload.prepare(gpu, choices)?;
    let correct = prepared.gives(&prepared.expected())?;
    let floor = match workload.floor().map(|floor| (floor, floors.entry(floor.name()))) {
        // A floor is never split, so a device with short bindings has none for the largest inputs.
        Some((floor, _)) if 4 * floor.elements() as u64 > gpu.device().max_binding_range() => None,
        Some((floor, Entry::Occupied(entry))) => Some((floor, &*entry.into_mut())),
        Some((floor, Entry::Vacant(entry))) => {
            Some((floor, &*entry.insert(floor.prepare(gpu, choices)?)))
        }
        None => None,
    };
    let (mut times, mut floor_times) = (Vec::new(), Vec::new());
    take_turn(&prepared, TURN, &mut Vec::new())?;
    for _ in 0..TURNS {
        take_turn(&prepared, TURN, &mut times)?;
        floor.map_or(Ok(()), |(_, floor)| take_turn(floor, TURN, &mut floor_times))?;
    }
    let median_us = median(&mut times);
    let per_element = |time: f64, of: &Workload| time / of.elements() as f64;
    let floor_ratio = floor.map(|(floor, _)| {
        per_element(median_us, workload) / per_element(median(&mut floor_times), floor)
    });
    Ok((prepared, Measurement { median_us, min_us: times[0], floor_ratio, correct }))
}

fn take_turn(prepared: &Prepared, length: Duration, times: &mut Vec<f64>) -> vkarray::Result<()> {
    let turn = Instant::now();
    loop {
        let start = Instant::now();
        let _result = prepared.run()?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
        if turn.elapsed() >= length {
            return Ok(());
        }
    }
}

/// Sorts `times`, which is not empty.
fn median(times: &mut [f64]) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
