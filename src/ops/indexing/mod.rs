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

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    take::register(registry)?;
    scatter::register(registry)?;
    join::register(registry)?;
    pad::register(registry)?;
    windows::register(registry)?;
    compress::register(registry)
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
