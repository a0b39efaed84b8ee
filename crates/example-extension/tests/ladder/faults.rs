//! Faults that are planted in the extension's kernels, each of which the kit must find with its default settings.

use crate::support::validated;
use vkarray::conformance::Check;
use vkarray::extend::{
    Algorithm, AlgorithmBuilder, Call, Family, Guarantees, Input, Kernel, NamedLaunch, Score,
    Shader, Usage, Variant,
};
use vkarray::{Context, DType, Padding, Restrictions, Result};

const STENCIL: &str = include_str!("../../glsl/diffuse.comp");
const PRODUCT: &str = include_str!("../../glsl/tiled_product.comp");
const RUNNING_MAX: &str = include_str!("../../glsl/running_max.comp");

/// The stencil as a kernel that binds its own buffers, and so can get their layouts wrong.
const STANDALONE: &str = "#version 450
    #include <vkarray/for_each_index.glsl>
    layout(binding = 0) buffer From { float heat[]; };
    layout(binding = 1) buffer To { float next[]; };
    const ivec2 right = ivec2(1, 0), down = ivec2(0, 1);
    ivec2 pair(int at) { return ivec2(vka_params[at], vka_params[at + 1]); }
    int place(ivec2 at, ivec2 strides) { return at.x * strides.x + at.y * strides.y; }
    float cell(ivec2 at) {
        int read = int(vka_offsets[0]) + place(clamp(at, ivec2(0), pair(0) - 1), pair(2));
        return heat[clamp(read, 0, heat.length() - 1)];
    }
    void body(const uvec2 index) {
        ivec2 at = ivec2(index.x % vka_params[0], index.x / vka_params[0]);
        float around = (cell(at - right) + cell(at + right)) + (cell(at - down) + cell(at + down));
        int written = int(vka_offsets[1]) + place(at, pair(4));
        float value = cell(at) + uintBitsToFloat(vka_params[6]) * (around - 4.0 * cell(at));
        if (uint(written) < next.length()) next[written] = value;
    }";

/// A mistake: the text to replace, what replaces it, and words that the kit's report must have.
type Edit = (&'static str, &'static str, &'static str);

/// All that the report of a race is sure to say. Which call shows it is up to chance, and that call may pass the next time.
const A_RACE: &str = " fails on ";

/// `source` with `old` replaced, compiled as an engine would to reload it.
fn edited(source: &str, old: &str, new: &str) -> Shader {
    assert!(source.contains(old), "{old}");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("suspect.comp"), source.replacen(old, new, 1)).unwrap();
    let shaders = vkarray_build::Shaders::new(folder.path()).include(env!("VKARRAY_INCLUDE"));
    // SAFETY: every edit ends, and stays inside its arrays and bindings. Some race, or leave an element unwritten, which spoils only
    // the test's own outputs.
    unsafe { Shader::from_spirv("suspect", shaders.compile("suspect").unwrap()) }.unwrap()
}

fn suspect() -> AlgorithmBuilder {
    AlgorithmBuilder::new("suspect")
}

/// Registers `algorithm`, in place of any earlier suspect.
fn plant<A: Algorithm>(gpu: &Context, operation: &str, algorithm: impl Fn() -> Result<A>) {
    gpu.configure(|registry| match registry.algorithm(operation, "suspect") {
        Ok(_) => registry.replace_algorithm(operation, algorithm()?),
        Err(_) => registry.add_algorithm(operation, algorithm()?),
    })
    .unwrap();
}

/// The check that a report's last line spells.
fn repetition(report: &str) -> Check {
    let quoted: Vec<_> = report.lines().last().unwrap().split('"').skip(1).step_by(2).collect();
    Check::new(quoted[0]).algorithm(quoted[1]).repeat(quoted[2])
}

/// The kit must fail on `algorithm` with a report that has `words`, and whose last line fails in the same way. Returns the report.
#[track_caller]
fn assert_found<A: Algorithm>(
    gpu: &Context,
    operation: &str,
    words: &str,
    algorithm: impl Fn() -> Result<A>,
) -> String {
    plant(gpu, operation, algorithm);
    let report = match Check::new(operation).algorithm("suspect").run(gpu) {
        Ok(coverage) => panic!("the fault of `{words}` was missed: {coverage}"),
        Err(failure) => failure.to_string(),
    };
    println!("{report}\n");
    assert!(report.contains(words), "no `{words}` in: {report}");
    if words != A_RACE {
        let again = repetition(&report).run(gpu).unwrap_err().to_string();
        assert_eq!(again.lines().next(), report.lines().next());
    }
    report
}

