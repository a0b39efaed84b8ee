//! One call, timed with each of its distinct candidates beside the device's limit.

use super::Floor;
use super::calls::Sample;
use super::rig::Rig;
use super::runner::{Runner, Times};
use crate::array::{Context, Request};
use crate::device::{Captured, Purpose};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Input, Operand, Plan, Variant};
use crate::registry::{Call, Timing};
use crate::table::{self, Column};
use std::fmt;
use std::time::{Duration, Instant};

/// Candidates and the floor take this many turns, so that all meet the same noise.
const TURNS: usize = 21;
/// A candidate that has run for this long in all sits out the remaining turns.
const SHARE: Duration = Duration::from_millis(500);
/// The search among one algorithm's variants ends after this long.
const SEARCH_SHARE: Duration = Duration::from_secs(30);
/// A larger floor is no slower for each element.
const MAX_FLOOR_BYTES: u64 = 256 << 20;

/// The candidate, its three figures, and its twins.
const COLUMNS: [Column; 5] = [
    Column::left(0).growing_to(80),
    Column::right(10),
    Column::right(7),
    Column::right(7),
    Column::left(0),
];

/// What [`Request::benchmark`] found. It prints as a table.
#[derive(Clone, Debug)]
pub struct Benchmark {
    call: String,
    measurements: Vec<Measurement>,
}

/// One distinct candidate's result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// The candidate's name, variant and median time. A wrong candidate has no time.
    pub timing: Timing,
    /// The other algorithms that record the same plan.
    pub twins: Vec<String>,
    /// What the candidate records, unless recording failed.
    pub plan: Option<Plan>,
    /// How the candidate's result differs from the operation's reference, if it does.
    pub problem: Option<String>,
    /// Whether the call would run this candidate.
    pub is_chosen: bool,
    /// The bytes of the call's inputs and results, over its time.
    pub gigabytes_per_second: Option<f64>,
    /// The candidate's time over that of a [`Floor`] that moves as many bytes. For a reduction, or for results of
    /// at most a quarter of the inputs' size, that is one which reads only the inputs. A call of
    /// less than 32 KiB has none.
    pub floor_ratio: Option<f64>,
}

/// The bytes that a call has to move.
#[derive(Clone, Copy)]
struct Traffic {
    read: u64,
    /// The bytes that are read or written.
    total: u64,
    is_mostly_read: bool,
}

impl Request<'_> {
    /// Checks and times every distinct candidate for this call, or only the one that it pins. The variants of the
    /// chosen one and of an extension's are searched, as in tuning. All run
    /// on made-up data with the same shapes and strides, so no array is touched. Of an expression
    /// that takes several kernels, this is the last.
    ///
    /// ```
    /// # use vkarray::{Context, DType};
    /// let gpu = Context::new()?;
    /// let x = gpu.ones([2000, 13], DType::F32)?;
    /// let benchmark = gpu.request("max").operand(&x).reduce(0).benchmark()?;
    /// println!("{benchmark}");
    /// assert!(benchmark.measurements().iter().all(|candidate| candidate.problem.is_none()));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::run`]; or the operation has no reference, or a function has a table.
    pub fn benchmark(&self) -> Result<Benchmark> {
        let gpu = self.context;
        let (explanation, sample, traffic, is_pinned) =
            self.with_last_call(None, |encoder, call| {
                let is_pinned = call.options().algorithm.is_some();
                Ok((encoder.explain(call)?, Sample::of(call)?, Traffic::of(call), is_pinned))
            })?;
        let chosen = (explanation.clone().into_choice()?, explanation.variant());
        let mut rig = Rig::new(gpu, sample)?;
        let entrants = rig.entrants()?;
        // The chosen candidate enters first, so that the row of its twins has its name.
        let first = entrants.iter().find(|entrant| entrant.name == chosen.0).ok_or_else(|| {
            let cause = format!("{} cannot be timed, as it takes no given output", chosen.0);
            Error::invalid(&rig.sample.operation, cause)
        })?;
        rig.enter(first, &chosen.1)?;
        for entrant in entrants.iter().filter(|_| !is_pinned) {
            if entrant.name != chosen.0 || !chosen.1.is_plain() {
                rig.enter(entrant, &Variant::default())?;
            }
        }
        for entrant in entrants
            .iter()
            .filter(|entrant| !is_pinned && (entrant.name == chosen.0 || !entrant.is_built_in))
        {
            let start = Instant::now();
            rig.search(entrant, |runner| {
                if let Some(Runner { commands: Ok(commands), twins, .. }) = runner {
                    let time = twins[0].times.measure(gpu, commands)?;
                    twins[0].times.0.push(time);
                }
                Ok(start.elapsed() < SEARCH_SHARE)
            })?;
        }
        let floor = traffic.floor(gpu)?;
        let mut floor_times = Times::default();
        for _ in 0..TURNS {
            let candidates = rig.runners.iter_mut().filter_map(|runner| {
                Some((runner.commands.as_ref().ok()?, &mut runner.twins[0].times))
            });
            let floor = floor.as_ref().map(|(commands, _)| (commands, &mut floor_times));
            for (commands, times) in candidates.chain(floor) {
                if times.0.iter().sum::<Duration>() < SHARE {
                    times.0.push(times.measure(gpu, commands)?);
                }
            }
        }
        let limit = floor_times.median().zip(floor).map(|(time, (_, scale))| time.mul_f64(scale));
        let limit = limit.filter(|limit| !limit.is_zero());
        let mut measurements = Vec::new();
        for Runner { twins, plan, commands } in rig.runners {
            let timing = twins[0].timing();
            let time = timing.time.filter(|time| !time.is_zero());
            measurements.push(Measurement {
                timing,
                twins: twins.into_iter().skip(1).map(|twin| twin.candidate.algorithm).collect(),
                plan,
                problem: commands.err(),
                is_chosen: measurements.is_empty(),
                gigabytes_per_second: time
                    .map(|time| traffic.total as f64 / time.as_nanos() as f64),
                floor_ratio: time.zip(limit).map(|(time, limit)| time.div_duration_f64(limit)),
            });
        }
        measurements.sort_by_key(|measurement| measurement.timing.time.unwrap_or(Duration::MAX));
        Ok(Benchmark { call: rig.sample.description, measurements })
    }
}

