//! The device's limit: the fastest of several bare kernels.

use crate::array::Array;
use crate::device::DeviceKind;
use crate::dispatch::Encoder;
use crate::dtype::DType::F32;
use crate::error::{Error, Result};
use crate::launch::{Kernel, Operand, Usage};
use crate::link::{Shader, built_in};
use std::time::{Duration, Instant};

/// Invocations in a workgroup, and the runs of quads to try with them.
const FOR_CPUS: (usize, [usize; 4]) = (8, [256, 1024, 2048, 4096]);
const FOR_GPUS: (usize, [usize; 4]) = (128, [1, 4, 16, 64]);
/// The kernel that reads takes this many quads at a time.
const READ_BLOCK: usize = 4;
const TRIALS: usize = 5;

/// The kernels for CPUs, for CPUs with f64, and for GPUs.
static READ: [Shader; 3] =
    [built_in!("floor/read_8"), built_in!("floor/read_doubles"), built_in!("floor/read_128")];
static MAP: [Shader; 3] =
    [built_in!("floor/map_8"), built_in!("floor/map_doubles"), built_in!("floor/map_128")];

/// A kernel that does next to nothing but move memory, to measure others against.
#[derive(Clone, Debug)]
pub struct Floor {
    kernel: Kernel,
    input: Array,
    writes: bool,
}

impl Floor {
    /// An input's number of elements must be a multiple of this.
    pub const GRAIN: usize = 1 << 13;

    /// What labels and errors call the kernels.
    pub(super) const NAME: &str = "floor";

    /// Finds the fastest way to read `input`. It gives the sums of [`Self::input`] over axes 1 and 3.
    ///
    /// # Errors
    /// `input` is not a row-major f32 array, from the start of its buffer, of a multiple of
    /// [`Self::GRAIN`] elements; or it does not fit in one binding.
    pub fn reading(input: &Array) -> Result<Self> {
        Self::fastest(Self::shapes(input, &READ, false)?)
    }

    /// Finds the fastest way to read `input` and to write as much. It gives twice each element.
    ///
    /// # Errors
    /// As for [`Self::reading`].
    pub fn mapping(input: &Array) -> Result<Self> {
        Self::fastest(Self::mappings(input)?)
    }

    /// Each way that [`Self::mapping`] tries.
    pub(super) fn mappings(input: &Array) -> Result<Vec<Self>> {
        Self::shapes(input, &MAP, true)
    }

    /// The input as the kernel walks it: `[stretches, run, invocations, 4]`.
    pub fn input(&self) -> &Array {
        &self.input
    }

    /// Runs the kernel, into a new array.
    ///
    /// # Errors
    /// There is no room for it, or the device failed.
    pub fn run(&self) -> Result<Array> {
        let (gpu, shape) = (self.input.context(), self.input.shape());
        let output = gpu.encode(Self::NAME, |encoder| {
            let sums = [shape[0], shape[2]];
            let output = encoder.temporary(if self.writes { shape } else { &sums }, F32)?;
            self.record(&output, encoder).map(|()| output)
        })?;
        Ok(Array::new(gpu, output))
    }

    pub(super) fn record(&self, output: &Operand, encoder: &mut Encoder<'_>) -> Result<()> {
        let [stretches, run, lanes] = [0, 1, 2].map(|axis| self.input.shape()[axis] as u32);
        let groups = stretches * lanes / self.kernel.group_size();
        encoder.dispatch(&self.kernel, &[&self.input.operand, output], &[run, lanes], groups)
    }

    /// The kernel among `shaders` that suits the device, in each shape that can take `input`.
    fn shapes(input: &Array, shaders: &'static [Shader; 3], writes: bool) -> Result<Vec<Self>> {
        let (device, layout) = (input.context().device(), input.layout());
        if input.dtype() != F32
            || !layout.is_contiguous()
            || layout.offset() != 0
            || !layout.len().max(1).is_multiple_of(Self::GRAIN)
        {
            let cause =
                format!("it takes a new f32 array of a multiple of {} elements", Self::GRAIN);
            return Err(Error::invalid(Self::NAME, cause));
        }
        let bytes = 4 * layout.len() as u128;
        Error::check_limit("a binding's size in bytes", bytes, device.max_binding_range())?;
        let is_gpu = device.kind() != DeviceKind::Cpu;
        let shader = &shaders[if is_gpu { 2 } else { device.has_float64().into() }];
        let kernel = Kernel::new(shader, &[Usage::Read, Usage::Write], 2)?;

        let (group, runs) = if is_gpu { FOR_GPUS } else { FOR_CPUS };
        let mut shapes = Vec::new();
        for (run, lanes) in runs.into_iter().flat_map(|run| [(run, group), (run, 1)]) {
            let per_group = 4 * run * group;
            if input.len().is_multiple_of(per_group)
                && input.len() / per_group <= device.max_groups() as usize
                && (writes || run.is_multiple_of(READ_BLOCK))
            {
                let input = input.reshape([input.len() / (4 * run * lanes), run, lanes, 4])?;
                shapes.push(Self { kernel: kernel.clone(), input, writes });
            }
        }
        Ok(shapes)
    }

    fn fastest(shapes: Vec<Self>) -> Result<Self> {
        let timed = shapes.into_iter().map(|floor| Ok((floor.best_time()?, floor)));
        let fastest = timed.collect::<Result<Vec<_>>>()?.into_iter().min_by_key(|&(time, _)| time);
        let too_many = || Error::invalid(Self::NAME, "it would take too many workgroups");
        fastest.map(|(_, floor)| floor).ok_or_else(too_many)
    }

    fn best_time(&self) -> Result<Duration> {
        (0..TRIALS).try_fold(Duration::MAX, |least, _| {
            let (start, _result) = (Instant::now(), self.run()?);
            self.input.context().sync()?;
            Ok(start.elapsed().min(least))
        })
    }
}
