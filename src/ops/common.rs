//! What the families of general operations share.

use super::skeleton::fusing;
use crate::extend::{
    Accumulator, AlgorithmBuilder, AxisSet, Call, Class, Encoder, Function, Guarantees, Input,
    Kernel, Operand, Options, Score, Validator, Variant,
};
use crate::kinds::{END, GROUPS, KEYS, MASK, START};
use crate::launch::map_digest;
pub(super) use crate::launch::words;
use crate::{Accuracy, Capabilities, DType, DeviceKind, Result, Scalar};
use std::ops::Range;

/// The most bytes that a binding loses to aligning its start and to padding its last quad.
const BINDING_SLACK: u64 = 256 + 32;

/// The guarantees of an algorithm that gives the same results at every accuracy level, and honours
/// every parameter and input of its operation.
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

/// Sums `terms` by their `keys`. The axis, the accuracy level and the dtype come from `options`.
pub(super) fn sum_by_groups(
    encoder: &mut Encoder<'_>,
    [terms, keys]: [Input; 2],
    groups: usize,
    options: Options,
) -> Result<Operand> {
    let options = options.with(&GROUPS, groups);
    Ok(encoder.apply_named("vkarray::sum", [terms], [(KEYS, keys)], &options, &[])?.swap_remove(0))
}

/// The call's mask, keys and ranges by their names, to pass on to another reduction.
pub(super) fn selectors(call: &Call<'_>) -> impl Iterator<Item = (&'static str, Input)> {
    [MASK, KEYS, START, END].into_iter().filter_map(|name| Some((name, call.named(name)?.clone())))
}

/// The dtype that an exact result is rounded to: the call's first output if that is a float, or else f64.
pub(super) fn float_output(call: &Call<'_>) -> DType {
    Some(call.output().dtype()).filter(|dtype| dtype.is_float()).unwrap_or(DType::F64)
}

/// The quads that hold `count` elements in contiguous runs of `extent`. No quad spans two runs.
pub(super) fn quads(count: usize, extent: usize) -> usize {
    count / extent.max(1) * extent.max(1).div_ceil(4)
}

/// The one axis of a call.
pub(super) fn axis(options: &Options) -> usize {
    options.axes.first()
}

#[inline(never)]
pub(super) fn number(value: impl Into<Scalar>, dtype: DType) -> Input {
    Operand::number(value, dtype).into()
}

/// The dtype of a float function of `dtype`: integers and bools give f32.
pub(super) fn float_dtype(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { DType::F32 }
}

/// Applies the element function to `arguments`, as an expression that records nothing yet.
#[inline(never)]
pub(super) fn of<const N: usize>(
    function: &'static Function,
    arguments: [&Input; N],
) -> Result<Input> {
    Input::combined(function, arguments.map(Input::clone))
}

/// The constants by which a shader rounds to the float dtype `real`.
pub(super) fn rounding_constants(real: DType) -> [(&'static str, u32); 2] {
    let fraction_bits = real.float_format().0 as u32 - 1;
    let exponent_bits = 8 * real.size() as u32 - 1 - fraction_bits;
    [("EXPONENT_BITS", exponent_bits), ("FRACTION_BITS", fraction_bits)]
}

/// `accumulator` with the [`rounding_constants`] of `real`.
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

/// The products of the extents before `axis`, on it, and after it. They saturate, since the other
/// extents of an empty shape may overflow.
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

/// Cuts `0..total` into ranges of length `each`. The last may be shorter.
pub(super) fn ranges(total: usize, each: usize) -> impl Iterator<Item = Range<usize>> {
    (0..total).step_by(each).map(move |start| start..total.min(start + each))
}

/// The columns of `matrix` that hold the entries in `range`, where each entry takes `width` columns.
pub(super) fn columns(matrix: &Operand, range: &Range<usize>, width: usize) -> Result<Operand> {
    matrix.slice(1, span(range.start * width..range.end * width))
}

/// The number of elements in one line of the first input, along the call's axes.
pub(super) fn line_length(call: &Call<'_>) -> usize {
    call.options().axes.count(call.input().shape())
}

/// The usual class of a call, whose time also depends on a `third` size.
pub(super) fn class_with(call: &Call<'_>, third: usize) -> Option<Class> {
    Some(Class::of(call)?.sized(call.geometry().outputs, call.geometry().reduced, third))
}

impl Validator<'_> {
    /// The device has what `kernel` needs. A kernel that could not be made passes, so that recording reports why.
    pub(super) fn can_launch(self, kernel: Result<Kernel>) -> Self {
        kernel.map_or(self, |kernel| self.can_run(kernel.needs()))
    }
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

/// Permutes `dense` so that its last axes move to the positions `axes`, among `rank` axes.
fn lines_at(dense: &Operand, axes: AxisSet, rank: usize) -> Result<Operand> {
    let order: Vec<_> = (0..rank).filter(|&axis| !axes.contains(axis)).chain(axes.iter()).collect();
    let mut back = vec![0; rank];
    for (at, &axis) in order.iter().enumerate() {
        back[axis] = at as isize;
    }
    dense.permute(back)
}

/// Views `dense`, which has one row for each line of `shape` along `axes`, so that a launch along
/// those axes finds each row beside its line.
pub(super) fn beside_lines(dense: &Operand, shape: &[usize], axes: AxisSet) -> Result<Operand> {
    let mut extents = axes.reduce(shape, false);
    extents.extend(dense.shape().last());
    extents.resize(shape.len(), 1);
    lines_at(&dense.reshape(extents)?, axes, shape.len())
}

/// Views `elements`, which holds one line after another, as an array of `shape` whose lines lie
/// along `axes`.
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

/// The elements of `x` in row-major order, as a vector. They are copied only if no view can give
/// that.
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
    (0..shape.iter().product()).map(|position| index_at(shape, position))
}

/// For the references: the indices of the element at a row-major position in `shape`.
pub(super) fn index_at(shape: &[usize], mut rest: usize) -> Vec<usize> {
    let mut index = shape.to_vec();
    for own in index.iter_mut().rev() {
        (*own, rest) = (rest % *own, rest / *own);
    }
    index
}

/// For the references: the row-major position of `index` in `shape`, which may be broadcast to it.
pub(super) fn position(index: &[usize], shape: &[usize]) -> usize {
    let own = index[index.len() - shape.len()..].iter().zip(shape);
    own.fold(0, |position, (&at, &extent)| position * extent + if extent == 1 { 0 } else { at })
}

/// The plain variant, and one for each of the `values` of `name`.
pub(super) fn with_values(name: &'static str, values: &[i64]) -> Vec<Variant> {
    let others = values.iter().map(|&value| Variant::default().with(name, value));
    [Variant::default()].into_iter().chain(others).collect()
}
