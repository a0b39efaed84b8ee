//! The device's limit: the fastest of several bare kernels.
//!
//! Seen as [stretches, run, lanes, 4], the input is summed over axes 1 and 3, or doubled. So the
//! kernels can be algorithms of `sum` and `mul`, which only a pin selects.

use super::Floor;
use std::time::Instant;
use vkarray::extend::{Algorithm, Call, Encoder, Kernel, Score, Shader, Suitability, Usage};
use vkarray::{Array, DType, DeviceKind, Request, Result, include_shader};

pub(super) const AXES: &[isize] = &[1, 3];

/// Invocations in a workgroup, and the runs to try with them.
const FOR_CPUS: (usize, [usize; 4]) = (8, [256, 1024, 2048, 4096]);
const FOR_GPUS: (usize, [usize; 4]) = (128, [1, 4, 16, 64]);
const TRIALS: usize = 5;

// For CPUs, for CPUs with f64, and for GPUs.
// SAFETY: `Bare` runs one invocation per lane of each stretch, so each stays in its stretch.
static READ: [Shader; 3] = unsafe {
    [include_shader!("read_8"), include_shader!("read_doubles"), include_shader!("read_128")]
};
// SAFETY: the same.
static MAP: [Shader; 3] = unsafe {
    [include_shader!("map_8"), include_shader!("map_doubles"), include_shader!("map_128")]
};

#[derive(Clone)]
struct Bare {
    kernel: Kernel,
    kind: Floor,
}

impl Algorithm for Bare {
    fn name(&self) -> &str {
        "floor"
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        let (x, group) = (&call.operands()[0], self.kernel.group_size() as usize);
        let fits = match *x.shape() {
            [stretches, run, lanes, 4] if self.kind == Floor::Read => {
                (stretches * lanes) % group == 0
                    && run % 4 == 0
                    && call.output().shape() == [stretches, lanes]
            }
            [stretches, _, lanes, 4] => {
                (stretches * lanes) % group == 0 && call.output().shape() == x.shape()
            }
            _ => false,
        };
        call.validate()
            .require(call.options().algorithm.is_some(), "it is only for measuring")
            .require(
                fits && x.layout().offset() == 0 && !call.has_output(),
                "the shape is not a floor's",
            )
            .dtype(&[DType::F32])
            .contiguous_except(|operand| operand.as_number() == Some(2.0.into()))
            .unsplit()
            .score(Score::Terrible)
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let x = &call.operands()[0];
        let [stretches, run, lanes] = [0, 1, 2].map(|axis| x.shape()[axis] as u32);
        encoder.dispatch(
            &self.kernel,
            &[x, call.output()],
            &[run, lanes],
            stretches * lanes / self.kernel.group_size(),
        )
    }
}

pub(super) fn request(view: &Array, kind: Floor) -> Request<'_> {
    match kind {
        Floor::Read => view.context().request("sum").operand(view).reduce(AXES),
        Floor::Map => view.context().request("mul").operand(view).operand(2.0),
    }
}

/// The algorithm to pin, and the view of `input` that it is fastest on.
pub(super) fn fastest(input: &Array, kind: Floor) -> Result<(String, Array)> {
    let gpu = input.context();
    let is_gpu = gpu.device().kind() != DeviceKind::Cpu;
    let (operation, shaders) = if kind == Floor::Read { ("sum", &READ) } else { ("mul", &MAP) };
    let shader = &shaders[if is_gpu { 2 } else { gpu.device().has_float64().into() }];
    let bare = Bare { kernel: Kernel::new(shader, &[Usage::Read, Usage::Write], 2)?, kind };
    if !gpu.registry().algorithms(operation)?.contains(&bare.name()) {
        gpu.configure(|registry| registry.add_algorithm(operation, bare.clone()))?;
    }

    let (group, runs) = if is_gpu { FOR_GPUS } else { FOR_CPUS };
    let time = |(run, lanes)| {
        let view = input.reshape([input.len() / (4 * run * lanes), run, lanes, 4])?;
        let trial = |_| {
            let start = Instant::now();
            request(&view, kind)
                .algorithm(bare.name())
                .run()
                .and_then(|_| gpu.sync())
                .map(|()| start.elapsed())
        };
        let times = (0..TRIALS).map(trial).collect::<Result<Vec<_>>>()?;
        Ok((times.into_iter().min(), view))
    };
    let shapes = runs.into_iter().flat_map(|run| [(run, group), (run, 1)]);
    let timed =
        shapes.map(time).min_by_key(|timed: &Result<_>| timed.as_ref().map(|t| t.0).map_err(drop));
    Ok((bare.name().to_owned(), timed.transpose()?.map_or_else(|| input.clone(), |(_, view)| view)))
}
