//! Operations that move elements. They compute with no float, so they give the same bits on every device.

mod compress;
mod join;
mod pad;
mod scatter;
mod take;
mod tally;
mod windows;

pub use pad::Padding;
pub use scatter::Combine;

use crate::extend::{
    AlgorithmBuilder, Autodiff, Guarantees, Input, Operand, Options, Score, map_digest,
};
use crate::{Accuracy, DType, Registry, Result, Scalar};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    take::register(registry)?;
    scatter::register(registry)?;
    join::register(registry)?;
    pad::register(registry)?;
    windows::register(registry)?;
    compress::register(registry)
}

/// An algorithm that takes every call. So far its code is that of maps, whose shapes the dispatcher chooses.
fn moving(name: &str, parameters: &'static [&'static str]) -> AlgorithmBuilder {
    let guarantees = Guarantees::default().accuracy(Accuracy::Exact).autodiff(Autodiff::Both);
    AlgorithmBuilder::new(name)
        .suitability(|_| Ok(Score::Good))
        .guarantees(guarantees.takes_expressions().honours(parameters))
        .digest(map_digest())
        .may_rehearse()
}

/// The one axis of a call.
fn axis(options: &Options) -> usize {
    options.axes.iter().next().unwrap_or(0)
}

fn number(value: impl Into<Scalar>, dtype: DType) -> Input {
    Operand::number(value, dtype).into()
}

/// `shape` with another extent on `axis`.
fn resized(shape: &[usize], axis: usize, extent: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = extent;
    shape
}

/// The elements of `shape` before `axis`, along it, and after it. None overflows where another is 0.
fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    let count =
        |extents: &[usize]| extents.iter().fold(1usize, |all, &extent| all.saturating_mul(extent));
    [count(&shape[..axis]), shape[axis], count(&shape[axis + 1..])]
}

/// Each element's index along `axis`, as u64, in a shape of `rank` axes whose others have extent 1.
fn along(axis: usize, extent: usize, rank: usize) -> Result<Input> {
    Ok(Operand::counting(resized(&vec![1; rank], axis, extent))?.into())
}

/// For the references: the indices of each element of `shape`, in row-major order.
fn each_index(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> + '_ {
    (0..shape.iter().product()).map(|mut rest: usize| {
        let mut index = shape.to_vec();
        for own in index.iter_mut().rev() {
            (*own, rest) = (rest % *own, rest / *own);
        }
        index
    })
}

/// For the references: the row-major position of `index` in `shape`, which may be broadcast to it.
fn position(index: &[usize], shape: &[usize]) -> usize {
    let own = index[index.len() - shape.len()..].iter().zip(shape);
    own.fold(0, |position, (&at, &extent)| position * extent + if extent == 1 { 0 } else { at })
}
