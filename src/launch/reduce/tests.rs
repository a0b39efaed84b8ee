//! An accumulator of several inputs, under each walk.

use super::*;
use crate::device::{Device, Restrictions, Settings, lock};
use crate::dtype::DType::{self, I8, I32, U32};
use crate::link::Shader;
use std::sync::{Arc, Mutex};

/// The sum of a x w + y, where a is the second argument.
const WEIGHTED: &str = "#version 450
    #include <vkarray/accumulator.glsl>
    struct State { uint total; };
    State start() { return State(0u); }
    void add(inout State state, const Bits x) {
        state.total += vka_argument_at(1u) * x.x * vka_input(1u).x + vka_input(2u).x;
        state.total += vka_argument_at(2u) + vka_input(3u).x;
    }
    void merge(inout State state, const State other) { state.total += other.total; }
    Bits finish(const State state, const uint result) { return Bits(state.total, 0); }
    #include <vkarray/skeletons.glsl>\n";

const ROWS: usize = 700;
const COLUMNS: usize = 3;

fn weighted() -> Accumulator {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("test.comp"), WEIGHTED).unwrap();
    let shaders = vkarray_build::Shaders::new(folder.path()).include("glsl/include");
    shaders.compile_into(folder.path()).unwrap();
    let spirv = std::fs::read(folder.path().join("test.spv")).unwrap();
    let shader = &Shader::trusted("test".to_owned(), spirv);
    Accumulator::new(shader, I32, I32).and_input(I32).and_input(U32).arguments(&[1000, 7])
}

fn upload(launcher: &Launcher, values: &[i32], shape: &[usize]) -> Operand {
    let buffer = launcher.device().upload(bytemuck::cast_slice(values)).unwrap();
    let layout = Layout::dense(shape).unwrap();
    Operand { storage: crate::launch::Storage::Buffer(buffer), layout, dtype: DType::I32 }
}

/// The sums down the columns.
fn reduce(
    launcher: &Launcher,
    accumulator: &Accumulator,
    inputs: &[Input],
    walk: Walk,
) -> Result<Vec<i32>> {
    let (device, axes) = (launcher.device(), AxisSet::from_bits(1));
    let output = &upload(launcher, &[0; COLUMNS], &[COLUMNS]);
    let reduction = Reduction {
        inputs,
        axes,
        skip_nan: false,
        accumulator,
        output,
        per_output: None,
        epilogue: None,
    };
    let (mut commands, mut sums) = (Commands::new(), Vec::new());
    ReductionPlan::new(reduction, walk, device.capabilities())?.record(launcher, &mut commands)?;
    device.enqueue(&commands)?;
    let keep = &mut |bytes: &[u8]| sums = bytemuck::pod_collect_to_vec(bytes);
    device.read(output.buffer().unwrap(), 0..4 * COLUMNS as u64, keep)?;
    Ok(sums)
}

#[test]
fn several_inputs_go_together_under_every_walk() {
    let messages = Arc::new(Mutex::new(Vec::<String>::new()));
    let log = messages.clone();
    let settings = Settings {
        validation: Some(Arc::new(move |message| lock(&log).push(message.to_owned()))),
        restrictions: Restrictions::new().max_bindings(4).max_binding_range(4096),
        ..Settings::default()
    };
    let (launcher, accumulator) = (Launcher::new(Device::open(&settings).unwrap()), weighted());
    let mut rng = fastrand::Rng::with_seed(6);
    let values: Vec<_> = (0..2 * ROWS * COLUMNS).map(|_| rng.i32(-300..300)).collect();
    let (x, w) = values.split_at(ROWS * COLUMNS);
    let [stored_x, stored_w] = [x, w].map(|values| upload(&launcher, values, &[ROWS, COLUMNS]));
    let top_row = upload(&launcher, &w[..COLUMNS], &[COLUMNS]);
    let broadcast =
        |operand: &Operand| Input { shape: stored_x.shape().into(), ..operand.clone().into() };
    // The third input is the first as i8, which shares its binding.
    let inputs = |x: &Operand, w: &Operand| [broadcast(x), broadcast(w), broadcast(x).cast(I8)];
    let expected = |x: &[i32], w: &[i32]| -> Vec<i32> {
        let term =
            |at: usize| 7 * x[at % x.len()] * w[at % w.len()] + i32::from(x[at % x.len()] as i8);
        (0..COLUMNS)
            .map(|column| (column..ROWS * COLUMNS).step_by(COLUMNS).map(term).sum())
            .collect()
    };
    let run = |inputs: &[Input], walk| reduce(&launcher, &accumulator, inputs, walk);

    let along = Walk::new(16).team(4).block(2).steps(8);
    // With both arrays dense, this one folds its lines.
    let across = Walk::new(16).direction(Direction::Across).block(4).steps(16);
    for walk in [along, across] {
        assert_eq!(run(&inputs(&stored_x, &stored_w), walk), Ok(expected(x, w)));
        assert_eq!(run(&inputs(&stored_x, &top_row), walk), Ok(expected(x, &w[..COLUMNS])));
    }
    let repeat = Walk::new(16).direction(Direction::Repeat);
    let five = Operand::number(5, I32);
    assert_eq!(run(&inputs(&top_row, &five), repeat), Ok(expected(&w[..COLUMNS], &[5])));

    let refusal = |inputs: &[Input], walk| run(inputs, walk).unwrap_err().to_string();
    assert!(refusal(&inputs(&top_row, &stored_w), repeat).contains("do not repeat"));
    assert!(refusal(&[], along).contains("takes 3 inputs, and was given 0"));
    let uneven = [broadcast(&stored_x), top_row.clone().into(), broadcast(&stored_x)];
    assert!(refusal(&uneven, along).contains("has shape [3], but must have shape [700, 3]"));
    assert_eq!(*lock(&messages), Vec::<String>::new());
}
