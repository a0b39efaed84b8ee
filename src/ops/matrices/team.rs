//! The algorithm in which a workgroup takes a matrix, as `glsl/matrices/team.glsl` describes.

use super::operation::Factorisation::{self, Det, Eigh, Inv, Solve, Svd};
use super::operation::{Batched, MAX_SIDE, real, split};
use crate::extend::{
    Algorithm, AlgorithmBuilder, Call, Encoder, Input, Kernel, Launch, Operand, Score, Shader,
};
use crate::link::built_in;
use crate::ops::common::{at_any_level, binding_room, number, ranges, span};
use crate::ops::products::transposing;
use crate::{Axes, DType, Result};

static SHADERS: [Shader; 2] = [built_in!("matrices/team_f32"), built_in!("matrices/team_f64")];

/// The smallest workgroup, which is a CPU's vector.
const MIN_TEAM: usize = 8;
/// The shared memory that the shader takes beside its matrix.
const OWN_SHARED_BYTES: usize = 1792;
/// Shared memory is asked for in multiples of this many entries, so that few pipelines serve all sizes.
const ROOM_STEP: usize = 256;
/// Rotations converge in about ten sweeps. This many end them on any data.
const MAX_SWEEPS: usize = 40;
/// The loop passes that the sweeps of one dispatch may take, on a driver that ends long loops.
const SWEEPING_PASSES: usize = 14_000;
/// The most bytes of scratch. A larger batch is taken in pieces.
const MAX_SCRATCH: usize = 32 << 20;

pub(super) fn algorithm(operation: Factorisation) -> impl Algorithm {
    AlgorithmBuilder::new("workgroup")
        .suitability(move |call| {
            let team = Team::new(operation, call);
            let entries = if team.is_shared {
                team.sides[0] * team.sides[1].max(team.others)
            } else {
                team.room
            };
            call.validate()
                .require(
                    entries <= binding_room(call.device(), DType::F64),
                    "one matrix is more than a binding holds",
                )
                .score(Score::Good)
        })
        .guarantees(at_any_level())
        .digest(SHADERS[0].digest() ^ SHADERS[1].digest())
        .may_rehearse()
        .record(move |call, encoder| {
            encoder.within_bindings(call, |encoder, call| record(operation, call, encoder))
        })
}

/// What the dispatches of a call have in common.
struct Team {
    operation: Factorisation,
    real: DType,
    /// The rows and the columns, of which there are no more.
    sides: [usize; 2],
    /// The right sides of one dispatch.
    others: usize,
    /// The entries that a workgroup keeps.
    room: usize,
    /// The sweeps of one dispatch.
    sweeps: usize,
    is_shared: bool,
}

impl Team {
    fn new(operation: Factorisation, call: &Call<'_>) -> Self {
        let ([rows, columns], real, device) =
            (split(call.input().shape()).1, real(call), call.device());
        let sides @ [rows, columns] = [rows.max(columns), rows.min(columns)];
        let others = match (operation, call.inputs().get(1).map(Input::shape)) {
            (Inv, _) => columns,
            (_, Some([_])) => 1,
            (_, Some([.., all])) => MAX_SIDE.min(*all),
            _ => 0,
        };
        let turns = matches!(operation, Eigh | Svd);
        let room = if turns { (rows + columns) * columns + 2 } else { rows * (columns + others) };
        let per_sweep = (columns + 1) * (2 * rows + columns + 8);
        let is_limited = turns && device.quirks().max_loop_passes.is_some();
        let sweeps = if is_limited {
            (SWEEPING_PASSES / per_sweep).clamp(1, MAX_SWEEPS)
        } else {
            MAX_SWEEPS
        };
        let fits = room.next_multiple_of(ROOM_STEP) * real.size() + OWN_SHARED_BYTES
            <= device.max_shared_memory() as usize;
        Self {
            operation,
            real,
            sides,
            others,
            room,
            sweeps,
            is_shared: fits && sweeps == MAX_SWEEPS,
        }
    }

