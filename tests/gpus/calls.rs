//! The calls whose kernels are compiled: every operation of the registry, in the sizes and with the options that get kernels of their own.

use itertools::iproduct;
use std::fmt;
use vkarray::DType::{self, Bool, F32, U32};
use vkarray::conformance::PlainCall;
use vkarray::{Accuracy, Context, Result};

/// Shapes, each with the axis to work along. An operation on single elements gets only the first.
const SHAPES: [(&[usize], isize); 9] = [
    (&[2048, 2048], 1),
    (&[2048, 2048], 0),
    (&[1 << 22], 0),
    (&[1 << 20, 3], 0),
    (&[1 << 20, 3], 1),
    (&[1 << 16, 64], 0),
    (&[1 << 16, 64], 1),
    (&[64, 1 << 16], 1),
    (&[37, 501], 1),
];

/// The most elements of an input or a result. The shims have little memory to give.
const MAX_ELEMENTS: usize = 1 << 23;

/// One option beside those that an operation requires.
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub(crate) enum Extra {
    None,
    Level(Accuracy),
    Mask,
    Weights,
    Groups(usize, Accuracy),
}

const EXTRAS: [Extra; 9] = [
    Extra::None,
    Extra::Level(Accuracy::Compensated),
    Extra::Level(Accuracy::Exact),
    Extra::Mask,
    Extra::Weights,
    Extra::Groups(4, Accuracy::Fast),
    Extra::Groups(100, Accuracy::Fast),
    Extra::Groups(100, Accuracy::Exact),
    Extra::Groups(50_000, Accuracy::Fast),
];

#[derive(Clone, Debug, Hash)]
pub(crate) struct Case {
    pub(crate) operation: String,
    pub(crate) dtype: DType,
    pub(crate) shape: &'static [usize],
    pub(crate) axis: isize,
    pub(crate) extra: Extra,
}

impl Case {
    /// The cases of `dtype` that are valid calls on `gpu`.
    pub(crate) fn all(gpu: &Context, dtype: DType) -> Vec<Self> {
        let (registry, mut all) = (gpu.registry(), Vec::new());
        for operation in registry.operations() {
            let is_elementwise = registry.signature(operation).unwrap().is_elementwise();
            let shapes =
                SHAPES.into_iter().enumerate().take(if is_elementwise { 1 } else { SHAPES.len() });
            for ((position, (shape, axis)), extra) in iproduct!(shapes, EXTRAS) {
                // Rows, columns and a whole array have walks of their own, which the other shapes only vary.
                let is_wanted = extra == Extra::None || (position < 3 && !is_elementwise);
                let case = Self { operation: operation.to_owned(), dtype, shape, axis, extra };
                all.extend((is_wanted && case.is_valid(gpu)).then_some(case));
            }
        }
        all
    }

    fn is_valid(&self, gpu: &Context) -> bool {
        let is_small = |shape: &[usize]| shape.iter().product::<usize>() <= MAX_ELEMENTS;
        let all_are_small = std::cell::Cell::new(true);
        let virtual_array = |shape: &[usize], dtype| {
            all_are_small.set(all_are_small.get() && is_small(shape));
            gpu.splat(0, shape, dtype)
        };
        let results = self.with_request(gpu, virtual_array, |request| request.shapes_and_dtypes());
        all_are_small.get() && results.is_ok_and(|all| all.iter().all(|(shape, _)| is_small(shape)))
    }

    /// Builds the call's pipelines, and runs nothing.
    pub(crate) fn warm_up(&self, gpu: &Context) -> Result<()> {
        let stored = |shape: &[usize], dtype| gpu.zeros(shape, dtype);
        gpu.warm_up(|| self.with_request(gpu, stored, |request| request.run_all()))
    }

    fn with_request<T>(
        &self,
        gpu: &Context,
        array: impl Fn(&[usize], DType) -> Result<vkarray::Array>,
        finish: impl FnOnce(vkarray::Request<'_>) -> Result<T>,
    ) -> Result<T> {
        let call = PlainCall::new(gpu, &self.operation, self.shape, self.dtype, self.axis)?;
        let request = call.request(gpu, |input| array(&input.shape, input.dtype))?;
        let line = [self.shape[self.axis as usize]];
        finish(match self.extra {
            Extra::None => request,
            Extra::Level(level) => request.accuracy(level),
            Extra::Mask => request.mask(array(self.shape, Bool)?),
            Extra::Weights => request.weights(array(self.shape, F32)?),
            Extra::Groups(count, level) => request.by(array(&line, U32)?, count).accuracy(level),
        })
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, dtype, shape, axis, extra } = self;
        write!(f, "{operation} of {dtype} {shape:?} along {axis}")?;
        if *extra == Extra::None { Ok(()) } else { write!(f, " with {extra:?}") }
    }
}
