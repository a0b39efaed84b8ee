//! Sorts by one digit of the keys at a time, from the lowest. A pass counts the digits of each tile into a table,
//! scans that, and moves the keys. No workgroup waits for another.
//!
//! A line that passes a binding is cut into pieces, and each is moved once for each piece that it may go to.

use super::keys::{DIGIT_BITS, DIGITS, Keys};
use super::moves::{Moves, Target, staged};
use super::sort::Sorting;
use super::tuning::{MAX_PIECE, MAX_RANKED, NARROW_TILES, WIDE_TILES};
use crate::DType::{I64, U32, U64};
use crate::extend::functions::{ADD, CLAMP, FLOOR_DIV, SUB};
use crate::extend::{
    AlgorithmBuilder, Call, Encoder, Input, Kernel, Launch, Operand, Operation, Score, Shader,
    Suitability,
};
use crate::launch::KernelShape;
use crate::link::built_in;
use crate::ops::common::{
    along_axis, at_any_level, axis, beside_lines, binding_room, in_lines, is_cpu, moving, number,
};
use crate::ops::scan::EXCLUSIVE;
use crate::{Registry, Result};
use std::ops::Range;

static NARROW: Shader = built_in!("order/radix/narrow");
static COUNT: Shader = built_in!("order/radix/count");
static BY_MASKS: Shader = built_in!("order/radix/by_masks");
static BY_BALLOTS: Shader = built_in!("order/radix/by_ballots");

/// A table has a row for each digit, and one for the total.
const ROWS: usize = DIGITS + 1;
/// Of moving a key.
const COST: u32 = 50;

/// How the keys of a tile are ranked.
#[derive(Clone, Copy, PartialEq)]
enum Ranker {
    Invocation,
    Masks,
    Ballots,
}

pub(super) fn register(registry: &mut Registry, sorting: Sorting) -> Result<()> {
    let of_shape = |call: &Call<'_>| match KernelShape::of(call) {
        KernelShape::Wide => Ranker::Masks,
        KernelShape::Narrow => Ranker::Invocation,
    };
    let radix = |builder: AlgorithmBuilder, ranker: fn(&Call<'_>) -> Ranker| {
        builder
            .suitability(move |call| ranker(call).suitability(call))
            .guarantees(at_any_level().works_in_place())
            .digest_by(move |call| ranker(call).shader().digest() ^ COUNT.digest())
            .record(move |call, encoder| {
                staged(sorting, call, encoder, |moves, encoder| {
                    sort(ranker(call), call, moves, encoder)
                })
            })
    };
    registry.add_algorithm(
        sorting.name(),
        radix(moving("radix").named_variants(KernelShape::both()), of_shape),
    )?;
    registry.add_algorithm(sorting.name(), radix(moving("radix-subgroups"), |_| Ranker::Ballots))
}

impl Ranker {
    fn shader(self) -> &'static Shader {
        match self {
            Self::Invocation => &NARROW,
            Self::Masks => &BY_MASKS,
            Self::Ballots => &BY_BALLOTS,
        }
    }

    fn suitability(self, call: &Call<'_>) -> Suitability {
        let is_long = call.options().axes.count(call.input().shape()) > MAX_RANKED;
        let checks = call
            .validate()
            .require(is_long || given_count(call).is_some(), "a line is shorter than its counters")
            .require(
                binding_room(call.device(), U32) >= ROWS,
                "a binding has no room for its counters",
            );
        let score = match (self, is_cpu(call)) {
            (Self::Invocation, true) | (Self::Ballots, false) => Score::Good,
            (Self::Masks, false) => Score::Okay,
            _ => Score::Bad,
        };
        Kernel::linked(self.shader())
            .map_or(checks, |kernel| checks.can_run(kernel.needs()))
            .score(score)
    }
}

/// It follows an input for each result.
fn given_count<'a>(call: &'a Call<'_>) -> Option<&'a Input> {
    call.inputs().get(call.outputs().len())
}

fn sort(ranker: Ranker, call: &Call<'_>, whole: Moves, encoder: &mut Encoder<'_>) -> Result<()> {
    let keys = Keys::of(call.input().dtype(), call.options());
    let passes = passes(call, keys, &whole, encoder)?;
    let room = passes.iter().map(|pass| pass.room(call.device(), axis(call.options()))).min();
    let plan = Plan::new(ranker, call, room.unwrap_or(usize::MAX));
    let len = plan.len as u64;
    let mut wanted = number(len, U32);
    if let Some(count) = given_count(call) {
        let wide = if count.dtype().is_signed_integer() { I64 } else { U64 };
        let clamped = Input::combined(
            &CLAMP,
            [count.clone().cast(wide), number(0, wide), number(len, wide)],
        )?;
        wanted = encoder.dense_copy(clamped.cast(U32))?.into();
        // What lies past the count stays as it is.
        for (source, target) in
            [(Some(&whole.keys), &whole.moved_keys), (whole.values.as_ref(), &whole.moved_values)]
        {
            if let Some((source, target)) = source.zip(target.as_ref())
                && !is_in_place(source, target)
            {
                encoder.map_into(source.clone(), &target.operand)?;
            }
        }
    }
    let sorter = Sorter::new(ranker, call, plan, wanted, encoder)?;
    (0..).zip(&passes).try_for_each(|(digit, moves)| sorter.pass(keys, digit, moves, encoder))
}

