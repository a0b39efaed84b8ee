//! What the families of general operations share.

use super::skeleton::fusing;
use crate::extend::{
    Accumulator, AlgorithmBuilder, AxisSet, Call, Encoder, Function, Guarantees, Input, Operand,
    Options, Score,
};
use crate::kinds::{GROUPS, KEYS};
use crate::launch::map_digest;
use crate::{Accuracy, Capabilities, DType, DeviceKind, Result, Scalar};
use std::ops::Range;

/// The most that a binding loses to its alignment and to its last quad.
const BINDING_SLACK: u64 = 256 + 32;

/// What an algorithm promises whose results are the same at every level, and which honours all that its operation takes.
pub(super) fn at_any_level() -> Guarantees {
    Guarantees { honours_all: true, ..fusing().accuracy(Accuracy::Exact) }
}

/// Starts an algorithm that takes every call, and whose kernels are maps.
pub(super) fn moving(name: &str) -> AlgorithmBuilder {
    AlgorithmBuilder::new(name)
        .suitability(|_| Ok(Score::Good))
        .guarantees(at_any_level())
        .digest(map_digest())
        .may_rehearse()
}

/// The sums of `terms` by groups along the one axis of `options`, with the level and the dtype of those.
pub(super) fn sum_by_groups(
    encoder: &mut Encoder<'_>,
    [terms, keys]: [Input; 2],
    groups: usize,
    options: Options,
) -> Result<Operand> {
    Ok(encoder
        .apply_named("vkarray::sum", [terms], [(KEYS, keys)], &options.with(&GROUPS, groups), &[])?
        .swap_remove(0))
}

/// The one axis of a call.
pub(super) fn axis(options: &Options) -> usize {
    options.axes.iter().next().unwrap_or(0)
}

pub(super) fn number(value: impl Into<Scalar>, dtype: DType) -> Input {
    Operand::number(value, dtype).into()
}

/// That of a float function of elements of `dtype`.
pub(super) fn float_dtype(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { DType::F32 }
}

/// `function` of `arguments`.
pub(super) fn of<const N: usize>(
    function: &'static Function,
    arguments: [&Input; N],
) -> Result<Input> {
    Input::combined(function, arguments.map(Input::clone))
}

/// The constants by which a shader rounds to the float dtype `real`.
pub(super) fn rounding_constants(real: DType) -> [(&'static str, u32); 2] {
    let fraction_bits = real.float_format().0 as u32 - 1;
    [
        ("EXPONENT_BITS", 8 * real.size() as u32 - 1 - fraction_bits),
        ("FRACTION_BITS", fraction_bits),
    ]
}

pub(super) fn rounding_to(real: DType, accumulator: Accumulator) -> Accumulator {
    let constants = rounding_constants(real).into_iter();
    constants.fold(accumulator, |accumulator, (name, value)| accumulator.constant(name, value))
}

/// `shape` with another extent on `axis`.
pub(super) fn resized(shape: &[usize], axis: usize, extent: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = extent;
    shape
}

/// The elements of `shape` before `axis`, along it, and after it. None overflows where another is 0.
pub(super) fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    let count =
        |extents: &[usize]| extents.iter().fold(1usize, |all, &extent| all.saturating_mul(extent));
    [count(&shape[..axis]), shape[axis], count(&shape[axis + 1..])]
}

/// Each element's index along `axis`, as u64, in a shape of `rank` axes whose others have extent 1.
pub(super) fn along(axis: usize, extent: usize, rank: usize) -> Result<Input> {
    Ok(Operand::counting(resized(&vec![1; rank], axis, extent))?.into())
}

pub(super) fn is_cpu(call: &Call<'_>) -> bool {
    call.device().kind() == DeviceKind::Cpu
}

pub(super) fn span(range: Range<usize>) -> Range<isize> {
    range.start as isize..range.end as isize
}

