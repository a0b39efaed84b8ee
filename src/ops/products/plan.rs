//! Cuts a product into pieces that each fit a dispatch. It needs no device.
//!
//! The result is taken in blocks, one after another. The inner axis is cut into parts, whose products go to scratch
//! and are then summed.

use super::tuning::{ELEMENTS_PER_SCRATCH, MAX_RUN, MAX_SCRATCH, MIN_RUN};

/// The kernels count a line's elements in 31 bits.
const MAX_LINE: usize = 1 << 30;
/// The lengths of parts and of partial sums are multiples of this. The depth of every tile divides it.
pub(super) const SLAB: usize = 16;

/// The sizes of `batch` products of a `rows` × `inner` and an `inner` × `columns` matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::ops) struct Sizes {
    pub(in crate::ops) batch: usize,
    pub(in crate::ops) rows: usize,
    pub(in crate::ops) columns: usize,
    pub(in crate::ops) inner: usize,
}

/// The part of the result that a team of invocations computes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tile {
    /// The team's invocations, down and across.
    pub(super) members: [usize; 2],
    /// The quads of rows and of columns that each invocation has.
    pub(super) quads: [usize; 2],
    /// How many teams take turns along the inner axis.
    pub(super) shares: usize,
    /// The places of the inner axis that the kernel reads at a time.
    pub(super) depth: usize,
}

/// The strides of an array along the rows, the columns and the inner axis, and the elements that a binding holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reach {
    pub(super) strides: [usize; 3],
    pub(super) room: usize,
}

/// What one product may take in a dispatch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) multiplications: usize,
    pub(super) invocations: usize,
    /// The elements of scratch that a binding holds.
    pub(super) scratch: usize,
    /// The invocations that would keep the device busy.
    pub(super) wanted_invocations: usize,
    /// The invocations that each dispatch should still have, where the product takes several.
    pub(super) wanted_in_each: usize,
}

impl Sizes {
    pub(in crate::ops) fn multiplications(self) -> usize {
        product([self.batch, self.rows, self.columns, self.inner])
    }
}
/// The product of `factors`, which saturates.
fn product(factors: impl IntoIterator<Item = usize>) -> usize {
    factors.into_iter().fold(1, usize::saturating_mul)
}
impl Tile {
    /// The rows and the columns of the tile.
    pub(super) fn extents(self) -> [usize; 2] {
        [0, 1].map(|side| 4 * self.members[side] * self.quads[side])
    }

    /// The number of tiles down and across a block of this size.
    pub(super) fn counts(self, rows: usize, columns: usize) -> [usize; 2] {
        [rows.div_ceil(self.extents()[0]), columns.div_ceil(self.extents()[1])]
    }

    pub(super) fn invocations(self, rows: usize, columns: usize) -> usize {
        product(self.counts(rows, columns).into_iter().chain(self.members).chain([self.shares]))
    }

    /// The multiplications of a piece, including those of the padding that fills its tiles.
    pub(super) fn multiplications(self, [rows, columns, inner]: [usize; 3]) -> usize {
        product(self.counts(rows, columns).into_iter().chain(self.extents()).chain([inner]))
    }

    /// How much of a part of this length goes into one sum: about its root, which makes the error least.
    pub(super) fn sum_length(self, part: usize) -> usize {
        part.div_ceil(self.shares).isqrt().max(4 * SLAB).next_multiple_of(SLAB)
    }
}

impl Reach {
    fn along(self, piece: [usize; 3], axis: usize) -> usize {
        (piece[axis] - 1).saturating_mul(self.strides[axis])
    }

    fn fits(self, piece: [usize; 3]) -> bool {
        (0..3).map(|axis| self.along(piece, axis)).fold(0, usize::saturating_add) < self.room
    }
}

