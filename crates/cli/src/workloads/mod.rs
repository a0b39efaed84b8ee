//! The benchmark workloads. Inputs are f32, row-major, uniform in [0, 1) and already on the device.
//! A run goes through the public API, allocates its result and ends with a wait.

mod general;
mod matrices;
mod neighbours;
mod networks;
mod on_host;
mod table;

pub use table::WORKLOADS;

use general::General;
use networks::{Network, Running};
use std::cell::RefCell;
use vkarray::{
    Accuracy, Array, Context, DType, Explanation, Expr, Reduce, Request, Result, Scalar, tune,
};

/// The largest relative error of a result that counts as correct.
const TOLERANCE: f64 = 1e-4;
/// The axes of its input that the read-only floor kernel sums over.
const FLOOR_AXES: &[isize] = &[1, 3];

/// A named computation on an input of one shape.
#[derive(Debug)]
pub struct Workload {
    name: &'static str,
    shape: &'static [usize],
    job: Job,
}

#[derive(Clone, Copy, Debug)]
enum Job {
    /// Of the input, and of a row that broadcasts against it; then the same on the host.
    Map(fn(&Array, &Array) -> Expr, fn(f64, f64) -> f64),
    Reduce(&'static str, &'static [isize], Variant),
    General(&'static General),
    Network(Network),
    Floor(Floor),
    /// A different expression of ten steps each time, so that each run builds a pipeline.
    NewPipeline,
    /// This many small calls, so that the time is the host's.
    SmallCalls(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Variant {
    Plain,
    OfSqrt,
    AboutGivenMean,
    ReadBack,
    /// On data whose exponents are spread evenly over the range in which the result is finite.
    WideRange,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Floor {
    Read,
    Map,
}

/// What to change about how workloads run.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// The algorithm to pin.
    pub algorithm: Option<String>,
    /// The level of reductions and scans.
    pub accuracy: Accuracy,
}

/// A workload with its inputs on a device.
pub struct Prepared {
    job: Job,
    choices: Choices,
    host: Vec<f32>,
    words: Vec<u32>,
    input: Array,
    /// The row of a map, the given mean, or the words.
    second: Array,
    bare: Option<tune::Floor>,
    network: Option<RefCell<Running>>,
}

impl Workload {
    /// The workload of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        WORKLOADS.iter().find(|workload| workload.name == name)
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The elements of its input.
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether it runs only when it is named, as its input is 1 GiB.
    pub fn is_large(&self) -> bool {
        self.elements() >= table::GIB
    }

    /// The bytes that it must read and write, if moving them is what takes the time.
    pub fn bytes(&self) -> Option<usize> {
        let floor = self.floor_kind()?;
        Some(self.elements() * if floor == Floor::Read { 4 } else { 8 })
    }

    /// The workload that shows the device's limit for this one.
    pub fn floor(&self) -> Option<&'static Self> {
        let kind = self.floor_kind().filter(|_| !matches!(self.job, Job::Floor(_)))?;
        let matches = |other: &&Self| {
            matches!(other.job, Job::Floor(its) if its == kind)
                && other.is_large() == self.is_large()
        };
        WORKLOADS.iter().find(matches)
    }

    fn floor_kind(&self) -> Option<Floor> {
        match self.job {
            _ if self.elements() <= table::TINY => None,
            Job::Floor(kind) => Some(kind),
            Job::Reduce(..) => Some(Floor::Read),
            Job::General(general) => general.floor,
            Job::Network(_) => None,
            _ => Some(Floor::Map),
        }
    }

    /// Uploads the inputs.
    ///
    /// # Errors
    /// The device has no room for them.
    pub fn prepare(&self, gpu: &Context, choices: &Choices) -> Result<Prepared> {
        let mut rng = fastrand::Rng::with_seed(1);
        let element = || match self.job {
            Job::Reduce(operation, _, Variant::WideRange) => {
                f32::from_bits(rng.u32(..if operation == "sum" { 230 << 23 } else { 178 << 23 }))
            }
            Job::General(general) => (general.element)(rng.f32()),
            _ => rng.f32(),
        };
        let host: Vec<f32> = std::iter::repeat_with(element).take(self.elements()).collect();
        let input = gpu.array(&host, self.shape)?;
        let words = match self.job {
            Job::General(&General { greatest_word: Some(greatest), .. }) => {
                host.iter().map(|_| rng.u32(..=greatest)).collect()
            }
            _ => Vec::new(),
        };
        let second = match self.job {
            Job::General(general) if !words.is_empty() => {
                gpu.array(&words, self.shape)?.cast(general.word_dtype).eval()?
            }
            Job::General(General { second: Some(make), .. }) => make(&input)?,
            Job::Reduce(_, axes, Variant::AboutGivenMean) => input.mean(axes)?,
            _ if self.shape.len() == 2 => input.index(0, 0)?.copy()?,
            _ => input.clone(),
        };
        let bare = match self.job {
            Job::Floor(Floor::Read) => Some(tune::Floor::reading(&input)?),
            Job::Floor(Floor::Map) => Some(tune::Floor::mapping(&input)?),
            _ => None,
        };
        let input = bare.as_ref().map_or(input, |bare| bare.input().clone());
        let network = match self.job {
            Job::Network(own) => Some(
                own.capture(&input, |request| {
                    choices.algorithm.iter().fold(request, Request::algorithm)
                })?
                .into(),
            ),
            _ => None,
        };
        gpu.sync()?;
        Ok(Prepared {
            job: self.job,
            choices: choices.clone(),
            host,
            words,
            input,
            second,
            bare,
            network,
        })
    }
}

impl Prepared {
    /// Runs the workload once, to its end.
    ///
    /// # Errors
    /// The pinned algorithm is unknown or unsuitable, or the device fails.
    pub fn run(&self) -> Result<Array> {
        let (gpu, x) = (self.input.context(), &self.input);
        if let (Job::Network(own), Some(running)) = (self.job, &self.network) {
            if own.uploads() {
                x.write(&self.host)?;
            }
            let mut running = running.borrow_mut();
            running.sequence.replay()?;
            return running.output.to_vec::<f32>().map(|_| running.output.clone());
        }
        let pinned = |request| self.choices.algorithm.iter().fold(request, Request::algorithm);
        let map = |expression: Expr| pinned(gpu.request("map").operand(expression)).run();
        let result = match (self.job, self.request(), &self.bare) {
            (Job::General(general), Some(request), _) => {
                pinned(request).run_all()?.swap_remove(general.checked)
            }
            (_, Some(request), _) => pinned(request).run()?,
            (.., Some(bare)) => bare.run()?,
            (Job::SmallCalls(count), ..) => (0..count).try_fold(x.clone(), |y, _| map(y + 1.0))?,
            _ => map(random_identity(x))?,
        };
        if let Job::Reduce(_, _, Variant::ReadBack) = self.job {
            result.item::<f32>()?;
        }
        gpu.sync()?;
        Ok(result)
    }

    /// The candidates, if the workload is one call of the library's.
    ///
    /// # Errors
    /// The call is invalid.
    pub fn explain(&self) -> Result<Option<Explanation>> {
        self.request().map(|request| request.explain()).transpose()
    }

    /// Uses this algorithm from now on.
    pub fn pin(&mut self, algorithm: &str) {
        self.choices.algorithm = Some(algorithm.to_owned());
    }

    /// The result by f64 arithmetic on the host.
    pub fn expected(&self) -> Vec<f64> {
        let mapped = |f: &dyn Fn(f64, f64) -> f64| {
            let row = self.host[..self.second.len().min(self.host.len())].iter().cycle();
            self.host.iter().zip(row).map(|(&x, &bias)| f(x.into(), bias.into())).collect()
        };
        match self.job {
            Job::Map(_, on_host) => mapped(&on_host),
            Job::Floor(Floor::Map) => mapped(&|x, _| 2.0 * x),
            Job::NewPipeline => mapped(&|x, _| x),
            Job::Network(_) => {
                let input = on_host::Tensor {
                    shape: self.input.shape().to_vec(),
                    values: mapped(&|x, _| x),
                };
                self.network
                    .as_ref()
                    .map_or_else(Vec::new, |own| own.borrow().weights.on_host(input))
            }
            Job::SmallCalls(count) => mapped(&|x, _| x + count as f64),
            Job::Floor(Floor::Read) => self.reduced("sum", FLOOR_AXES, Variant::Plain),
            Job::Reduce(operation, axes, variant) => self.reduced(operation, axes, variant),
            Job::General(general) => (general.on_host)(
                &self.host,
                &self.words,
                self.input.shape()[self.input.rank() - 1],
            ),
        }
    }

    /// Whether one more run agrees with `expected`.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub fn gives(&self, expected: &[f64]) -> Result<bool> {
        let result = self.run()?;
        let actual: Vec<f64> = match result.dtype() {
            DType::F32 => result.to_vec::<f32>()?.into_iter().map(f64::from).collect(),
            _ => result.to_scalars()?.into_iter().map(Scalar::to_f64).collect(),
        };
        let typical = (expected.iter().map(|e| e * e).sum::<f64>() / expected.len() as f64).sqrt();
        let scale = |e: f64| match self.job {
            Job::Network(_) => typical,
            // The steps of a new pipeline pass through values near 1, so their error is not relative.
            Job::NewPipeline => 1.0,
            Job::General(general) if !general.rounds => 0.0,
            Job::General(general) => e.abs().max(general.least_scale),
            _ => e.abs(),
        };
        let close = |(&a, &e): (&f64, &f64)| (a - e).abs() <= TOLERANCE * scale(e);
        Ok(actual.len() == expected.len() && actual.iter().zip(expected).all(close))
    }

    fn request(&self) -> Option<Request<'_>> {
        let (gpu, x) = (self.input.context(), &self.input);
        match self.job {
            Job::Map(build, _) => Some(gpu.request("map").operand(build(x, &self.second))),
            Job::Reduce(operation, axes, variant) => {
                let elements = if variant == Variant::OfSqrt { x.sqrt() } else { x.into() };
                let reduce = Reduce::over(axes).accuracy(self.choices.accuracy);
                let reduce = if variant == Variant::AboutGivenMean {
                    reduce.mean(&self.second)
                } else {
                    reduce
                };
                Some(gpu.request(operation).operand(elements).reduce(reduce))
            }
            Job::General(general) => {
                let request = gpu.request(general.operation);
                // An expression has no level.
                let request = if general.operation == "map" {
                    request
                } else {
                    request.accuracy(self.choices.accuracy)
                };
                let request = if general.takes_axis { request.axis(0) } else { request };
                Some((general.complete)(request, x, &self.second))
            }
            _ => None,
        }
    }

