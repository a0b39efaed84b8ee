//! Sorts by one digit of the keys at a time, from the lowest. A pass counts the digits of each tile into a table,
//! scans that, and moves the keys. No workgroup waits for another.
//!
//! A line that is larger than a binding is cut into pieces. Each piece is then moved once for each part of the output
//! that its keys may go to.

use super::keys::{DIGIT_BITS, DIGITS, Keys};
use super::moves::{Move, Target, slots, staged};
use super::sort::Sorting;
use super::tuning::{MAX_PIECE, MAX_RANKED, NARROW_TILES, WIDE_TILES};
use crate::DType::{I64, U32, U64};
use crate::extend::functions::{ADD, CLAMP, FLOOR_DIV, SUB};
use crate::extend::{
    AlgorithmBuilder, Call, Encoder, Input, Kernel, KernelShape, Launch, Operand, Operation, Score,
    Shader, Suitability,
};
use crate::link::built_in;
use crate::ops::common::{
    along_axis, at_any_level, axis, beside_lines, binding_room, in_lines, is_cpu, line_length,
    moving, number, ranges,
};
use crate::ops::scan::EXCLUSIVE;
use crate::{Registry, Result};
static NARROW: Shader = built_in!("order/radix/narrow");
static COUNT: Shader = built_in!("order/radix/count");
static BY_MASKS: Shader = built_in!("order/radix/by_masks");
static BY_BALLOTS: Shader = built_in!("order/radix/by_ballots");

/// A table has a row for each digit, and one for the total.
const ROWS: usize = DIGITS + 1;
/// The cost of moving one key.
const COST: u32 = 50;

/// How the keys of a tile are ranked: by one invocation, or by a workgroup with bit masks or with subgroup ballots.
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
    let mut add = |builder: AlgorithmBuilder, ranker: fn(&Call<'_>) -> Ranker| {
        let radix = builder
            .suitability(move |call| ranker(call).suitability(call))
            .guarantees(at_any_level().works_in_place())
            .digest_by(move |call| ranker(call).shader().digest() ^ COUNT.digest())
            .record(move |call, encoder| {
                staged(sorting, call, encoder, |all, encoder| ranker(call).sort(call, all, encoder))
            });
        registry.add_algorithm(sorting.name(), radix)
    };
    add(moving("radix").named_variants(KernelShape::both()), of_shape)?;
    add(moving("radix-subgroups"), |_| Ranker::Ballots)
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
        // Only a radix sort takes a count, so it takes one for a short line too.
        let is_needed = line_length(call) > MAX_RANKED || call.named("count").is_some();
        let score = match (self, is_cpu(call)) {
            (Self::Invocation, true) | (Self::Ballots, false) => Score::Good,
            (Self::Masks, false) => Score::Okay,
            _ => Score::Bad,
        };
        let has_room = binding_room(call.device(), U32) >= ROWS;
        let has_ballots = self != Self::Ballots || !call.device().quirks().has_loose_ballots;
        call.validate()
            .require(has_ballots, "this driver's ballots cannot be counted on")
            .require(is_needed, "a line is shorter than its counters")
            .require(has_room, "a binding has no room for its counters")
            .can_launch(Kernel::linked(self.shader()))
            .score(score)
    }

    /// The number of keys in a tile, in a sort of `all` keys.
    fn tile(self, all: usize) -> usize {
        let tuned = if self == Self::Invocation { &NARROW_TILES } else { &WIDE_TILES };
        let units = (all / tuned.wanted / tuned.unit).clamp(tuned.min_units, tuned.max_units);
        // Invocations whose tiles lie a power of two apart evict each other from the cache.
        tuned.unit * (units | usize::from(self == Self::Invocation))
    }

    fn sort(self, call: &Call<'_>, whole: Vec<Move>, encoder: &mut Encoder<'_>) -> Result<()> {
        let (device, len) = (call.device(), line_length(call));
        let all: usize = call.input().shape().iter().product();
        let passes = passes(call, &whole, encoder)?;
        let rooms = passes.iter().flatten().map(|moved| moved.room(device, axis(call.options())));
        let (room, tile) = (rooms.fold(len, usize::min), self.tile(all));
        let max_tiles = (binding_room(device, U32) / ROWS).min(device.max_groups() as usize);
        let piece = len.div_ceil(len.div_ceil(room.min(MAX_PIECE).min(tile * max_tiles)));

        let (mut wanted, mut groups) = (number(len as u64, U32), Vec::new());
        if let Some(count) = call.named("count") {
            let wide = if count.dtype().is_signed_integer() { I64 } else { U64 };
            let bounded = [count.clone().cast(wide), number(0, wide), number(len as u64, wide)];
            wanted = encoder.dense_copy(Input::combined(&CLAMP, bounded)?.cast(U32))?.into();
            // No pass writes the elements past the count, so they are copied.
            for moved in whole.iter().filter(|moved| !moved.is_in_place()) {
                if let Some(target) = &moved.target {
                    encoder.map_into(moved.source.clone(), &target.operand)?;
                }
            }
            let is_narrow = self == Self::Invocation;
            let tiles = if is_narrow { Kernel::linked(&NARROW)?.group_size() } else { 1 };
            let per_group = tile as i64 * i64::from(tiles);
            for range in ranges(len, piece) {
                let [start, end] = [range.start, range.end].map(|at| number(at as i64, I64));
                let last = Input::combined(&CLAMP, [wanted.clone(), start.clone(), end])?;
                let own = Input::combined(&SUB, [last, start])?;
                let padded = Input::combined(&ADD, [own, number(per_group - 1, I64)])?.cast(U32);
                let needed = Input::combined(&FLOOR_DIV, [padded, number(per_group, U32)])?;
                groups.push(encoder.dense_copy(needed)?);
            }
        }
        let shape = [all / len, len.div_ceil(piece), ROWS, piece.div_ceil(tile)];
        let tables = [encoder.zeros(shape, U32)?, encoder.temporary(shape, U32)?];
        let sorter = Sorter { ranker: self, call, tile, piece, room, wanted, groups, tables };
        (0..).zip(&passes).try_for_each(|(digit, moves)| sorter.pass(digit, moves, encoder))
    }
}

