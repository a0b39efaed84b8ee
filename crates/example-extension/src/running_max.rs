//! A general operation with two results: the running maximum along an axis, and where it was met.

use vkarray::DType::{self, F32, I64};
use vkarray::extend::{AlgorithmBuilder, Call, Estimate, Guarantees, Input, Kernel, Launch};
use vkarray::extend::{Operation, Options, Score, Shader, Signature};
use vkarray::{Accuracy, Registry, Result, include_shader};

// SAFETY: it has no buffer of its own, and one invocation for each line.
static SHADER: Shader = unsafe { include_shader!("running_max") };

/// One invocation loops over a piece, and some drivers end loops that are much longer.
const MAX_PIECE: usize = 16_384;

struct RunningMax;

impl Operation for RunningMax {
    fn name(&self) -> &str {
        "running_max"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).along_axis(-1).results(["values", "positions"])
    }

    fn results(&self, inputs: &[Input], _: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let shape = inputs[0].shape();
        Ok(vec![(shape.to_vec(), F32), (shape.to_vec(), I64)])
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let x: Vec<_> = inputs[0].iter().map(|x| x.value().cast(F32).to_f64()).collect();
        let (mut values, mut positions) = (inputs[0].clone(), inputs[0].clone());
        for line in call.options().axes.lines(call.input().shape()) {
            let mut best = 0;
            for (position, &at) in line.iter().enumerate() {
                let so_far = x[line[best]];
                if !so_far.is_nan() && (x[at].is_nan() || x[at] > so_far) {
                    best = position;
                }
                values[at] = Estimate::exact(x[line[best]]);
                positions[at] = Estimate::exact(best as i64);
            }
        }
        vec![values, positions]
    }
}

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let kernel = Kernel::linked(&SHADER)?;
    let needs = kernel.needs();
    let by_lines = AlgorithmBuilder::new("by-lines")
        .suitability(move |call| call.validate().can_run(needs).score(Score::Good))
        .guarantees(Guarantees::default().accuracy(Accuracy::Exact).takes_expressions())
        .digest(SHADER.digest())
        .record(move |call, encoder| {
            let launch = Launch::along(call.options().axes)
                .read(call.input().clone(), F32)
                .write(&call.outputs()[0], F32)
                .write(&call.outputs()[1], I64)
                .carry(2)
                .pieces(MAX_PIECE);
            encoder.launch(&kernel, launch)
        });
    registry.add_operation(RunningMax)?;
    registry.add_algorithm("running_max", by_lines)
}