fn is_in_place(source: &Input, target: &Target) -> bool {
    source.as_operand().is_some_and(|source| source.is_same_view(&target.operand))
}

/// The moves of each pass.
fn passes(
    call: &Call<'_>,
    keys: Keys,
    whole: &Moves,
    encoder: &mut Encoder<'_>,
) -> Result<Vec<Moves>> {
    let (shape, axes) = (whole.keys.shape(), call.options().axes);
    let ends = [
        Some((&whole.keys, &whole.moved_keys)),
        whole.values.as_ref().map(|values| (values, &whole.moved_values)),
    ];
    let in_place = ends
        .iter()
        .flatten()
        .any(|(source, last)| last.as_ref().is_some_and(|last| is_in_place(source, last)));
    // A single pass would write what it reads.
    let count = keys.bits.div_ceil(DIGIT_BITS).max(1 + u32::from(in_place)) as usize;
    let mut spares = |may_be_outputs: bool| -> Result<[Option<Target>; 2]> {
        let mut spare = |end: Option<(&Input, &Option<Target>)>| -> Result<Option<Target>> {
            let Some((source, last)) = end else { return Ok(None) };
            let serves =
                |last: &Target| last.dtype.size() >= 4 && last.operand.dtype() == last.dtype;
            if may_be_outputs && last.as_ref().is_some_and(serves) {
                return Ok(last.clone());
            }
            // Narrow elements travel in whole words, which need no atomics.
            let dtype = if source.dtype().size() == 8 { source.dtype() } else { U32 };
            Ok(Some(Target { operand: in_lines(encoder, shape, axes, dtype)?, dtype }))
        };
        Ok([spare(ends[0])?, spare(ends[1])?])
    };
    let odd = if count > 1 { spares(false)? } else { [None, None] };
    let even = if count > 2 { spares(count.is_multiple_of(2) || !in_place)? } else { [None, None] };
    let before_last =
        (1..count).rev().map(|to_go| if to_go % 2 == 1 { odd.clone() } else { even.clone() });
    let (mut keys, mut values, mut passes) = (whole.keys.clone(), whole.values.clone(), Vec::new());
    for [moved_keys, moved_values] in
        before_last.chain([[whole.moved_keys.clone(), whole.moved_values.clone()]])
    {
        let next = |moved: &Option<Target>| {
            moved.as_ref().map(|target| Input::from(target.operand.clone()))
        };
        let (next_keys, next_values) =
            (next(&moved_keys).unwrap_or(keys.clone()), next(&moved_values));
        passes.push(Moves { keys, values, moved_keys, moved_values });
        (keys, values) = (next_keys, next_values);
    }
    Ok(passes)
}

/// How the lines are cut.
#[derive(Clone, Copy)]
struct Plan {
    lines: usize,
    len: usize,
    tile: usize,
    /// Of each piece.
    tiles: usize,
    /// The keys that one dispatch reads, and those that it can write.
    piece: usize,
    room: usize,
}

impl Plan {
    fn new(ranker: Ranker, call: &Call<'_>, room: usize) -> Self {
        let (shape, device) = (call.input().shape(), call.device());
        let (all, len) = (shape.iter().product::<usize>(), shape[axis(call.options())]);
        let tuned = if ranker == Ranker::Invocation { &NARROW_TILES } else { &WIDE_TILES };
        let units =
            (all / tuned.wanted / tuned.unit).clamp(*tuned.units.start(), *tuned.units.end());
        // Invocations whose tiles lie a power of two apart evict each other from the cache.
        let tile = tuned.unit * (units | usize::from(ranker == Ranker::Invocation));
        let max_tiles = (binding_room(device, U32) / ROWS).min(device.max_groups() as usize);
        let longest = room.min(MAX_PIECE).min(tile * max_tiles);
        let piece = len.div_ceil(len.div_ceil(longest));
        Self {
            lines: all / len,
            len,
            tile,
            tiles: piece.div_ceil(tile),
            piece,
            room: room.min(len),
        }
    }

    fn ranges(self, step: usize) -> impl Iterator<Item = Range<usize>> {
        (0..self.len).step_by(step).map(move |start| start..self.len.min(start + step))
    }
}

/// What the passes share.
struct Sorter<'a> {
    ranker: Ranker,
    call: &'a Call<'a>,
    plan: Plan,
    /// How many leading keys are sorted.
    wanted: Input,
    /// For each piece, the workgroups that those take, if only the device knows.
    groups: Vec<Operand>,
    /// Both have the shape [lines, pieces, rows, tiles].
    counts: Operand,
    places: Operand,
}

