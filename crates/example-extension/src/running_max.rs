//! A general operation with two results: the running maximum along an axis, and where it was met.

use vkarray::DType::{self, F32, I64};
use vkarray::extend::{AlgorithmBuilder, Call, Estimate, Guarantees, Input, Kernel};
use vkarray::extend::{Operation, Options, Shader, Signature};
use vkarray::{Accuracy, Registry, Result, include_shader};

// SAFETY: it has no buffer of its own, and one invocation for each line.
static SHADER: Shader = unsafe { include_shader!("running_max") };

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
    let exact = Guarantees::default().accuracy(Accuracy::Exact);
    let by_lines = AlgorithmBuilder::new("by-lines").guarantees(exact);
    registry.add_operation(RunningMax)?;
    registry.add_algorithm("running_max", by_lines.launching(Kernel::linked(&SHADER)?)?)
}