    /// Records one dispatch on `matrices`, which `loads` them, `finishes` them or neither.
    fn launch(
        &self,
        matrices: &Batched,
        scratch: Option<&Operand>,
        [loads, finishes]: [bool; 2],
        sweeps: usize,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let ([rows, columns], real) = (self.sides, self.real);
        let mut kernel = Kernel::linked(&SHADERS[usize::from(real == DType::F64)])?
            .constant(
                "local_size_x",
                columns.max(self.others).next_power_of_two().max(MIN_TEAM) as u32,
            )?
            .constant("OPERATION", self.operation as u32)?
            .constant(
                "ROOM",
                if self.is_shared { self.room.next_multiple_of(ROOM_STEP) as u32 } else { 1 },
            )?
            .constant("LOADS", loads)?
            .constant("FINISHES", finishes)?
            .costing((self.operation.cost(self.sides, self.others) / (rows * columns)) as u32);
        kernel.is_coherent = !self.is_shared;
        let mut launch =
            Launch::along(Axes::from([-2, -1]).resolve(matrices.inputs[0].shape().len())?);
        for at in 0..2 {
            launch = match matrices.inputs.get(at).filter(|_| loads) {
                Some(input) => launch.read(input.clone(), real),
                None => launch.read_flat(number(0, real), real),
            };
        }
        for at in 0..3 {
            launch = match matrices.outputs.get(at).filter(|_| finishes) {
                Some(output) => launch.write(output, real),
                None => launch.read_flat(number(0, real), real),
            };
        }
        launch = scratch.into_iter().fold(launch, |launch, scratch| launch.update(scratch, real));
        encoder.launch(
            &kernel,
            launch
                .params(&[rows, columns, self.others, sweeps].map(|own| own as u32))
                .workgroups_per_line(1),
        )
    }

    /// Records the dispatches of `matrices` in `scratch`, halving their batch until that has room for them.
    fn record_in(
        &self,
        matrices: &Batched,
        scratch: &Operand,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let batch = split(matrices.inputs[0].shape()).0;
        let entries = batch.iter().product::<usize>() * self.room;
        if let Some((axis, &extent)) = batch
            .iter()
            .enumerate()
            .max_by_key(|&(_, extent)| extent)
            .filter(|_| entries > scratch.layout().len())
        {
            return ranges(extent, extent.div_ceil(2)).try_for_each(|half| {
                self.record_in(&matrices.sliced(axis as isize, span(half), 0)?, scratch, encoder)
            });
        }
        let scratch =
            scratch.slice(0, ..entries as isize)?.reshape([batch, &[1, self.room]].concat())?;
        if !matches!(self.operation, Eigh | Svd) {
            return self.launch(matrices, Some(&scratch), [true; 2], 0, encoder);
        }
        // Finishing has a dispatch to itself, which leaves it its bindings and its loop passes.
        for done in (0..MAX_SWEEPS).step_by(self.sweeps) {
            self.launch(matrices, Some(&scratch), [done == 0, false], self.sweeps, encoder)?;
        }
        self.launch(matrices, Some(&scratch), [false, true], 0, encoder)
    }
}

impl Batched {
    /// A `part` of `axis` of the outputs, and of the inputs from the one at `first` on.
    fn sliced(&self, axis: isize, part: std::ops::Range<isize>, first: usize) -> Result<Self> {
        let input = |(at, own): (usize, &Input)| {
            if at < first { Ok(own.clone()) } else { own.clone().slice(axis, part.clone()) }
        };
        let outputs =
            self.outputs.iter().map(|own| own.slice(axis, part.clone())).collect::<Result<_>>()?;
        Ok(Self {
            inputs: self.inputs.iter().enumerate().map(input).collect::<Result<_>>()?,
            outputs,
        })
    }
}

fn record(operation: Factorisation, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    if operation == Det && call.input().shape().contains(&0) {
        return encoder.map_into(number(1, call.output().dtype()), call.output());
    }
    let mut all = operation.batched(call)?;
    let (shape, swapping) =
        (all.inputs[0].shape().to_vec(), transposing(all.inputs[0].shape().len()));
    let (batch, [rows, columns]) = split(&shape);
    if operation == Svd {
        // The kernel takes no more columns than rows, and gives V itself.
        all.outputs[2] = all.outputs[2].permute(&swapping)?;
        if rows < columns {
            all.inputs[0] = all.inputs[0].clone().permute(&swapping)?;
            all.outputs.swap(0, 2);
        }
    }
    let widest = Team::new(operation, call);
    let room = (MAX_SCRATCH / widest.real.size())
        .min(binding_room(call.device(), widest.real))
        .max(widest.room);
    let entries = batch.iter().product::<usize>().saturating_mul(widest.room).min(room);
    let scratch = (!widest.is_shared)
        .then(|| encoder.launcher.scratch((entries * widest.real.size()) as u64))
        .transpose()?;
    let scratch = scratch
        .map(|words| Operand { dtype: widest.real, ..words }.slice(0, ..entries as isize))
        .transpose()?;
    let right_sides = all.inputs.get(1).map_or(1, |own| split(own.shape()).1[1]);
    for part in ranges(right_sides, MAX_SIDE) {
        let (team, own) = match operation {
            Solve => (&Team { others: part.len(), ..widest }, &all.sliced(-1, span(part), 1)?),
            _ => (&widest, &all),
        };
        match &scratch {
            Some(scratch) => team.record_in(own, scratch, encoder)?,
            None => team.launch(own, None, [true; 2], MAX_SWEEPS, encoder)?,
        }
    }
    call.outputs().iter().for_each(|output| encoder.note_filled(output));
    Ok(())
}
