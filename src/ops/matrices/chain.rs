//! One kernel for any chain of calls on a batch of tiny matrices, as `glsl/matrices/registers.glsl` describes. A single call is the shortest chain.

use super::operation::Factorisation::{self, Det, Eigh, Solve, Svd};
use super::operation::{Batched, real, split};
use crate::extend::{
    AlgorithmBuilder, Call, Encoder, Input, Kernel, Launch, Operand, Score, Shader, Suitability,
};
use crate::layout::{Layout, MAX_RANK, Shape};
use crate::link::{StepSpec, built_in};
use crate::ops::common::at_any_level;
use crate::ops::products;
use crate::registry::Entry;
use crate::{Accuracy, Axes, Capabilities, DType, Error, Registry, Result};

static CHAIN: Shader = built_in!("matrices/chain");
static SHADERS: [Shader; 2] =
    [built_in!("matrices/registers_f32"), built_in!("matrices/registers_f64")];

/// The most rows or columns of a matrix in registers.
pub(super) const MAX_HELD: usize = 4;
/// The entries from one result of a step to the next.
const RESULT_STRIDE: usize = MAX_HELD * MAX_HELD;
/// The names of the constants that say where each source of a step lies.
const VIEWS: [&str; 4] = ["VIEW_0", "VIEW_1", "VIEW_2", "VIEW_3"];
/// The workgroup size. On lavapipe, all from 32 to 1024 are as fast.
const GROUP: u32 = 64;
/// Fewer products than this are as fast in any kernel, and others have their pipelines already.
const MIN_PRODUCTS: usize = 64;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let named = |name| {
        AlgorithmBuilder::new(name)
            .digest(CHAIN.digest() ^ SHADERS[0].digest() ^ SHADERS[1].digest())
            .may_rehearse()
            .suitability(suitability)
    };
    for own in Factorisation::ALL {
        registry.add_algorithm(
            own.word(),
            named("registers").guarantees(at_any_level()).record(record),
        )?;
    }
    let tiny = named("tiny")
        .guarantees_by(|call| products::meeting(Accuracy::Fast, call).takes_epilogue());
    registry.add_algorithm("matmul", tiny.record(record))
}

fn record(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    encoder.within_bindings(call, |encoder, call| {
        let mut chain = Chain::for_call(call).ok_or_else(refusal)?;
        chain.add_call(call)?;
        call.outputs().iter().try_for_each(|output| chain.store(output))?;
        encoder.run_chain(chain)
    })
}

fn suitability(call: &Call<'_>) -> Suitability {
    let dtype = arithmetic(call);
    let is_held = || batched(call).is_ok_and(|own| is_tiny(&own));
    let checks = call.validate().require(dtype.is_float(), "it takes no integers");
    let checks = checks.require(
        dtype == DType::F32 || call.device().has_float64(),
        "f64 in software leaves no registers for a matrix",
    );
    let is_small = call
        .inputs()
        .iter()
        .all(|own| own.shape().iter().rev().take(2).all(|&extent| extent <= MAX_HELD));
    checks.require(is_small && is_held(), "it takes matrices of 1 x 1 to 4 x 4").verdict()?;
    let products = factorisation(call).is_none().then(|| call.output().layout().len());
    Ok(if products.is_some_and(|own| own < MIN_PRODUCTS * RESULT_STRIDE) {
        Score::NotGood
    } else {
        Score::Excellent
    })
}

fn factorisation(call: &Call<'_>) -> Option<Factorisation> {
    Factorisation::ALL.into_iter().find(|own| call.entry.built_in_name() == Some(own.word()))
}

fn arithmetic(call: &Call<'_>) -> DType {
    if factorisation(call).is_some() { real(call) } else { products::arithmetic(call) }
}

/// A factorisation or a `matmul` as matrices of one batch.
fn batched(call: &Call<'_>) -> Result<Batched> {
    match factorisation(call) {
        Some(operation) => operation.batched(call),
        None => products::as_matrices(call)
            .map(|(factors, output)| Batched { inputs: factors.into(), outputs: vec![output] }),
    }
}

fn is_tiny(matrices: &Batched) -> bool {
    matrices
        .inputs
        .iter()
        .flat_map(|own| split(own.shape()).1)
        .all(|side| (1..=MAX_HELD).contains(&side))
}

fn refusal() -> Error {
    Error::invalid("a chain of tiny matrices", "a call does not fit it")
}

/// A matrix in registers: a view of the results of one step.
#[derive(Clone, Copy)]
struct Held {
    step: usize,
    first: usize,
    strides: [isize; 2],
    sides: [usize; 2],
}

impl Held {
    /// The row-major result with this `number` of a `step`.
    fn result(step: usize, number: usize, sides: [usize; 2]) -> Self {
        Self { step, first: number * RESULT_STRIDE, strides: [sides[1] as isize, 1], sides }
    }

    fn transposed(self) -> Self {
        Self {
            strides: [self.strides[1], self.strides[0]],
            sides: [self.sides[1], self.sides[0]],
            ..self
        }
    }
}

