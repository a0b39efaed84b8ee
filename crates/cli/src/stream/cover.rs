//! Cuts a stored array into blocks of lines, and those into chunks.

use crate::team::Team;
use std::ops::Range;

/// A range of each axis.
pub(super) type Ranges = Vec<Range<usize>>;

#[derive(Clone, Debug)]
pub(super) struct Cover {
    pub(super) shape: Vec<usize>,
    /// Whether each axis is one of the outputs', and not reduced.
    pub(super) kept: Vec<bool>,
    /// The axes, from that whose elements are neighbours in the file.
    fastest_first: Vec<usize>,
    /// The extents of one chunk.
    extents: Vec<usize>,
}

impl Cover {
    /// With one chunk.
    pub(super) fn new(shape: &[usize], kept: Vec<bool>, is_column_major: bool) -> Self {
        let mut fastest_first: Vec<_> = (0..shape.len()).collect();
        if !is_column_major {
            fastest_first.reverse();
        }
        Self {
            shape: shape.to_vec(),
            kept,
            fastest_first,
            extents: shape.iter().map(|&extent| extent.max(1)).collect(),
        }
    }

    pub(super) fn lines(&self) -> usize {
        self.count(true)
    }

    pub(super) fn line_length(&self) -> usize {
        self.count(false)
    }

    /// With chunks of at most so many elements and lines. The fastest axes are filled first, so that reads are long.
    pub(super) fn within(&self, mut elements: usize, mut lines: usize) -> Self {
        let mut cover = self.clone();
        let has_empty_lines = self.line_length() == 0;
        for &axis in &self.fastest_first {
            // A line of no elements takes no room, however long its other axes are.
            if has_empty_lines && !self.kept[axis] {
                cover.extents[axis] = self.shape[axis].max(1);
                continue;
            }
            let room = if self.kept[axis] { lines.min(elements) } else { elements };
            let extent = self.shape[axis].min(room).max(1);
            elements /= extent;
            lines /= if self.kept[axis] { extent } else { 1 };
            cover.extents[axis] = extent;
        }
        cover
    }

    /// With one block, and chunks of that many elements, or else of one from each line.
    pub(super) fn of_all_lines(&self, elements: usize) -> Self {
        let mut cover = self.within(elements / self.lines().max(1), 1);
        for axis in self.axes(true) {
            cover.extents[axis] = self.shape[axis].max(1);
        }
        cover
    }

    /// Whether a block is one chunk.
    pub(super) fn holds_whole_lines(&self) -> bool {
        self.axes(false).all(|axis| self.extents[axis] >= self.shape[axis])
    }

    pub(super) fn blocks(&self) -> impl ExactSizeIterator<Item = Ranges> + use<> {
        let extents = (0..self.shape.len())
            .map(|axis| if self.kept[axis] { self.extents[axis] } else { usize::MAX });
        // With no lines there is nothing to find, however long the other axes are.
        let all = self.shape.iter().map(|&extent| 0..extent).collect();
        self.tiles(all, extents.collect(), self.lines() == 0)
    }

    /// An empty `block` has exactly one chunk, however long its other axes are.
    pub(super) fn chunks(&self, block: &Ranges) -> impl ExactSizeIterator<Item = Ranges> + use<> {
        self.tiles(block.clone(), self.extents.clone(), block.iter().any(Range::is_empty))
    }

    /// This process's part of each line of `block`: along the slowest axis that has enough for all, or else the longest.
    pub(super) fn share(&self, mut block: Ranges, team: &Team) -> Ranges {
        if let Some(axis) = self.axes(false).max_by_key(|&axis| self.shape[axis].min(team.size())) {
            block[axis] = team.own_range(self.shape[axis]);
        }
        block
    }

    /// The fastest first.
    fn axes(&self, kept: bool) -> impl Iterator<Item = usize> {
        self.fastest_first.iter().copied().filter(move |&axis| self.kept[axis] == kept)
    }

    fn count(&self, kept: bool) -> usize {
        self.axes(kept).map(|axis| self.shape[axis]).product()
    }

    fn tiles(
        &self,
        all: Ranges,
        extents: Vec<usize>,
        only_first: bool,
    ) -> impl ExactSizeIterator<Item = Ranges> + use<> {
        let counts: Vec<_> = all
            .iter()
            .zip(&extents)
            .map(|(range, &extent)| range.len().div_ceil(extent).max(1))
            .collect();
        let order = self.fastest_first.clone();
        (0..if only_first { 1 } else { counts.iter().product() }).map(move |mut index: usize| {
            let mut tile = all.clone();
            for &axis in &order {
                let start = all[axis].start + index % counts[axis] * extents[axis];
                tile[axis] = start..all[axis].end.min(start.saturating_add(extents[axis]));
                index /= counts[axis];
            }
            tile
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_array_is_one_chunk_however_long_its_other_axes_are() {
        for (shape, kept) in [
            ([0, 1 << 40, 1], [false; 3]),
            ([1 << 40, 0, 1], [false; 3]),
            ([0, 1 << 40, 1], [true, false, false]),
            ([0, 1 << 20, 1 << 20], [true, true, false]),
            ([9, 0, 1 << 40], [true, false, false]),
        ] {
            for is_column_major in [false, true] {
                let cover = Cover::new(&shape, kept.to_vec(), is_column_major).within(100, 10);
                let chunks = cover.blocks().map(|block| cover.chunks(&block).len());
                assert_eq!(chunks.take(2).collect::<Vec<_>>(), [1], "{cover:?}");
            }
        }
    }

    #[test]
    fn chunks_keep_their_limits_and_have_each_element_once() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let shape = [(); 3].map(|()| rng.usize(0..7));
            let (elements, lines) = (rng.usize(1..80), rng.usize(1..12));
            let cover = Cover::new(&shape, vec![rng.bool(), rng.bool(), rng.bool()], rng.bool())
                .within(elements, lines);
            let mut seen = vec![0; shape.iter().product()];
            for chunk in cover.blocks().flat_map(|block| cover.chunks(&block)) {
                assert!(chunk.iter().map(Range::len).product::<usize>() <= elements);
                assert!(cover.axes(true).map(|axis| chunk[axis].len()).product::<usize>() <= lines);
                for (at, count) in seen.iter_mut().enumerate() {
                    let index = [at / shape[2] / shape[1], at / shape[2] % shape[1], at % shape[2]];
                    *count += usize::from(
                        chunk.iter().zip(index).all(|(range, index)| range.contains(&index)),
                    );
                }
            }
            assert!(seen.iter().all(|&count| count == 1), "{cover:?}");
        }
    }
}