/// A 64-bit parameter of a kernel.
pub(super) fn words(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// The elements of `dtype` that a binding holds, wherever they start.
pub(super) fn binding_room(device: &Capabilities, dtype: DType) -> usize {
    (device.max_binding_range().min(u32::MAX.into()) - BINDING_SLACK) as usize / dtype.size()
}

/// How many neighbours along `axis` of `shape` one binding of `operand` holds.
pub(super) fn room_along(
    device: &Capabilities,
    operand: &Operand,
    shape: &[usize],
    axis: usize,
) -> usize {
    let stride =
        operand.broadcast_to(shape).map_or(0, |view| view.layout().strides()[axis].unsigned_abs());
    if operand.is_stored() && stride > 0 {
        (binding_room(device, operand.dtype()) / stride).max(1)
    } else {
        usize::MAX
    }
}

/// `dense`, whose last axes are those that lines lie along, with those at `axes` of `rank`.
fn lines_at(dense: &Operand, axes: AxisSet, rank: usize) -> Result<Operand> {
    let order: Vec<_> = (0..rank).filter(|&axis| !axes.contains(axis)).chain(axes.iter()).collect();
    let mut back = vec![0; rank];
    for (at, &axis) in order.iter().enumerate() {
        back[axis] = at as isize;
    }
    dense.permute(back)
}

/// `dense`, which has a row for each line of `shape` along `axes`, as an operand of a launch along those.
pub(super) fn beside_lines(dense: &Operand, shape: &[usize], axes: AxisSet) -> Result<Operand> {
    let mut extents = axes.reduce(shape, false);
    extents.extend(dense.shape().last());
    extents.resize(shape.len(), 1);
    lines_at(&dense.reshape(extents)?, axes, shape.len())
}

/// `elements` as an array of `shape`, whose lines along `axes` follow one another in it.
pub(super) fn as_lines(elements: &Operand, shape: &[usize], axes: AxisSet) -> Result<Operand> {
    let mut extents = axes.reduce(shape, false);
    extents.extend(axes.iter().map(|axis| shape[axis]));
    lines_at(&elements.reshape(extents)?, axes, shape.len())
}

/// A temporary of `shape`, each of whose lines along `axes` is contiguous.
pub(super) fn in_lines(
    encoder: &mut Encoder<'_>,
    shape: &[usize],
    axes: AxisSet,
    dtype: DType,
) -> Result<Operand> {
    as_lines(&encoder.temporary(shape, dtype)?, shape, axes)
}

/// The options of a call along one `axis` of `rank`.
pub(super) fn along_axis(axis: usize, rank: usize) -> Result<Options> {
    crate::Axes::from(axis as isize).resolve(rank).map(Options::over)
}

/// The elements in row-major order, as a vector. They are stored unless they are one already, or a view is.
pub(super) fn flattened(encoder: &mut Encoder<'_>, x: Input) -> Result<Input> {
    let len = x.shape().iter().product::<usize>();
    match x.as_operand().map(|only| only.reshape([len])) {
        _ if x.shape().len() == 1 => Ok(x),
        Some(Ok(flat)) => Ok(flat.into()),
        _ => Ok(encoder.dense_copy(x)?.reshape([len])?.into()),
    }
}

/// For the references: the indices of each element of `shape`, in row-major order.
pub(super) fn each_index(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> + '_ {
    (0..shape.iter().product()).map(|mut rest: usize| {
        let mut index = shape.to_vec();
        for own in index.iter_mut().rev() {
            (*own, rest) = (rest % *own, rest / *own);
        }
        index
    })
}

/// For the references: the row-major position of `index` in `shape`, which may be broadcast to it.
pub(super) fn position(index: &[usize], shape: &[usize]) -> usize {
    let own = index[index.len() - shape.len()..].iter().zip(shape);
    own.fold(0, |position, (&at, &extent)| position * extent + if extent == 1 { 0 } else { at })
}