/// The steps of a kernel so far.
#[derive(Clone)]
pub(crate) struct Chain {
    batch: Shape,
    real: DType,
    launch: Launch,
    slots: u32,
    steps: Vec<StepSpec>,
    /// The outputs of the calls so far, as the calls had them and as matrices, with the registers that have their elements.
    computed: Vec<(Operand, Operand, Held)>,
    /// The simple operations for one matrix.
    pub(crate) cost: usize,
    /// The arrays that the kernel binds.
    pub(crate) bindings: usize,
}

impl Chain {
    /// Whether the operation is a factorisation or `matmul`.
    pub(crate) fn takes(operation: &Entry) -> bool {
        Factorisation::ALL
            .map(Factorisation::word)
            .into_iter()
            .chain(["matmul"])
            .any(|own| operation.built_in_name() == Some(own))
    }
    /// An empty chain on the batch of `call`, if that is a factorisation or a `matmul` that registers can hold.
    pub(crate) fn for_call(call: &Call<'_>) -> Option<Self> {
        let matrices = (Self::takes(call.entry) && suitability(call).is_ok())
            .then(|| batched(call).ok())??;
        let shape = matrices.inputs[0].shape();
        let launch = Launch::along(Axes::from([-2, -1]).resolve(shape.len()).ok()?);
        let (steps, computed) = Default::default();
        Some(Self {
            batch: split(shape).0.into(),
            real: arithmetic(call),
            launch,
            slots: 0,
            steps,
            computed,
            cost: 0,
            bindings: 0,
        })
    }

    /// Whether `call` is worth a chain by itself. A lone product fuses better with what reads it.
    pub(crate) fn is_costly(call: &Call<'_>) -> bool {
        factorisation(call).is_some()
    }

    pub(crate) fn batch(&self) -> &[usize] {
        &self.batch
    }

    /// The dtype of all that registers hold.
    pub(crate) fn real(&self) -> DType {
        self.real
    }

    /// Adds the steps of `call`. It is an error if that has another batch or dtype, or reads an earlier result across matrices.
    pub(crate) fn add_call(&mut self, call: &Call<'_>) -> Result<()> {
        Self::for_call(call)
            .filter(|own| own.batch == self.batch && own.real == self.real)
            .ok_or_else(refusal)?;
        let (Batched { inputs, outputs }, operation) = (batched(call)?, factorisation(call));
        let mut sources = inputs
            .into_iter()
            .map(|input| self.read(input, call.device()))
            .collect::<Result<Vec<_>>>()?;
        let is_wide = operation == Some(Svd) && sources[0].sides[0] < sources[0].sides[1];
        if is_wide {
            sources[0] = sources[0].transposed();
        }
        let (sides @ [rows, columns], others) =
            (sources[0].sides, sources.get(1).map_or(1, |own| own.sides[1]));
        let step = self.push(
            operation.map_or("matmul", Factorisation::word),
            sides,
            &sources,
            &[("OTHERS", others as u32)],
        );
        self.cost += operation.map_or(2 * rows * columns * others, |own| own.cost(sides, others));
        let result = |number, sides| Held::result(step, number, sides);
        let (left, right) = (result(0, sides), result(2, [columns; 2]));
        let results = match operation {
            Some(Det) => vec![result(0, [1, 1])],
            Some(Solve) | None => vec![result(0, [rows, others])],
            Some(Eigh) => vec![result(0, [1, rows]), result(1, sides)],
            Some(Svd) if is_wide => vec![right, result(1, [1, columns]), left.transposed()],
            Some(Svd) => vec![left, result(1, [1, columns]), right.transposed()],
            _ => vec![left],
        };
        for ((given, matrices), held) in call.outputs().iter().zip(outputs).zip(results) {
            self.keep(given, matrices, held);
        }
        Ok(())
    }

    /// Adds the step that computes `output` as the elements of `input`. It is an error as for [`Self::add_call`].
    pub(crate) fn add_map(
        &mut self,
        mut input: Input,
        output: &Operand,
        device: &Capabilities,
    ) -> Result<()> {
        let sides = input.shape().strip_prefix(&self.batch[..]).ok_or_else(refusal)?;
        if sides.len() > 2
            || sides.iter().any(|&side| side > MAX_HELD)
            || self.batch.len() + 2 > MAX_RANK
        {
            return Err(refusal());
        }
        let mut matrices = output.clone();
        for _ in sides.len()..2 {
            (input, matrices) = (input.unsqueeze(-1)?, matrices.unsqueeze(-1)?);
        }
        let held = self.read(input, device)?;
        self.keep(output, matrices, held);
        Ok(())
    }

