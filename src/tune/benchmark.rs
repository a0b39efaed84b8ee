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
use std::fmt;
use std::time::Duration;

/// Candidates and the floor take this many turns, so that all meet the same noise.
const TURNS: usize = 21;
/// One that has run for this long sits out the rest.
const SHARE: Duration = Duration::from_millis(500);
/// A larger floor is no slower for each element.
const MAX_FLOOR_BYTES: u64 = 256 << 20;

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
    /// Its name, its variant and its median time, of which a wrong one has none.
    pub timing: Timing,
    /// The other algorithms that record the same plan.
    pub twins: Vec<String>,
    /// What it records, unless that failed.
    pub plan: Option<Plan>,
    /// How it differs from the operation's reference.
    pub problem: Option<String>,
    /// Whether the call would run it.
    pub is_chosen: bool,
    /// The bytes of the call's inputs and results, over its time.
    pub gigabytes_per_second: Option<f64>,
    /// Its time over that of a [`Floor`] that moves as many bytes. For a reduction, or for results of
    /// at most a quarter of the inputs' size, that is one which reads only the inputs. A call of
    /// less than 32 KiB has none.
    pub floor_ratio: Option<f64>,
}

/// The bytes that a call has to move.
#[derive(Clone, Copy)]
struct Traffic {
    read: u64,
    written: u64,
    is_mostly_read: bool,
}

impl Request<'_> {
    /// Checks and times every distinct candidate for this call, or only the one that it pins. They run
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
        let (rig, mut runners) = (Rig::new(gpu, &sample)?, Vec::new());
        let entrants = rig.entrants()?;
        // It comes first, so that it names its twins' row.
        let first = entrants.iter().find(|entrant| entrant.name == chosen.0).ok_or_else(|| {
            let cause = format!("{} cannot be timed, as it takes no given output", chosen.0);
            Error::invalid(rig.operation(), cause)
        })?;
        Runner::enter(&mut runners, &rig, first, chosen.1)?;
        for entrant in entrants.iter().filter(|_| !is_pinned) {
            if (&entrant.name, Variant::default()) != (&chosen.0, chosen.1) {
                Runner::enter(&mut runners, &rig, entrant, Variant::default())?;
            }
        }

        let floor = traffic.floor(gpu)?;
        let mut floor_times = Times::default();
        for _ in 0..TURNS {
            let candidates = runners.iter_mut().filter_map(|runner| {
                Some((runner.commands.as_ref().ok()?, &mut runner.twins[0].times))
            });
            let floor = floor.as_ref().map(|(commands, _)| (commands, &mut floor_times));
            for (commands, times) in candidates.chain(floor) {
                if times.0.iter().sum::<Duration>() < SHARE {
                    let repeats = times.repeats();
                    times.0.push(gpu.raw_device().time(commands, repeats)? / repeats);
                }
            }
        }
        let limit = floor_times.median().zip(floor).map(|(time, (_, scale))| time.mul_f64(scale));
        let mut measurements: Vec<_> = (runners.iter().enumerate())
            .map(|(place, runner)| Measurement::of(runner, place == 0, traffic, limit))
            .collect();
        measurements.sort_by_key(|measurement| measurement.timing.time.unwrap_or(Duration::MAX));
        Ok(Benchmark { call: sample.description, measurements })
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
        Self {
            read,
            written,
            is_mostly_read: call.signature().notes.reduces || written <= read / 4,
        }
    }

    fn total(self) -> u64 {
        self.read.saturating_add(self.written)
    }

    /// The commands of a floor of about this size, and what to multiply its time by. None if the call
    /// is smaller than any, or the device has no room for one.
    fn floor(self, gpu: &Context) -> Result<Option<(Captured, f64)>> {
        let wanted = if self.is_mostly_read { self.read } else { self.total() / 2 };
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

impl Measurement {
    fn of(runner: &Runner, is_chosen: bool, traffic: Traffic, limit: Option<Duration>) -> Self {
        let timing = runner.twins[0].timing();
        let time = timing.time.filter(|time| !time.is_zero());
        let limit = limit.filter(|limit| !limit.is_zero());
        Self {
            timing,
            twins: runner.twins[1..].iter().map(|twin| twin.candidate.algorithm.clone()).collect(),
            plan: runner.plan.clone(),
            problem: runner.commands.as_ref().err().cloned(),
            is_chosen,
            gigabytes_per_second: time.map(|time| traffic.total() as f64 / time.as_nanos() as f64),
            floor_ratio: time.zip(limit).map(|(time, limit)| time.div_duration_f64(limit)),
        }
    }
}

impl Benchmark {
    /// The fastest first, and the wrong ones last.
    pub fn measurements(&self) -> &[Measurement] {
        &self.measurements
    }
}

impl fmt::Display for Benchmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |own: &Measurement| format!("{}{}", own.timing.algorithm, own.timing.variant);
        let width =
            self.measurements.iter().map(|own| name(own).chars().count()).fold(9, usize::max);
        writeln!(f, "{}", self.call)?;
        write!(
            f,
            "  {:width$} {:>11} {:>8} {:>8}  twins",
            "candidate", "median µs", "GB/s", "× floor"
        )?;
        for own in &self.measurements {
            write!(f, "\n{} {:width$} ", if own.is_chosen { '*' } else { ' ' }, name(own))?;
            if let Some(problem) = &own.problem {
                write!(f, "WRONG: {problem}")?;
                continue;
            }
            let shown = |figure: Option<f64>, digits: usize| {
                figure.map(|figure| format!("{figure:.digits$}")).unwrap_or_default()
            };
            let time = shown(own.timing.time.map(|time| time.as_secs_f64() * 1e6), 1);
            let (rate, ratio) = (shown(own.gigabytes_per_second, 1), shown(own.floor_ratio, 2));
            let figures = format!("{time:>11} {rate:>8} {ratio:>8}  {}", own.twins.join(", "));
            f.write_str(figures.trim_end())?;
        }
        Ok(())
    }
}
