//! What `gaussian` and `resize` share: each is a weighted mean along one axis after another.

use crate::extend::functions::{NOT_EQUAL, SELECT};
use crate::extend::{Call, Encoder, Estimate, Input, Operand};
use crate::ops::common::{along_axis, around, float_dtype, of};
use crate::ops::reduce::{bounded, epsilon, least_normal};
use crate::{DType, Result, Scalar};

/// The dtype that a call computes in.
pub(super) fn real(call: &Call<'_>) -> DType {
    float_dtype(call.input().dtype()).arithmetic()
}

/// The call's input, as floats.
pub(super) fn floats(call: &Call<'_>) -> Input {
    let x = call.input().clone();
    if x.dtype().is_float() { x } else { x.cast(real(call)) }
}

/// Has `pass` take the call's input through each of `steps`, into a temporary of that step's shape, and at last into the output.
pub(super) fn in_passes<S>(
    call: &Call<'_>,
    steps: &[(Vec<usize>, S)],
    encoder: &mut Encoder<'_>,
    mut pass: impl FnMut(Input, &S, Operand, &mut Encoder<'_>) -> Result<()>,
) -> Result<()> {
    let Some(((_, last), earlier)) = steps.split_last() else {
        return encoder.map_into(floats(call), call.output());
    };
    let mut source = floats(call);
    for (shape, step) in earlier {
        let result = encoder.temporary(shape, real(call))?;
        pass(source, step, result.clone(), encoder)?;
        source = result.into();
    }
    pass(source, last, call.output().clone(), encoder)
}

/// The `means` of `windows` along its last axis, but the very element where a window's are all equal.
pub(super) fn keep_flat(
    means: Operand,
    windows: Input,
    encoder: &mut Encoder<'_>,
) -> Result<Input> {
    let rank = windows.shape().len();
    let differs = of(&NOT_EQUAL, [&windows, &windows.clone().slice(-1, 0..1)?])?;
    let varies = encoder.call("vkarray::any", differs, &along_axis(rank - 1, rank)?, None)?;
    of(&SELECT, [&varies.into(), &means.into(), &windows.index(-1, 0)?])
}

/// For the references: the elements of an array, each with the mean of the magnitudes that went into it.
pub(super) struct Means {
    shape: Vec<usize>,
    elements: Vec<[f64; 2]>,
    real: DType,
    /// The error so far, in machine epsilons of those magnitudes.
    error: f64,
}

impl Means {
    pub(super) fn of_input(call: &Call<'_>, elements: &[Estimate]) -> Self {
        let values = elements.iter().map(|own| own.value().cast(real(call)).to_f64());
        let elements = values.map(|value| [value, value.abs()]).collect();
        Self { shape: call.input().shape().to_vec(), elements, real: real(call), error: 0.0 }
    }

    /// The means along `axis`, which adds `error`. `terms` has for each result its sources, or the constant in their place, with their weights.
    pub(super) fn along(
        mut self,
        axis: usize,
        terms: &[Vec<(Result<usize, Scalar>, f64)>],
        error: f64,
    ) -> Self {
        let ([outer, extent, inner], mut elements) = (around(&self.shape, axis), Vec::new());
        for (line, terms) in
            (0..outer).flat_map(|line| terms.iter().map(move |terms| (line, terms)))
        {
            elements.extend((0..inner).map(|channel| {
                terms.iter().fold([0.0; 2], |[sum, magnitude], &(source, weight)| {
                    let of_constant = |value: Scalar| [value.to_f64(), value.to_f64().abs()];
                    let [value, size] = source.map_or_else(of_constant, |at| {
                        self.elements[(line * extent + at) * inner + channel]
                    });
                    [sum + weight * value, magnitude + weight * size]
                })
            }));
        }
        self.shape[axis] = terms.len();
        Self { elements, error: self.error + error, ..self }
    }

    pub(super) fn estimates(self) -> Vec<Vec<Estimate>> {
        let tolerance =
            |magnitude| self.error * (epsilon(self.real) * magnitude + least_normal(self.real));
        vec![
            self.elements
                .iter()
                .map(|&[value, magnitude]| bounded(value, tolerance(magnitude)))
                .collect(),
        ]
    }
}
