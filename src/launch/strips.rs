//! Walking order for operands that are transposed to each other.

use crate::layout::{Axis, MAX_RANK, Space};

/// The columns of a strip, which are a cache line of f32. In a wider strip, the transposed
/// operand's lines would evict each other from a CPU's cache when their stride is a power of two.
const STRIP: usize = 16;

/// If an operand is transposed, reorders `space` to walk a strip of columns down all its lines
/// before the next strip, so that every operand uses full cache lines. The columns that are left
/// over are a second space. Any other space is returned as it is.
pub(super) fn in_strips(mut space: Space) -> impl Iterator<Item = Space> {
    let crosses = |axis: &Axis| {
        let mut strides = axis.strides.iter().zip(&space.axes[0].strides);
        !axis.reduced
            && axis.extent >= STRIP
            && strides
                .any(|(along, across)| along.unsigned_abs() == 1 && across.unsigned_abs() >= STRIP)
    };
    let worth_it = space.axes.len() < MAX_RANK
        && space.axes.first().is_some_and(|columns| columns.extent >= 2 * STRIP);
    let Some(crossing) = worth_it.then(|| space.axes.iter().position(crosses)).flatten() else {
        return [Some(space), None].into_iter().flatten();
    };
    let (mut rest, Axis { extent, strides, .. }) = (space.clone(), space.axes[0].clone());
    let (strips, lines) = (extent / STRIP, space.axes.remove(crossing));
    rest.skip(0, strips * STRIP);
    space.axes[0].extent = STRIP;
    let strides = strides.iter().map(|stride| stride * STRIP as isize).collect();
    space.axes.insert_many(1, [lines, Axis { extent: strips, reduced: false, strides }]);
    [Some(space), (extent % STRIP > 0).then_some(rest)].into_iter().flatten()
}
