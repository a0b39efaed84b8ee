//! Cuts a product into pieces that each fit a dispatch. Pure.
//!
//! The result is taken in blocks, one after another. The inner axis is cut into parts, whose products go to scratch
//! and are then summed.

use super::tuning::{ELEMENTS_PER_SCRATCH, MAX_NEEDLESSLY_EXACT, MAX_RUN, MAX_SCRATCH, MIN_RUN};

/// The kernels count a line's elements in 31 bits.
const MAX_LINE: usize = 1 << 30;
/// Parts and sums are whole multiples of this, as of the depth of every tile.
pub(super) const SLAB: usize = 16;

/// Of `batch` products of `rows` × `inner` and `inner` × `columns`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sizes {
    pub(super) batch: usize,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) inner: usize,
}

/// Down and across a tile: its invocations, and the quads of each. `shares` such teams take turns along the inner axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tile {
    pub(super) members: [usize; 2],
    pub(super) quads: [usize; 2],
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
}

impl Sizes {
    /// Whether even ledgers take it in a moment.
    pub(super) fn is_small(self) -> bool {
        [self.rows, self.columns, self.inner].into_iter().fold(self.batch, usize::saturating_mul)
            <= MAX_NEEDLESSLY_EXACT
    }
}

impl Tile {
    pub(super) fn extents(self) -> [usize; 2] {
        [0, 1].map(|side| 4 * self.members[side] * self.quads[side])
    }

    /// Down and across a block.
    pub(super) fn counts(self, rows: usize, columns: usize) -> [usize; 2] {
        [rows.div_ceil(self.extents()[0]), columns.div_ceil(self.extents()[1])]
    }

    pub(super) fn invocations(self, rows: usize, columns: usize) -> usize {
        let factors = self.counts(rows, columns).into_iter().chain(self.members);
        factors.fold(self.shares, usize::saturating_mul)
    }

    /// With those of the rows and columns that only fill its tiles.
    pub(super) fn multiplications(self, [rows, columns, inner]: [usize; 3]) -> usize {
        let factors = self.counts(rows, columns).into_iter().chain(self.extents());
        factors.fold(inner, usize::saturating_mul)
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
        let (line, parts) =
            (rows.saturating_mul(columns).saturating_mul(tile.shares), sizes.inner.div_ceil(part));
        let has_scratch = parts * tile.shares > 1;
        let is_one_tile = tile.counts(rows, columns) == [1, 1];
        let must_shrink = tile.invocations(rows, columns) > limits.invocations
            || line.max(rows.max(columns).saturating_mul(part)) > MAX_LINE
            || (has_scratch && line > limits.scratch);
        let should_shrink = tile.multiplications(piece) > limits.multiplications
            || (has_scratch
                && line.saturating_mul(parts).saturating_mul(sizes.batch) > MAX_SCRATCH);
        if (must_shrink && rows.max(columns) > 1) || (should_shrink && !is_one_tile) {
            let [down, across] = tile.counts(rows, columns);
            let cuts_rows =
                if down.min(across) == 1 && !is_one_tile { down > 1 } else { rows > columns };
            halve(&mut piece, usize::from(!cuts_rows));
        } else if tile.multiplications(piece) > limits.multiplications && part > 1 {
            halve(&mut piece, 2);
        } else {
            return piece;
        }
    }
}

/// Shorter than the inner axis if that is too long for an invocation, or if the tiles alone would leave the device idle.
fn part_length(sizes: Sizes, tile: Tile, limits: Limits) -> usize {
    let invocations = tile.invocations(sizes.rows, sizes.columns).saturating_mul(sizes.batch);
    let shortest = MIN_RUN.max(sizes.rows.min(sizes.columns).saturating_mul(ELEMENTS_PER_SCRATCH));
    let for_all =
        (limits.wanted_invocations / invocations).min(sizes.inner / shortest / tile.shares);
    let parts = sizes.inner.div_ceil(MAX_RUN * tile.shares).max(for_all);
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