impl<'a> Sorter<'a> {
    fn new(
        ranker: Ranker,
        call: &'a Call<'a>,
        plan: Plan,
        wanted: Input,
        encoder: &mut Encoder<'_>,
    ) -> Result<Self> {
        let mut groups = Vec::new();
        for piece in plan.ranges(plan.piece).filter(|_| wanted.as_number().is_none()) {
            let tiles = if ranker == Ranker::Invocation {
                Kernel::linked(&NARROW)?.group_size()
            } else {
                1
            };
            let share = plan.tile as i64 * i64::from(tiles);
            let [start, end] = [piece.start, piece.end].map(|at| number(at as i64, I64));
            let own = Input::combined(
                &SUB,
                [Input::combined(&CLAMP, [wanted.clone(), start.clone(), end])?, start],
            )?;
            let padded = Input::combined(&ADD, [own, number(share - 1, I64)])?.cast(U32);
            groups.push(
                encoder.dense_copy(Input::combined(&FLOOR_DIV, [padded, number(share, U32)])?)?,
            );
        }
        let shape = [plan.lines, plan.len.div_ceil(plan.piece), ROWS, plan.tiles];
        let (counts, places) = (encoder.zeros(shape, U32)?, encoder.temporary(shape, U32)?);
        Ok(Self { ranker, call, plan, wanted, groups, counts, places })
    }

    fn pass(&self, keys: Keys, digit: u32, moves: &Moves, encoder: &mut Encoder<'_>) -> Result<()> {
        let (plan, axes, axis) = (self.plan, self.call.options().axes, axis(self.call.options()));
        let mover = keys.kernel(self.ranker.shader())?.costing(COST);
        let counter = if self.ranker == Ranker::Invocation {
            mover.clone().constant("COUNTS", true)?
        } else {
            keys.kernel(&COUNT)?
        };
        let table = |all: &Operand, piece: usize| {
            let own = all.index(1, piece as isize)?.reshape([plan.lines, ROWS * plan.tiles])?;
            beside_lines(&own, moves.keys.shape(), axes)
        };
        let complete = |launch: Launch, piece: usize, first_place: usize| {
            let own = [
                (digit * DIGIT_BITS) as usize,
                plan.tiles,
                plan.tile,
                piece * plan.piece,
                first_place,
            ];
            let launch = launch.params(&keys.params(&own.map(|word| word as u32)));
            let launch = self.groups.get(piece).into_iter().fold(launch, Launch::workgroups_up_to);
            let share_out = if self.ranker == Ranker::Invocation {
                Launch::invocations_per_line
            } else {
                Launch::workgroups_per_line
            };
            share_out(launch, plan.tiles as u32)
        };
        for (piece, from) in plan.ranges(plan.piece).enumerate() {
            let only_read =
                Moves { moved_keys: None, ..moves.keys_only() }.between(axis, from, 0..0)?;
            let launch = only_read
                .launch(axes, self.ranker == Ranker::Invocation)
                .write(&table(&self.counts, piece)?, U32)
                .read_flat(self.wanted.clone(), U32);
            encoder.launch(&counter, complete(launch, piece, 0))?;
        }
        self.scan(encoder)?;
        // Keys and values together take five bindings.
        let is_crowded = self.call.device().max_bindings() < 5
            && moves.values.is_some()
            && moves.moved_keys.is_some();
        let apart = [moves.keys_only(), Moves { moved_keys: None, ..moves.clone() }];
        for moves in if is_crowded { &apart[..] } else { std::slice::from_ref(moves) } {
            for (piece, from) in plan.ranges(plan.piece).enumerate() {
                for to in plan.ranges(plan.room) {
                    let launch = moves
                        .between(axis, from.clone(), to.clone())?
                        .launch(axes, self.ranker == Ranker::Invocation);
                    encoder.launch(
                        &mover,
                        complete(launch.read(table(&self.places, piece)?, U32), piece, to.start),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Keys go after those of lower digits, and then after those of earlier pieces and tiles.
    fn scan(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let mut options = along_axis(1, 2)?.with(&EXCLUSIVE, true);
        options.dtype = Some(U32);
        let flat = |table: &Operand| {
            table.reshape([self.plan.lines, table.layout().len() / self.plan.lines])
        };
        if self.plan.piece == self.plan.len {
            return encoder
                .apply("vkarray::cumsum", [flat(&self.counts)?], &options, &[flat(&self.places)?])
                .map(drop);
        }
        let by_digit = encoder.dense_copy(self.counts.permute([0, 2, 1, 3])?.into())?;
        let places = encoder.apply("vkarray::cumsum", [flat(&by_digit)?], &options, &[])?;
        encoder.map_into(
            places[0].reshape(by_digit.shape())?.permute([0, 2, 1, 3])?.into(),
            &self.places,
        )
    }
}