impl Traffic {
    fn of(call: &Call<'_>) -> Self {
        let bytes = |operand: &Operand| {
            let axes = operand.shape().iter().zip(operand.layout.strides());
            let distinct = axes.filter(|&(&extent, &stride)| stride != 0 || extent == 0);
            let size = operand.dtype.size() as u64;
            distinct.map(|(&extent, _)| extent as u64).fold(size, u64::saturating_mul)
        };
        let inputs = call.inputs.iter().flat_map(Input::operands).filter(|x| x.is_stored());
        let read: u64 = inputs.map(bytes).fold(0, u64::saturating_add);
        let written = call.outputs().iter().map(bytes).fold(0, u64::saturating_add);
        let is_mostly_read = call.signature().notes.reduces || written <= read / 4;
        Self { read, total: read.saturating_add(written), is_mostly_read }
    }

    /// The commands of a floor of about this size, and what to multiply its time by. None if the call
    /// is smaller than any, or the device has no room for one.
    fn floor(self, gpu: &Context) -> Result<Option<(Captured, f64)>> {
        let wanted = if self.is_mostly_read { self.read } else { self.total / 2 };
        let (least, most) = (4 * Floor::GRAIN as u64, MAX_FLOOR_BYTES);
        if wanted < least {
            return Ok(None);
        }
        let bytes = 1 << wanted.min(gpu.device().max_binding_range()).clamp(least, most).ilog2();
        let captured = gpu.ones([bytes as usize / 4], DType::F32).and_then(|input| {
            let floor =
                if self.is_mostly_read { Floor::reading(&input)? } else { Floor::mapping(&input)? };
            gpu.raw_device().capture(Purpose::Running, || floor.run())
        });
        match captured {
            Ok((_, commands)) => Ok(Some((commands, wanted as f64 / f64::from(bytes)))),
            Err(Error::OutOfMemory { .. } | Error::TooLarge { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Benchmark {
    /// A measurement for each distinct candidate: the fastest first, and the wrong ones last.
    pub fn measurements(&self) -> &[Measurement] {
        &self.measurements
    }
}

impl fmt::Display for Benchmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |own: &Measurement| {
            let Timing { algorithm, variant, time, .. } = &own.timing;
            let name = format!("{} {algorithm}{variant}", if own.is_chosen { '*' } else { ' ' });
            if let Some(problem) = &own.problem {
                return vec![name, format!("WRONG: {problem}")];
            }
            let shown = |figure: Option<f64>, digits: usize| {
                figure.map(|figure| format!("{figure:.digits$}")).unwrap_or_default()
            };
            let time = shown(time.map(|time| time.as_secs_f64() * 1e6), 1);
            let (rate, ratio) = (shown(own.gigabytes_per_second, 1), shown(own.floor_ratio, 2));
            vec![name, time, rate, ratio, own.twins.join(", ")]
        };
        let headings = ["  candidate", "median µs", "GB/s", "× floor", "twins"].map(str::to_owned);
        let rows = [headings.to_vec()].into_iter().chain(self.measurements.iter().map(row));
        f.write_str(&self.call)?;
        table::lines(&COLUMNS, rows).try_for_each(|line| write!(f, "\n{line}"))
    }
}
