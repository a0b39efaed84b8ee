//! The two operations: their signatures, their results, and the calls that they are tested with.

use super::geometry::{DILATION, GROUPS, Geometry, OUTPUT_PADDING, PADDING, STRIDE};
use super::{Direction, reference};
use crate::extend::{Call, Class, Estimate, Input, Operation, Options, Signature, TestCall};
use crate::ops::products::patches::slowest_first;
use crate::ops::products::{result_dtype, sampled};
use crate::{DType, Error, Result};

/// The multiplications of the largest call that the conformance kit makes up.
const MAX_TRIED: usize = 60_000;

impl Direction {
    pub(super) fn geometry(self, inputs: &[Input], options: &Options) -> Result<Geometry> {
        Geometry::new(self, [inputs[0].shape(), inputs[1].shape()], options)
    }
}

impl Operation for Direction {
    fn name(&self) -> &str {
        Direction::name(*self)
    }

    fn signature(&self) -> Signature {
        let signature = Signature::new(["x", "kernel"]).optional_input("bias");
        let signature = signature
            .parameter(&STRIDE)
            .parameter(&PADDING)
            .parameter(&DILATION)
            .parameter(&GROUPS);
        if *self == Self::Plain { signature } else { signature.parameter(&OUTPUT_PADDING) }
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (name, shape) =
            (Direction::name(*self), self.geometry(inputs, options)?.result_shape());
        let mut dtype = result_dtype(name, inputs)?;
        if let Some(bias) = inputs.get(2) {
            Error::check_shape("the bias", &shape[1..2], bias.shape())?;
            let refusal =
                Error::Promotion { operation: name.to_owned(), left: dtype, right: bias.dtype() };
            dtype = dtype.promote(bias.dtype()).ok_or(refusal)?;
        }
        Ok(vec![(shape, dtype)])
    }

    fn test_call(&self, call: &mut TestCall) {
        let mut spatial = call.shape(0).to_vec();
        // Most calls have two spatial axes, and half of those suit Winograd's algorithm.
        let count = [1, 3, 2, 2, 2][call.pick(0..5)];
        let is_usual = count == 2 && call.pick(0..2) == 1;
        let mut pick = |choices: &[usize], usual| {
            if is_usual { usual } else { choices[call.pick(0..choices.len())] }
        };
        let groups = pick(&[1, 1, 2, 3], 1);
        let axes =
            Vec::from_iter((0..count).map(|_| {
                [pick(&[1, 2, 3, 3, 5], 3), pick(&[1, 1, 2, 3], 1), pick(&[1, 1, 1, 2], 1)]
            }));
        let channels =
            [[1, 1, 2, 5, 16, 3], [1, 2, 4, 33, 7, 1]].map(|own| own[call.pick(0..own.len())]);
        let images = if spatial.contains(&0) { 0 } else { [2, 1, 3][call.pick(0..3)] };
        let taps: usize = axes
            .iter()
            .map(|[taps, stride, _]| taps * if *self == Self::Plain { 1 } else { *stride })
            .product();
        let pixels = call.for_reference(MAX_TRIED)
            / (images.max(1) * groups * channels[0] * channels[1] * taps);
        let (longest, elements) =
            ((pixels as f64).powf(1.0 / count as f64) as usize, spatial.iter().product::<usize>());
        // However large the draft is, the input has no more elements.
        let longest = longest.min(
            ((elements / (groups * channels[0])) as f64).powf(1.0 / count as f64) as usize + 4,
        );
        spatial.resize(count, 6);
        let (mut padding, mut extras) = (vec![0; 2 * count], Vec::new());
        for (at, &[taps, stride, dilation]) in axes.iter().enumerate() {
            let reach = (taps - 1) * dilation + 1;
            (padding[at], padding[count + at]) = (call.pick(0..reach + 1), call.pick(0..reach));
            let least = if *self == Self::Plain {
                reach.saturating_sub(padding[at] + padding[count + at])
            } else {
                reach
            };
            spatial[at] = spatial[at].min(longest).max(least).max(1);
            extras.push(call.pick(0..stride.max(dilation)));
        }
        let [each, other] = [0, 1]
            .map(|side| if *self == Self::Plain { channels[1 - side] } else { channels[side] });
        call.set_shape(0, [&[images, groups * channels[0]], &spatial[..]].concat());
        call.set_shape(
            1,
            Vec::from_iter([groups * each, other].into_iter().chain(axes.iter().map(|own| own[0]))),
        );
        call.set_shape(2, [groups * channels[1]]);
        call.set_parameter("stride", Vec::from_iter(axes.iter().map(|own| own[1])));
        call.set_parameter("dilation", Vec::from_iter(axes.iter().map(|own| own[2])));
        call.set_parameter("padding", padding);
        call.set_parameter("groups", groups);
        if *self == Self::Transposed {
            call.set_parameter("output_padding", extras);
        }
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let geometry = self.geometry(call.inputs(), call.options()).ok()?;
        let pixels = geometry
            .axes
            .iter()
            .fold(geometry.images, |all, axis| all.saturating_mul(axis.results));
        let class = Class::of(call)?
            .sized(pixels, geometry.terms(), geometry.channels[1])
            .batched(geometry.groups);
        let tags = [
            (geometry.axes.iter().any(|axis| axis.stride > 1), "strided"),
            (geometry.axes.iter().all(|axis| axis.taps == 1), "pointwise"),
            (
                geometry.channels[0] > 1 && slowest_first(call.input()).last() == Some(&1),
                "channels-last",
            ),
            (call.inputs()[1].is_frozen(), "frozen"),
        ];
        Some(
            tags.into_iter()
                .filter_map(|(holds, tag)| holds.then_some(tag))
                .fold(class, Class::tagged),
        )
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let Ok(geometry) = self.geometry(call.inputs(), call.options()) else { return Vec::new() };
        vec![
            (0..call.output().layout().len())
                .map(reference::expect(*self, geometry, call, inputs))
                .collect(),
        ]
    }

    fn some_references(
        &self,
        call: &Call<'_>,
        inputs: &[Vec<Estimate>],
    ) -> Option<Vec<(usize, Estimate)>> {
        let geometry = self.geometry(call.inputs(), call.options()).ok()?;
        Some(sampled(call, geometry.terms(), reference::expect(*self, geometry, call, inputs)))
    }
}