/// The moves of each pass. Between the sources and the targets of `whole`, the elements alternate between two sets
/// of spare arrays.
fn passes(call: &Call<'_>, whole: &[Move], encoder: &mut Encoder<'_>) -> Result<Vec<Vec<Move>>> {
    let (shape, axes) = (call.input().shape(), call.options().axes);
    let in_place = whole.iter().any(Move::is_in_place);
    // In place, a single pass would overwrite what it reads.
    let count = Keys::of(call).bits.div_ceil(DIGIT_BITS).max(1 + u32::from(in_place)) as usize;
    let mut spares = |may_be_outputs: bool| -> Result<Vec<Target>> {
        let serves = |last: &Target| last.dtype.size() >= 4 && last.operand.dtype() == last.dtype;
        let spare = |Move { source, target }: &Move| match target {
            Some(last) if may_be_outputs && serves(last) => Ok(last.clone()),
            _ => {
                // Narrow elements travel in whole words, which need no atomics.
                let dtype = if source.dtype().size() == 8 { source.dtype() } else { U32 };
                Ok(Target { operand: in_lines(encoder, shape, axes, dtype)?, dtype })
            }
        };
        whole.iter().map(spare).collect()
    };
    let odd = if count > 1 { spares(false)? } else { Vec::new() };
    let even = if count > 2 { spares(count.is_multiple_of(2) || !in_place)? } else { Vec::new() };
    let mut passes = vec![whole.to_vec(); count];
    for pass in 1..count {
        let between = if (count - pass) % 2 == 1 { &odd } else { &even };
        for (at, spare) in between.iter().enumerate() {
            passes[pass - 1][at].target = Some(spare.clone());
            passes[pass][at].source = spare.operand.clone().into();
        }
    }
    Ok(passes)
}