/// Each of the `edits` must be found, and the call that shows it must pass without the edit.
fn assert_each_found<A: Algorithm>(
    operation: &str,
    source: &str,
    edits: &[Edit],
    algorithm: impl Fn(&Shader) -> Result<A>,
) {
    validated(Restrictions::new(), |gpu| {
        let found = |&(old, new, words): &Edit| {
            let shader = edited(source, old, new);
            repetition(&assert_found(gpu, operation, words, || algorithm(&shader)))
        };
        let (repetitions, right): (Vec<_>, _) =
            (edits.iter().map(found).collect(), edited(source, "", ""));
        plant(gpu, operation, || algorithm(&right));
        for check in repetitions {
            assert_eq!(check.run(gpu).unwrap_or_else(|failure| panic!("{failure}")).calls(), 1);
        }
    });
}

#[test]
fn in_the_stencil() {
    let edits = [
        (
            "vka_set(",
            "if (at.x + 1 < vka_shape(next).x) vka_set(",
            "the last column, never written",
        ),
        // The edges of a workgroup.
        (
            "at + right",
            "at + right * int(gl_LocalInvocationID.x + 1 < gl_WorkGroupSize.x)",
            "f32 [1, 33]",
        ),
        ("at - down", "at - down * int(gl_LocalInvocationID.y > 0)", ": row 4"),
        // Only a workgroup that has others on both sides.
        (
            "rate * (",
            "(vka_workgroup().x == 1 && vka_shape(heat).x > 64 ? 0.0 : rate) * (",
            "columns 32 to 63",
        ),
        ("here + rate", "isnan(here) ? 0.0 : here + rate", "all where NaN was expected"),
        ("vka_at(heat, at);", "isinf(vka_at(heat, at)) ? 0.0 : vka_at(heat, at);", "infinities"),
        ("here + rate", "here + abs(rate)", "rate=-1.5"),
        (
            "vka_at(heat, at);",
            "uintBitsToFloat(floatBitsToUint(vka_at(heat, at)) & ~0xfffu);",
            "should be within",
        ),
        // The default's size, where a variant has another.
        (
            "vka_invocation()",
            "vka_workgroup() * ivec2(32, 4) + ivec2(gl_LocalInvocationID)",
            "suspect local_size_x=8 local_size_y=4",
        ),
    ];
    let workgroups = Family::new().axis("local_size_x", [8, 32]).axis("local_size_y", [4, 8]);
    assert_each_found("diffuse", STENCIL, &edits, |shader| {
        suspect().variants(workgroups.variants()?).launching(Kernel::linked(shader)?)
    });
}

#[test]
fn in_how_the_stencil_is_launched() {
    let kernel = Kernel::linked(&edited(STENCIL, "", "")).unwrap();
    let reading = |change: fn(&Call<'_>, Input) -> Result<Input>| {
        let (kernel, guarantees) =
            (kernel.clone(), Guarantees::default().takes_expressions().honours(&["rate"]));
        Ok(suspect().guarantees(guarantees).record(move |call, encoder| {
            let launch =
                NamedLaunch::of(call, &kernel)?.input("heat", change(call, call.input().clone())?);
            encoder.launch_named(&kernel, launch)
        }))
    };
    validated(Restrictions::new(), |gpu| {
        let wrapping = || suspect().launching(kernel.clone().border("heat", Padding::Wrap)?);
        assert_found(gpu, "diffuse", "the border", wrapping);
        let unsigned = |_: &Call<'_>, x: Input| {
            Ok(if x.dtype() == DType::I16 { x.cast(DType::U16) } else { x })
        };
        assert_found(gpu, "diffuse", "diffuse of i16 [1, 1]", || reading(unsigned));
        let first_batch = |call: &Call<'_>, x: Input| {
            if call.options().axes.contains(0) { Ok(x) } else { x.slice(0, ..1) }
        };
        assert_found(gpu, "diffuse", "of axis 0", || reading(first_batch));
    });
}