/// The rows and the columns of a block, and the length of a part. No size is 0.
pub(super) fn piece(sizes: Sizes, tile: Tile, arrays: &[Reach], limits: Limits) -> [usize; 3] {
    let mut piece = [sizes.rows, sizes.columns, part_length(sizes, tile, limits)];
    let units = [tile.extents()[0], tile.extents()[1], SLAB];
    let halve = |piece: &mut [usize; 3], axis: usize| {
        let half = piece[axis].div_ceil(2);
        piece[axis] =
            if piece[axis] > units[axis] { half.next_multiple_of(units[axis]) } else { half };
    };
    for array in arrays {
        while !array.fits(piece) {
            let farthest = (0..3).max_by_key(|&axis| array.along(piece, axis)).unwrap_or(0);
            halve(&mut piece, farthest);
        }
    }
    loop {
        let [rows, columns, part] = piece;
        let (line, parts) = (product([rows, columns, tile.shares]), sizes.inner.div_ceil(part));
        let has_scratch = parts * tile.shares > 1;
        let [down, across] = tile.counts(rows, columns);
        let is_one_tile = [down, across] == [1, 1];
        let must_shrink = tile.invocations(rows, columns) > limits.invocations
            || line.max(rows.max(columns).saturating_mul(part)) > MAX_LINE
            || (has_scratch && line > limits.scratch);
        let is_too_long = tile.multiplications(piece) > limits.multiplications;
        let should_shrink =
            is_too_long || (has_scratch && product([line, parts, sizes.batch]) > MAX_SCRATCH);
        if (must_shrink && rows.max(columns) > 1) || (should_shrink && !is_one_tile) {
            let cuts_rows =
                if down.min(across) == 1 && !is_one_tile { down > 1 } else { rows > columns };
            halve(&mut piece, usize::from(!cuts_rows));
        } else if is_too_long && part > 1 {
            halve(&mut piece, 2);
        } else {
            return piece;
        }
    }
}

/// The length of a part. It is less than the inner axis if that is too long for an invocation, if the tiles alone
/// would leave the device idle, or if a dispatch would have time for too few of them.
fn part_length(sizes: Sizes, tile: Tile, limits: Limits) -> usize {
    let invocations = tile.invocations(sizes.rows, sizes.columns).saturating_mul(sizes.batch);
    let shortest = MIN_RUN.max(sizes.rows.min(sizes.columns).saturating_mul(ELEMENTS_PER_SCRATCH));
    let for_all =
        (limits.wanted_invocations / invocations).min(sizes.inner / shortest / tile.shares);
    let results = 16 * tile.quads[0] * tile.quads[1];
    let run = (limits.multiplications / results / limits.wanted_in_each).clamp(MIN_RUN, MAX_RUN);
    let parts = sizes.inner.div_ceil(run * tile.shares).max(for_all);
    sizes.inner.div_ceil(parts).next_multiple_of(SLAB).min(sizes.inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_keeps_to_every_limit() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..20_000 {
            let mut size = |bits: u32| 1 + (rng.usize(..1 << bits) >> rng.u32(..=bits));
            let sizes =
                Sizes { batch: size(10), rows: size(20), columns: size(20), inner: size(30) };
            let arrays = [(); 3].map(|()| Reach {
                strides: [size(22) - 1, size(22) - 1, size(22) - 1],
                room: 500 + size(28),
            });
            let limits = Limits {
                multiplications: 8192 + size(30),
                invocations: 128 + size(23),
                scratch: 500 + size(28),
                wanted_invocations: size(16),
                wanted_in_each: size(16),
            };
            let tile =
                [([1, 1], [1, 1], 64), ([1, 8], [8, 1], 1), ([8, 16], [2, 2], 1)][rng.usize(..3)];
            let tile = Tile { members: tile.0, quads: tile.1, shares: tile.2, depth: 4 };
            let piece @ [rows, columns, part] = piece(sizes, tile, &arrays, limits);
            assert!(
                rows <= sizes.rows
                    && columns <= sizes.columns
                    && part <= sizes.inner.min(MAX_RUN * tile.shares)
            );
            assert!(arrays.iter().all(|array| array.fits(piece)));
            assert!(tile.multiplications(piece) <= limits.multiplications);
            assert!(tile.invocations(rows, columns) <= limits.invocations);
            assert!(
                (part == sizes.inner && tile.shares == 1)
                    || rows * columns * tile.shares <= limits.scratch
            );
            // Each addition may add half an epsilon. `sum` adds the parts and shares plainly, in blocks of up to 16.
            let (run, terms) = (
                part.div_ceil(tile.shares),
                (sizes.inner.div_ceil(part) * tile.shares).min(sizes.inner.div_ceil(4)),
            );
            let roundings = run.min(tile.sum_length(part))
                + run.div_ceil(tile.sum_length(part))
                + terms.min(18);
            assert!(roundings as f64 / 2.0 <= 32.0 + (sizes.inner as f64).sqrt());
        }
    }
}
