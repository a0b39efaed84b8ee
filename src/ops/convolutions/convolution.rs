//! A plain convolution as the algorithms take it, and how a call becomes one or several.

use super::Direction;
use super::geometry::{Geometry, SpatialAxis};
use crate::extend::functions::ADD;
use crate::extend::{Call, Encoder, Input, Operand};
use crate::launch::Epilogue;
use crate::layout::gcd;
use crate::ops::common::{number, of, span};
use crate::ops::products::patches::Window;
use crate::ops::products::{Sizes, arithmetic};
use crate::{DType, Error, Result, Slice};

/// A transposed convolution of more phases than this would run for hours.
const MAX_PHASES: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct Convolution {
    /// Its shape is [images, channels, spatial axes].
    pub(super) source: Input,
    /// Its shape is [groups, results' channels of a group, source's channels of a group, taps].
    pub(super) weights: Input,
    /// One value for each channel of the result.
    pub(super) bias: Option<Input>,
    pub(super) output: Operand,
    pub(super) windows: Vec<Window>,
    /// The dtype of the arithmetic.
    pub(super) dtype: DType,
}

/// The results along one axis of a transposed convolution that have the same taps, and so are a plain convolution.
#[derive(Clone, Copy)]
struct Phase {
    results: Slice,
    /// The taps, from the last back.
    taps: Slice,
    window: Window,
}

impl Convolution {
    /// The convolution of the whole call. For a transposed one, it is yet to be cut into phases.
    fn whole(direction: Direction, geometry: &Geometry, call: &Call<'_>) -> Result<Self> {
        let (weights, [sources, results]) = (&call.inputs()[1], geometry.channels);
        let of_group =
            if direction == Direction::Plain { [results, sources] } else { [sources, results] };
        let shape = [&[geometry.groups], &of_group[..], &weights.shape()[2..]].concat();
        let mut weights = weights.clone().viewed(|layout| layout.reshape(&shape))?;
        if direction == Direction::Transposed {
            weights = weights
                .permute(Vec::from_iter([0, 2, 1].into_iter().chain(span(3..shape.len()))))?;
        }
        let window = |axis: &SpatialAxis| {
            let SpatialAxis { taps, results, stride: step, dilation, padding, .. } = *axis;
            Window { taps, results, first: -(padding[0] as isize), step, dilation }
        };
        let (source, bias, output) =
            (call.input().clone(), call.inputs().get(2).cloned(), call.output().clone());
        Ok(Self {
            source,
            weights,
            bias,
            output,
            windows: geometry.axes.iter().map(window).collect(),
            dtype: arithmetic(call),
        })
    }

    /// The call's convolution, or its first phase, which is much like the others. It is `None` if there is nothing to multiply.
    pub(super) fn first_of(direction: Direction, call: &Call<'_>) -> Option<Self> {
        let geometry = direction.geometry(call.inputs(), call.options()).ok()?;
        let whole = Self::whole(direction, &geometry, call).ok().filter(Self::has_terms)?;
        let widest = |&axis: &SpatialAxis| phases(axis).next();
        match direction {
            Direction::Plain => Some(whole),
            Direction::Transposed => {
                whole.in_phase(&geometry.axes.iter().map(widest).collect::<Option<Vec<_>>>()?).ok()
            }
        }
    }