#[test]
fn in_the_product() {
    let edits = [
        ("barrier(); // The tiles are loaded.", "", A_RACE),
        ("barrier(); // The tiles are used up.", "", A_RACE),
        // The last, ragged tile of the inner axis.
        ("start < vka_shape(a).x", "start == 0 || start + DEPTH <= vka_shape(a).x", "f32 [1, 17]"),
        // The sums of the tiles before.
        ("sums[r] += ", "sums[r] = (k == 0 ? 0.0 : sums[r]) + ", "f32 [1, 17]"),
        ("VKA_COVERS(y, ROWS)", "VKA_COVERS(y, ROWS + 1)", "rows 16 to the last, never written"),
        ("ivec2(at.x, start + k)", "ivec2(own.x, start + k)", "columns 8 to the last"),
        (
            "k < DEPTH; k++",
            "k < DEPTH - int(ROWS == 4 && DEPTH == 32); k++",
            "suspect DEPTH=32 ROWS=4",
        ),
    ];
    let variants = [(4, 16), (4, 32)]
        .map(|(rows, depth)| Variant::default().with("ROWS", rows).with("DEPTH", depth));
    assert_each_found("matmul", PRODUCT, &edits, |shader| {
        let of_matrices = |call: &Call<'_>| {
            let fits = call.inputs().iter().all(|factor| factor.shape().len() > 1);
            call.validate()
                .each_dtype(&[DType::F32])
                .require(fits, "it takes matrices")
                .score(Score::Bad)
        };
        let kernel = Kernel::linked(shader)?.border("a", 0)?.border("b", 0)?;
        suspect().suitability(of_matrices).variants(variants.clone()).launching(kernel)
    });
}

#[test]
fn in_the_running_maximum() {
    // Short pieces keep the calls that shrink short.
    let source = RUNNING_MAX.replace("void main", "VKA_PIECES(500);\nvoid main");
    let edits = [
        ("vka_write(so_far.slot, line, 0u, vka_bits(best));", "", "f32 [501]"),
        (
            "vka_write(so_far.slot, line, 1u,",
            "if (start == Bits(0)) vka_write(so_far.slot, line, 1u,",
            "in result 1",
        ),
        ("!vka_is_nan(best) && ", "", "NaN"),
        ("x > best", "x >= best", "in result 1"),
        ("uint line = vka_own_line();", "uint line = gl_LocalInvocationID.x;", "65"),
    ];
    assert_each_found("running_max", &source, &edits, |shader| {
        suspect().launching(Kernel::linked(shader)?)
    });
}

#[test]
fn in_a_stencil_that_binds_its_own_buffers() {
    let edits = [
        ("pair(0) - 1), pair(2))", "pair(0) - 1), ivec2(1, pair(0).x))", "strided f32"),
        ("int(vka_offsets[0]) + ", "", "offset f32"),
        ("place(at, pair(4))", "int(index.x)", "given strided outputs"),
        (
            "next[written] = value;",
            "next[written] = value; if (at == pair(0) - 1 && written + 1 < next.length()) next[written + 1] = value;",
            "wrote outside its output, 1 past",
        ),
        (
            "next[written] = value;",
            "next[written] = value; if (pair(0).x == 4) heat[vka_offsets[0]] = 0.5;",
            "changed an input",
        ),
    ];
    assert_each_found("diffuse", STANDALONE, &edits, |shader| {
        let kernel = Kernel::for_each_index(shader, &[Usage::Write, Usage::Write])?;
        let algorithm = suspect()
            .suitability(|call| {
                call.validate().rank(2).each_dtype(&[DType::F32]).unsplit().score(Score::Bad)
            })
            .guarantees(Guarantees::default().honours(&["rate"]));
        Ok(algorithm.record(move |call, encoder| {
            let (heat, next) = (&call.operands()[0], call.output());
            let mut params = vec![heat.shape()[1] as u32, heat.shape()[0] as u32];
            params.extend(
                [heat, next].iter().flat_map(|own| {
                    own.layout().strides().iter().rev().map(|&stride| stride as u32)
                }),
            );
            params.push((call.options().parameter::<f64>("rate")? as f32).to_bits());
            encoder.for_each_index(&kernel, 0..next.layout().len() as u64, &[heat, next], &params)
        }))
    });
}
