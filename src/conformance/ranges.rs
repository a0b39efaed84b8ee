//! Makes up the ranges of a reduction.

use super::case::Form;
use super::placing::Placed;
use crate::array::{Context, Reduce};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use fastrand::Rng;

/// `reduce` with `count` ranges on `axis` of `shape`. If they are `whole`, each has all of its line. Otherwise they are a mix of empty, short and long ones,
/// which may leave the axis.
pub(super) fn within(
    gpu: &Context,
    rng: &mut Rng,
    reduce: Reduce,
    (shape, axis): (&[usize], usize),
    count: usize,
    are_whole: bool,
) -> Result<Reduce> {
    let mut own = Vec::from_iter(shape.iter().map(|&extent| if rng.bool() { extent } else { 1 }));
    own[axis] = count;
    let own = if rng.bool() { vec![count] } else { own };
    let (extent, has_strays, len) =
        (shape[axis] as i64, rng.u8(..4) == 0, own.iter().product::<usize>());
    let mut range = |_| {
        let start = rng.i64(0..=extent);
        match rng.u8(..16) {
            _ if are_whole => [0, extent],
            0 => [0, extent],
            1 | 2 => [start, rng.i64(0..=extent)],
            3 if has_strays => [[-1, start], [start, extent + 1]][rng.usize(..2)],
            _ => [start, extent.min(start + rng.i64(0..20))],
        }
    };
    let ranges = Vec::from_iter((0..len).map(&mut range));
    let are_signed = ranges.iter().any(|&[start, _]| start < 0) || rng.bool();
    let dtype = if are_signed { [DType::I32, DType::I64] } else { [DType::U32, DType::U64] }
        [rng.usize(..2)];
    let mut side = |side: usize| {
        let element = |_: &mut Rng, at: usize, _| {
            Scalar::Integer(ranges.get(at).map_or(i32::MAX.into(), |own| own[side].into()))
        };
        let form = if rng.bool() { Form::Dense } else { Form::Shifted };
        Placed::new(gpu, rng, &own, dtype, form, element).map(|placed| placed.view)
    };
    let reduce = reduce.within(side(0)?, side(1)?);

    // The bound is the exact total, unless the default is sure to hold it.
    let outputs = count
        * shape
            .iter()
            .enumerate()
            .filter(|&(at, _)| at != axis)
            .map(|(_, extent)| extent)
            .product::<usize>();
    let total =
        ranges.iter().map(|&[start, end]| (end - start).clamp(0, extent) as usize).sum::<usize>()
            * (outputs / len.max(1));
    Ok(if total <= crate::kinds::USUAL_LENGTH * outputs && rng.bool() {
        reduce
    } else {
        reduce.max_total(total)
    })
}
