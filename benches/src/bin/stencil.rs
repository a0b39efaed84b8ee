//! Times the example extension's stencil beside standalone shaders that are compiled for the one layout at hand.

use vkarray::extend::{AlgorithmBuilder, Kernel, Score, Shader, Usage};
use vkarray::{Array, Context, DType::F32};
use vkarray_benches::medians_in_turns;
use vkarray_example_extension::{diffuse, extension};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The largest has nearly as many workgroups as a device allows along one axis, where a standalone kernel has them all.
const SHAPES: [[usize; 2]; 5] = [[256, 256], [777, 1001], [1080, 1920], [2048, 3968], [20000, 50]];
/// The workgroups of the standalone shaders, of which the fastest counts.
const WORKGROUPS: [[usize; 2]; 3] = [[32, 4], [128, 1], [16, 16]];
const TURNS: usize = 41;

/// The stencil as one would write it by hand, with the extents as constants.
fn standalone([rows, columns]: [usize; 2], [width, height]: [usize; 2]) -> Result<Kernel> {
    let source = format!(
        "#version 450
        layout(local_size_x = {width}, local_size_y = {height}) in;
        layout(binding = 0) readonly buffer Heat {{ float heat[]; }};
        layout(binding = 1) writeonly buffer Next {{ float next[]; }};
        layout(push_constant) uniform Parameters {{ float rate; }};
        const int W = {columns}, H = {rows};
        void main() {{
            const uint ACROSS = (W + {width} - 1) / {width};
            int x = int(gl_WorkGroupID.x % ACROSS * {width} + gl_LocalInvocationID.x);
            int y = int(gl_WorkGroupID.x / ACROSS * {height} + gl_LocalInvocationID.y);
            if (x >= W || y >= H) return;
            float here = heat[y * W + x];
            float beside = heat[y * W + max(x - 1, 0)] + heat[y * W + min(x + 1, W - 1)];
            float over_and_under = heat[max(y - 1, 0) * W + x] + heat[min(y + 1, H - 1) * W + x];
            next[y * W + x] = here + rate * (beside + over_and_under - 4.0 * here);
        }}"
    );
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("standalone.comp"), source)?;
    let spirv = vkarray_build::Shaders::new(folder.path()).compile("standalone")?;
    // SAFETY: it is given only dense arrays of its shape, and each invocation writes its own cell.
    Ok(Kernel::new(
        &unsafe { Shader::from_spirv("standalone", spirv) }?,
        &[Usage::Read, Usage::Write],
        1,
    )?)
}

/// Adds the standalone shader as an algorithm of `diffuse`, and returns its name.
fn add_standalone(gpu: &Context, shape: [usize; 2], workgroup: [usize; 2]) -> Result<String> {
    let (kernel, name) = (standalone(shape, workgroup)?, format!("{shape:?}-by-{workgroup:?}"));
    let groups = (shape[1].div_ceil(workgroup[0]) * shape[0].div_ceil(workgroup[1])) as u32;
    gpu.configure(|registry| {
        let kernel = kernel.clone();
        let algorithm = AlgorithmBuilder::new(&name)
            .suitability(move |call| {
                call.validate()
                    .contiguous()
                    .require(call.input().shape() == shape, "it has one shape")
                    .score(Score::Terrible)
            })
            .guarantees(vkarray::extend::Guarantees::default().honours(&["rate"]))
            .record(move |call, encoder| {
                let rate = call.options().parameter::<f64>("rate")? as f32;
                encoder.dispatch(
                    &kernel,
                    &[&call.operands()[0], call.output()],
                    &[rate.to_bits()],
                    groups,
                )
            });
        registry.add_algorithm("diffuse", algorithm)
    })?;
    Ok(name)
}

fn main() -> Result<()> {
    let gpu = Context::builder().extension(extension).build()?;
    for shape in SHAPES {
        let heat = (gpu.indices(shape) % 1009).cast(F32).eval()?;
        let request = gpu.request("diffuse").operand(&heat).parameter("rate", 0.125);
        let mut by_hand = Vec::new();
        for workgroup in WORKGROUPS {
            let pinned = request.clone().algorithm(add_standalone(&gpu, shape, workgroup)?);
            by_hand.push(move || pinned.run());
        }
        assert!(by_hand[0]()?.to_vec::<f32>()? == diffuse(&gpu, &heat, 0.125)?.to_vec::<f32>()?);
        let (launched, by_name) = (|| diffuse(&gpu, &heat, 0.125), || request.run());
        let mut runs: [&dyn Fn() -> vkarray::Result<Array>; 5] =
            [&launched, &by_name, &by_hand[0], &by_hand[1], &by_hand[2]];
        let times = medians_in_turns(TURNS, &mut runs, |run| run()?.context().sync())?;
        let best = times[2..].iter().copied().fold(f64::MAX, f64::min);
        let [launched, by_name] = [times[0] / best, times[1] / best];
        println!(
            "{shape:?}: standalone {best:.0} µs; launched {launched:.2} times that, and by name {by_name:.2}"
        );
    }
    Ok(())
}