    /// Has `record` do each plain convolution of a call.
    pub(super) fn record_each(
        direction: Direction,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
        record: impl Fn(Self, &mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        let geometry = direction.geometry(call.inputs(), call.options())?;
        let whole = Self::whole(direction, &geometry, call)?;
        if !whole.has_terms() && direction == Direction::Transposed {
            return whole.fill(encoder);
        } else if direction == Direction::Plain {
            return record(whole, encoder);
        }
        let all = Vec::from_iter(geometry.axes.iter().map(|&axis| Vec::from_iter(phases(axis))));
        let counts = Vec::from_iter(all.iter().map(Vec::len));
        Error::check_limit(
            "a number of dispatches",
            counts.iter().map(|&own| own as u128).product(),
            MAX_PHASES,
        )?;
        if geometry
            .axes
            .iter()
            .zip(&counts)
            .any(|(axis, &count)| count < axis.stride.min(axis.results))
        {
            // No tap reaches some results.
            whole.fill(encoder)?;
        }
        crate::ops::common::each_index(&counts).try_for_each(|index| {
            record(
                whole.in_phase(&Vec::from_iter(all.iter().zip(index).map(|(own, at)| own[at])))?,
                encoder,
            )
        })
    }

    fn in_phase(&self, phases: &[Phase]) -> Result<Self> {
        let mut own =
            Self { windows: phases.iter().map(|phase| phase.window).collect(), ..self.clone() };
        for (axis, phase) in (2..).zip(phases) {
            own.weights = own
                .weights
                .slice(axis + 1, phase.taps)?
                .slice(axis + 1, Slice::from(..).step(-1))?;
            own.output = own.output.slice(axis, phase.results)?;
        }
        Ok(own)
    }

    fn has_terms(&self) -> bool {
        !self.weights.shape().contains(&0) && !self.output.layout().is_empty()
    }

    /// Writes the results of a convolution with no terms.
    pub(super) fn fill(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.map_into(self.with_bias(number(0, self.dtype))?, &self.output)
    }

    pub(super) fn images(&self) -> usize {
        self.source.shape()[0]
    }

    pub(super) fn groups(&self) -> usize {
        self.weights.shape()[0]
    }

    /// The channels of one group: of the source, and of the result.
    pub(super) fn channels(&self) -> [usize; 2] {
        [self.weights.shape()[2], self.weights.shape()[1]]
    }

    pub(super) fn taps(&self) -> usize {
        self.windows.iter().map(|window| window.taps).product()
    }

    /// The results of one channel of one image.
    pub(super) fn pixels(&self) -> usize {
        self.windows.iter().map(|window| window.results).product()
    }

    /// The sizes of the product of the weights and the patches of each image.
    pub(super) fn sizes(&self) -> Sizes {
        let [sources, rows] = self.channels();
        Sizes {
            batch: self.images() * self.groups(),
            rows,
            columns: self.pixels(),
            inner: sources * self.taps(),
        }
    }

    /// `sums`, which broadcast to the output's shape, with the bias added.
    pub(super) fn with_bias(&self, sums: Input) -> Result<Input> {
        match &self.bias {
            Some(bias) => of(&ADD, [&sums, &bias.clone().laid_along(1, self.output.shape())?]),
            None => Ok(sums),
        }
    }

    /// An output of the output's shape, for the sums. It leads to the bias, and then to any epilogue of the call's.
    pub(super) fn destination(&self) -> Result<Operand> {
        if self.bias.is_none() {
            return Ok(self.output.clone());
        }
        Epilogue::before(
            self.with_bias(Operand::result(0, self.dtype).into())?,
            &self.output,
            self.dtype,
        )
    }
}

/// The phases along an axis of a transposed convolution. Results that no tap reaches are in none.
fn phases(axis: SpatialAxis) -> impl Iterator<Item = Phase> {
    let SpatialAxis { taps, results, stride, dilation, padding, .. } = axis;
    // Taps this far apart reach the same results.
    let apart = stride / gcd(stride as u64, dilation as u64) as usize;
    (0..taps.min(apart)).filter_map(move |tap| {
        let moved = (tap * dilation) as isize - padding[0] as isize;
        let (first, count) = (moved.rem_euclid(stride as isize), (taps - tap).div_ceil(apart));
        let dilation = apart * dilation / stride;
        let window = Window {
            taps: count,
            results: results.saturating_sub(first as usize).div_ceil(stride),
            first: (first - moved) / stride as isize - ((count - 1) * dilation) as isize,
            step: 1,
            dilation,
        };
        let (results, taps) = (
            Slice::from(first..).step(stride as isize),
            Slice::from(tap as isize..).step(apart as isize),
        );
        (window.results > 0).then_some(Phase { results, taps, window })
    })
}