    /// Adds the step that stores an output of an earlier call or map.
    pub(crate) fn store(&mut self, output: &Operand) -> Result<()> {
        let is_it = |own: &&(Operand, _, _)| {
            own.0.layout == output.layout
                && (own.0.shares_buffer(output) || output.buffer().is_none())
        };
        let (_, matrices, held) = self.computed.iter().rfind(is_it).cloned().ok_or_else(refusal)?;
        let flat =
            matrices.reshape([&self.batch[..], &[1, held.sides[0] * held.sides[1]]].concat()).ok();
        self.push(
            "store",
            held.sides,
            &[held],
            &[("SLOT", self.slots), ("IS_FLAT", flat.is_some().into())],
        );
        self.add_slot(1, |launch, real| {
            launch.write_rows(flat.as_ref().unwrap_or(&matrices), real)
        });
        Ok(())
    }

    fn add_slot(&mut self, bindings: usize, add: impl FnOnce(Launch, DType) -> Launch) {
        self.launch =
            add(std::mem::replace(&mut self.launch, Launch::along(Default::default())), self.real);
        (self.slots, self.bindings) = (self.slots + 1, self.bindings + bindings);
    }

    /// Notes that `held` has the elements of an output. Later views of that count on its row-major order.
    fn keep(&mut self, given: &Operand, matrices: Operand, mut held: Held) {
        if held.strides != [held.sides[1] as isize, 1] {
            held = Held::result(self.push("copy", held.sides, &[held], &[]), 0, held.sides);
        }
        self.computed.push((given.clone(), matrices, held));
    }

    /// The registers with the elements of `input`, which has the batch's axes and those of a matrix.
    fn read(&mut self, mut input: Input, device: &Capabilities) -> Result<Held> {
        let (shape, mut sources) = (input.shape.clone(), Vec::new());
        for operand in &mut input.operands {
            if let Some((_, _, held)) =
                self.computed.iter().find(|own| own.0.shares_buffer(operand))
            {
                let view = operand.layout.broadcast_to(&shape)?;
                sources.push(
                    self.view_of(*held, &view)
                        .filter(|_| operand.is_array() && operand.dtype == self.real)
                        .ok_or_else(refusal)?,
                );
                *operand = Operand::result(sources.len() as u32 - 1, self.real);
            }
        }
        if let ([only], 0) = (&sources[..], input.program.steps()) {
            return Ok(*only);
        }
        // A part of an expression that reads registers could not be stored first.
        if sources.len() > VIEWS.len() || !(sources.is_empty() || input.fits_beside(1, device)) {
            return Err(refusal());
        }
        let sides = split(&shape).1;
        let step = self.push("map", sides, &sources, &[("SLOT", self.slots)]);
        self.cost += sides[0] * sides[1] * (1 + input.program.cost().0 as usize);
        self.add_slot(input.bindings(), |launch, real| launch.read_quads(input, real));
        Ok(Held::result(step, 0, sides))
    }

    /// The part of `held` that `view` sees of the dense array of all such matrices, unless it goes from one matrix to another.
    fn view_of(&self, held: Held, view: &Layout) -> Option<Held> {
        let (size, (batch, sides)) = (held.sides[0] * held.sides[1], split(view.shape()));
        let dense = Layout::dense(&[batch, &[size]].concat()).ok()?;
        let stays = (0..batch.len())
            .all(|axis| batch[axis] == 1 || view.strides()[axis] == dense.strides()[axis]);
        let strides = [0, 1]
            .map(|side| if sides[side] == 1 { 0 } else { view.strides()[batch.len() + side] });
        let own = crate::layout::span(view.offset(), sides.into_iter().zip(strides));
        (stays && own.end <= size).then_some(Held {
            first: held.first + view.offset(),
            strides,
            sides,
            ..held
        })
    }

    /// Adds a step on matrices of these `sides`, and returns its position.
    fn push(
        &mut self,
        function: &'static str,
        [rows, columns]: [usize; 2],
        sources: &[Held],
        more: &[(&'static str, u32)],
    ) -> usize {
        let view = |own: &Held| {
            u32::from_le_bytes([own.first as u8, own.strides[0] as u8, own.strides[1] as u8, 0])
        };
        let sizes = [("ROWS", rows), ("COLUMNS", columns), ("SOURCES", sources.len())]
            .map(|(name, own)| (name, own as u32));
        let constants = sizes
            .into_iter()
            .chain(VIEWS.into_iter().zip(sources.iter().map(view)))
            .chain(more.iter().copied())
            .collect();
        self.steps.push(StepSpec {
            shader: &SHADERS[usize::from(self.real == DType::F64)],
            function,
            constants,
            sources: sources.iter().map(|own| own.step).collect(),
        });
        self.steps.len() - 1
    }
}

impl Encoder<'_> {
    pub(crate) fn run_chain(&mut self, chain: Chain) -> Result<()> {
        let mut kernel = Kernel::linked(&CHAIN)?.constant("local_size_x", GROUP)?;
        // A launch counts this cost for each entry of its largest matrix.
        let entries =
            chain.computed.iter().map(|own| own.2.sides[0] * own.2.sides[1]).max().unwrap_or(1);
        let slowness = if chain.real == DType::F64 { self.device().float64_slowness() } else { 1 };
        kernel = kernel.costing(chain.cost.div_ceil(entries) as u32 * slowness);
        kernel.steps = chain.steps;
        self.launch(&kernel, chain.launch)
    }
}
