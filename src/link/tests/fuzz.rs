//! Mutants of the built-in shaders, in each role that an extension's shader can have.
//! `VKARRAY_TEST_SEED` draws others, and `VKARRAY_TEST_THOROUGH=1` draws more.

use super::{DIALECTS, leak, mutate::mutant, shader};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::link::{Access, KernelSpec, OperandKind, Output, Reading, Root, States, Store};
use crate::link::{Shader, built_in};
use crate::program::{Function, Typing};
use crate::program::{Node, Program};
use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;

/// Set for the process that runs one batch.
const BATCH: &str = "VKARRAY_TEST_BATCH";
const MUTANTS_PER_BATCH: usize = 150;

macro_rules! spirv {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/shaders/", $name, ".spv"))
    };
}

/// Reflects and links a shader, and gives the outcome of each attempt.
type Role = fn(&'static Shader) -> Vec<Result<()>>;

const ORIGINALS: [(&[u8], Role); 6] = [
    (spirv!("combinatorics/fill"), as_kernel),
    (spirv!("reduce/moments_f32"), as_accumulator),
    (spirv!("elementwise/f32"), |shader| as_functions(shader, ["sin", "pow"], DType::F32)),
    (spirv!("combinatorics/fill"), as_kernel),
    (spirv!("reduce/extreme"), as_accumulator),
    (spirv!("elementwise/integer"), |shader| as_functions(shader, ["abs", "mul"], DType::I64)),
];

/// A function's shader is `'static`, so each mutant leaks. A process for each batch gives that memory back, and
/// lets this one say which mutant overflowed a stack.
#[test]
fn any_mutant_is_linked_or_refused() {
    if let Ok(batch) = env::var(BATCH) {
        return run_batch(batch.parse().unwrap());
    }
    let rounds = if env::var_os("VKARRAY_TEST_THOROUGH").is_some() { 40 } else { 1 };
    std::thread::scope(|scope| {
        for original in 0..ORIGINALS.len() {
            let batches = (0..rounds).map(move |round| round * ORIGINALS.len() + original);
            scope.spawn(|| batches.for_each(run_in_process));
        }
    });
}

fn run_in_process(batch: usize) {
    let (_, module) = module_path!().split_once("::").unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", &format!("{module}::any_mutant_is_linked_or_refused"), "--nocapture"])
        .env(BATCH, batch.to_string())
        .output()
        .unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    let last = out.lines().rfind(|line| line.contains("mutant ")).expect("no mutant ran");
    assert!(output.status.success(), "with {BATCH}={batch}, after {last}:\n{err}");
}

fn run_batch(batch: usize) {
    let (spirv, role) = ORIGINALS[batch % ORIGINALS.len()];
    role(shader(spirv.to_vec())).into_iter().for_each(Result::unwrap);

    let mut hasher = DefaultHasher::new();
    (batch, env::var("VKARRAY_TEST_SEED").ok()).hash(&mut hasher);
    let mut rng = fastrand::Rng::with_seed(hasher.finish());
    let (original, mut parsed) = (rspirv::dr::load_bytes(spirv).unwrap(), 0);
    for number in 0..MUTANTS_PER_BATCH {
        println!("mutant {number}");
        let shader = shader(mutant(&original, &mut rng));
        parsed += usize::from(shader.index().is_ok());
        for error in role(shader).into_iter().filter_map(Result::err) {
            // A well-formed shader may lack a function.
            let expected =
                matches!(error, Error::InvalidShader { .. } | Error::UnsupportedDType { .. });
            assert!(expected, "{error}");
        }
    }
    println!("{parsed} parsed");
    assert!((MUTANTS_PER_BATCH / 4..MUTANTS_PER_BATCH).contains(&parsed), "{parsed} parsed");
}

fn link(spec: &KernelSpec) -> [Result<()>; 2] {
    DIALECTS.map(|dialect| spec.link(dialect).map(drop))
}

fn as_kernel(shader: &'static Shader) -> Vec<Result<()>> {
    let spec = KernelSpec { aliased: true, ..KernelSpec::new(shader, "main", 64) };
    link(&spec).into_iter().chain([shader.declared().map(drop)]).collect()
}

fn as_accumulator(shader: &'static Shader) -> Vec<Result<()>> {
    let walks = [
        ("vka_along", States::Written),
        ("vka_across", States::Unbound),
        ("vka_merge", States::Read),
    ];
    let specs = walks.map(|(entry, states)| KernelSpec {
        states,
        tree: Some(crate::link::Tree::SharedMemory),
        ..with_operands(KernelSpec::new(shader, entry, 64), &[], DType::F32)
    });
    specs.iter().flat_map(link).chain([shader.state_bytes().map(drop)]).collect()
}

fn as_functions(
    shader: &'static Shader,
    [unary, binary]: [&'static str; 2],
    dtype: DType,
) -> Vec<Result<()>> {
    static MAP: Shader = built_in!("elementwise/map");
    let function =
        |name, arity| Function::new(name, arity, Typing::Arithmetic, leak([shader]), |x, _| x[0]);
    // The cost makes SwiftShader keep its loops, and the table opens the shader a second time.
    let functions = [function(unary, 1).costing(20), function(binary, 2).with_table(dtype)];
    let functions = functions.map(leak);
    let spec = with_operands(KernelSpec::new(&MAP, "vka_map", 64), &functions, dtype);
    link(&spec).into_iter().chain(functions.map(Function::check)).collect()
}

/// Reads one input, applies each of `functions` to the result so far, and stores that.
fn with_operands(
    mut spec: KernelSpec,
    functions: &[&'static Function],
    dtype: DType,
) -> KernelSpec {
    let mut program = Program::default();
    let table = program.push(Node::Input { operand: 0, dtype });
    let mut last = program.push(Node::Input { operand: 1, dtype });
    for &function in functions {
        let arguments = [last, last, table, 0];
        last = program.push(Node::Apply { function, arguments, compute: dtype, mixed: None });
    }
    let kinds = [OperandKind::Table, OperandKind::Buffer(Access::Vector)];
    let operands = &mut spec.operands;
    operands.inputs.extend(kinds.map(|kind| Reading {
        kind,
        dtype,
        record: 0,
        is_held: false,
        known_strides: None,
        is_prefetched: true,

        image: None,
    }));
    operands.outputs.push(Output {
        result: dtype,
        dtype,
        store: Store::Vector(1),
        is_prefetched: true,
        record: 0,
        image: None,
    });
    operands.elements.program = program;
    operands.elements.roots.push(Root { node: last, dtype });
    (operands.outer_rank, operands.line_rank) = (1, 1);
    spec
}
