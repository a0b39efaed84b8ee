//! Runs the shaders in `glsl`, each of which is written for one program and one size.

use super::Result;
use vkarray::extend::{
    AlgorithmBuilder, Call, Encoder, Estimate, Input, Kernel, Operand, Operation, Options, Score,
    Shader, Signature, Usage,
};
use vkarray::{Array, Context, DType, Sequence};

/// The invocations of each shader's workgroup.
const GROUP: usize = 64;

/// One dispatch of a twin. It numbers the buffers so: the inputs, the results, and then two arrays of half the image of `bloom`.
struct Pass {
    shader: &'static str,
    invocations: usize,
    reads: &'static [usize],
    writes: &'static [usize],
}

fn passes(program: &str) -> Vec<Pass> {
    let pass = |shader, invocations, reads, writes| Pass { shader, invocations, reads, writes };
    match program {
        "n-body" => vec![pass("n_body", 2048, &[0, 1], &[2])],
        "cloth" => vec![pass("cloth", 512 * 512, &[0, 1], &[2, 3])],
        "advection" => vec![pass("advection", 1024 * 1024, &[0, 1], &[2])],
        "polar" => vec![pass("polar", 1 << 18, &[0], &[1])],
        "sph" => vec![pass("sph", 13824, &[0, 1], &[2])],
        _ => vec![
            pass("bloom_halve", 384 * 384, &[0], &[3]),
            pass("bloom_down", 384 * 384, &[3, 1], &[4]),
            pass("bloom_across", 384 * 384, &[4, 1, 0], &[2]),
        ],
    }
}

/// An operation whose results have these shapes.
#[derive(Clone)]
struct Twin(&'static str, Vec<Vec<usize>>);

impl Operation for Twin {
    fn name(&self) -> &str {
        self.0
    }

    fn signature(&self) -> Signature {
        Signature::new(["arrays"])
            .variadic()
            .results(["first", "second"].into_iter().take(self.1.len()))
    }

    fn results(&self, _: &[Input], _: &Options) -> vkarray::Result<Vec<(Vec<usize>, DType)>> {
        Ok(self.1.iter().map(|shape| (shape.clone(), DType::F32)).collect())
    }

    /// A twin is checked against the natural spelling, and never by the conformance kit.
    fn references(&self, _: &Call<'_>, _: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        Vec::new()
    }
}

fn kernel(pass: &Pass) -> Result<Kernel> {
    let spirv =
        vkarray_build::Shaders::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/bin/programs/glsl"))
            .compile(pass.shader)?;
    let usages =
        [vec![Usage::Read; pass.reads.len()], vec![Usage::Write; pass.writes.len()]].concat();
    // SAFETY: it is given only the dense arrays of its own program, and each invocation writes its own elements.
    Ok(Kernel::new(&unsafe { Shader::from_spirv(pass.shader, spirv) }?, &usages, 0)?)
}

/// Captures the twin of the program of this `name`, whose results are `like` ours.
pub(crate) fn capture(
    gpu: &Context,
    name: &'static str,
    inputs: &[Array],
    like: &[Array],
) -> Result<(Vec<Array>, Sequence)> {
    let kernels = passes(name).iter().map(kernel).collect::<Result<Vec<_>>>()?;
    let record = move |call: &Call<'_>, encoder: &mut Encoder<'_>| {
        let mut buffers: Vec<Operand> =
            call.inputs().iter().flat_map(Input::operands).chain(call.outputs()).cloned().collect();
        for (pass, kernel) in passes(name).iter().zip(&kernels) {
            if pass.writes[0] == buffers.len() {
                buffers.push(encoder.temporary([384, 384, 4], DType::F32)?);
            }
            let bound =
                Vec::from_iter(pass.reads.iter().chain(pass.writes).map(|&at| &buffers[at]));
            encoder.dispatch(kernel, &bound, &[], (pass.invocations / GROUP) as u32)?;
        }
        Ok(())
    };
    gpu.configure(|registry| {
        registry
            .add_operation(Twin(name, like.iter().map(|own| own.shape().to_vec()).collect()))?;
        registry.add_algorithm(
            name,
            AlgorithmBuilder::new("by-hand")
                .suitability(|_| Ok(Score::Perfect))
                .record(record.clone()),
        )
    })?;
    Ok(gpu.capture(|| {
        inputs.iter().fold(gpu.request(name), |request, input| request.operand(input)).run_all()
    })?)
}