    fn reduced(&self, operation: &str, axes: &[isize], variant: Variant) -> Vec<f64> {
        let shape = self.input.shape();
        let kept = |axis: usize| !axes.contains(&(axis as isize));
        let outputs: usize =
            (0..shape.len()).filter(|&axis| kept(axis)).map(|axis| shape[axis]).product();
        let mut totals = vec![(0.0, 0.0); outputs];
        for (mut index, &x) in self.host.iter().enumerate() {
            let (mut output, mut stride) = (0, 1);
            for (axis, &extent) in shape.iter().enumerate().rev() {
                if kept(axis) && outputs > 1 {
                    (output, stride) = (output + index % extent * stride, stride * extent);
                }
                index /= extent;
            }
            let x = if variant == Variant::OfSqrt { f64::from(x).sqrt() } else { x.into() };
            totals[output] = (totals[output].0 + x, totals[output].1 + x * x);
        }
        let n = (self.host.len() / outputs) as f64;
        let finish = |(sum, squares): (f64, f64)| match operation {
            "sum" => sum,
            "mean" => sum / n,
            _ => (squares - sum * sum / n) / (n - 1.0),
        };
        totals.into_iter().map(finish).collect()
    }
}

/// Ten steps that come back to `x`, chosen afresh so that no cache of the driver's knows them.
fn random_identity(x: &Array) -> Expr {
    let pairs: [fn(Expr) -> Expr; 9] = [
        |x| x.cbrt().pow(3),
        |x| x + 1.0 - 1.0,
        |x| x * 3.0 / 3.0,
        |x| x.square().sqrt(),
        |x| x.exp().log(),
        |x| x.log1p().expm1(),
        |x| x.abs().minimum(9.0),
        |x| 1.0 - (1.0 - x),
        |x| x.recip().recip(),
    ];
    (0..5).fold(x.into(), |y, _| pairs[fastrand::usize(..pairs.len())](y))
}