/// What all passes of a sort share.
struct Sorter<'a> {
    ranker: Ranker,
    call: &'a Call<'a>,
    /// The number of keys in a tile.
    tile: usize,
    /// How many keys of a line one dispatch reads.
    piece: usize,
    /// How many places of a line one dispatch can write.
    room: usize,
    /// How many leading keys of a line are sorted.
    wanted: Input,
    /// For each piece, the workgroups that its wanted keys take. Empty unless the count is on the device.
    groups: Vec<Operand>,
    /// The counts of each digit, and their scan, which says where keys go. Both are [lines, pieces, rows, tiles].
    tables: [Operand; 2],
}

impl Sorter<'_> {
    fn pass(&self, digit: u32, moves: &[Move], encoder: &mut Encoder<'_>) -> Result<()> {
        let (call, [counts, places]) = (self.call, &self.tables);
        let (axes, axis, len) = (call.options().axes, axis(call.options()), line_length(call));
        let (lines, tiles) = (counts.shape()[0], counts.shape()[3]);
        let (keys, is_narrow) = (Keys::of(call), self.ranker == Ranker::Invocation);
        let mover = keys.kernel(self.ranker.shader())?.costing(COST);
        let counter =
            if is_narrow { mover.clone().constant("COUNTS", true) } else { keys.kernel(&COUNT) }?;
        let table = |all: &Operand, piece: usize| {
            let own = all.index(1, piece as isize)?.reshape([lines, ROWS * tiles])?;
            beside_lines(&own, call.input().shape(), axes)
        };
        let complete = |launch: Launch, piece: usize, first_place: usize| {
            let shift = (digit * DIGIT_BITS) as usize;
            let own = [shift, tiles, self.tile, piece * self.piece, first_place];
            let launch = launch.params(&keys.params(&own.map(|word| word as u32)));
            let launch = self.groups.get(piece).into_iter().fold(launch, Launch::workgroups_up_to);
            let share_out =
                if is_narrow { Launch::invocations_per_line } else { Launch::workgroups_per_line };
            share_out(launch, tiles as u32)
        };
        let only_read = Move::reading(moves[0].source.clone());
        for (piece, from) in ranges(len, self.piece).enumerate() {
            let launch = slots(&[only_read.part(axis, &from, &from)?], axes, is_narrow)
                .write(&table(counts, piece)?, U32)
                .read_flat(self.wanted.clone(), U32);
            encoder.launch(&counter, complete(launch, piece, 0))?;
        }
        self.scan(encoder)?;
        // Keys and values together take five bindings. With fewer, they move one after the other.
        let batches = match moves {
            [keys, values] if keys.target.is_some() && call.device().max_bindings() < 5 => {
                vec![vec![keys], vec![&only_read, values]]
            }
            _ => vec![moves.iter().collect()],
        };
        for batch in batches {
            for (piece, from) in ranges(len, self.piece).enumerate() {
                for to in ranges(len, self.room) {
                    let parts = batch.iter().map(|moved| moved.part(axis, &from, &to));
                    let parts = parts.collect::<Result<Vec<_>>>()?;
                    let launch = slots(&parts, axes, is_narrow).read(table(places, piece)?, U32);
                    encoder.launch(&mover, complete(launch, piece, to.start))?;
                }
            }
        }
        Ok(())
    }

    /// Turns the counts into places. A key goes after all with a lower digit, and then after those of earlier pieces
    /// and tiles.
    fn scan(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let [counts, places] = &self.tables;
        let (lines, pieces) = (counts.shape()[0], counts.shape()[1]);
        let mut options = along_axis(1, 2)?.with(&EXCLUSIVE, true);
        options.dtype = Some(U32);
        let flat = |table: &Operand| table.reshape([lines, table.layout().len() / lines]);
        if pieces == 1 {
            encoder.apply("vkarray::cumsum", [flat(counts)?], &options, &[flat(places)?])?;
            return Ok(());
        }
        let by_digit = encoder.dense_copy(counts.permute([0, 2, 1, 3])?.into())?;
        let sums = encoder.apply("vkarray::cumsum", [flat(&by_digit)?], &options, &[])?;
        encoder.map_into(sums[0].reshape(by_digit.shape())?.permute([0, 2, 1, 3])?.into(), places)
    }
}
