//! Convolutions on the host, by their definitions, with the error that each may have.

use super::geometry::{Geometry, SpatialAxis};
use super::{Direction, winograd};
use crate::extend::{Call, Estimate};
use crate::ops::common::{each_index, index_at, position};
use crate::ops::products::{arithmetic, sum_of_products_as};
use crate::ops::reduce::epsilon;
use crate::{Accuracy, DType, Scalar};

/// The function that gives the element of the result at a row-major index.
pub(super) fn expect<'a>(
    direction: Direction,
    geometry: Geometry,
    call: &'a Call<'_>,
    inputs: &'a [Vec<Estimate>],
) -> impl Fn(usize) -> Estimate + 'a {
    let [shape, of_weights] = [0, 1].map(|at| call.inputs()[at].shape());
    let taps = [&geometry.channels[..1], &of_weights[2..]].concat();
    move |at| {
        let index = index_at(call.output().shape(), at);
        let (group, own) = (index[1] / geometry.channels[1], index[1] % geometry.channels[1]);
        let (mut factors, mut meets_padding) = ([Vec::new(), Vec::new()], false);
        let element = |channel: usize, places: &[i128]| {
            let inside = places
                .iter()
                .zip(&shape[2..])
                .map(|(&place, &extent)| usize::try_from(place).ok().filter(|&own| own < extent));
            let all = [Some(index[0]), Some(group * geometry.channels[0] + channel)]
                .into_iter()
                .chain(inside);
            all.collect::<Option<Vec<_>>>().map(|all| inputs[0][position(&all, shape)].value())
        };
        for tap in each_index(&taps) {
            let along = geometry.axes.iter().zip(&index[2..]).zip(&tap[1..]);
            let Some(places) = along
                .map(|((&axis, &result), &tap)| source(direction, axis, result, tap))
                .collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let channels = match direction {
                Direction::Plain => [index[1], tap[0]],
                Direction::Transposed => [group * geometry.channels[0] + tap[0], own],
            };
            let (weight, value) = (
                inputs[1][position(&[&channels, &tap[1..]].concat(), of_weights)].value(),
                element(tap[0], &places),
            );
            meets_padding |= value.is_none() && !weight.to_f64().is_finite();
            factors[0].push(value.unwrap_or(Scalar::Integer(0).cast(call.input().dtype())));
            factors[1].push(weight);
        }
        if meets_padding && direction == Direction::Transposed {
            return Estimate::within(0.0, f64::INFINITY);
        }
        let mut allowance = 0.0;
        if may_be_winograds(&geometry, call) {
            let corner = [0, 1].map(|at| {
                source(direction, geometry.axes[at], index[at + 2], 1).unwrap_or(0)
                    - winograd::REACH as i128
            });
            let around = [geometry.channels[0], 2 * winograd::REACH + 1, 2 * winograd::REACH + 1];
            let near = each_index(&around).filter_map(|by| {
                element(by[0], &[corner[0] + by[1] as i128, corner[1] + by[2] as i128])
            });
            let largest = near
                .map(|own| own.to_f64().abs())
                .filter(|own| own.is_finite())
                .fold(0.0, f64::max);
            let weights: f64 = factors[1].iter().map(|own| own.to_f64().abs()).sum();
            allowance = winograd::error(geometry.channels[0])
                * (epsilon(DType::F32) * largest * weights + f64::from(f32::MIN_POSITIVE));
        }
        let bias = inputs.get(2).map(|bias| bias[index[1]].value());
        let stored_as = if bias.is_some() { arithmetic(call) } else { call.output().dtype() };
        with_bias(call, sum_of_products_as(call, factors, stored_as), bias, allowance)
    }
}

/// The place in the input that a `tap` of a `result` reads. It may lie outside. Between the strides of a transposed convolution, there is none.
fn source(direction: Direction, axis: SpatialAxis, result: usize, tap: usize) -> Option<i128> {
    let (stride, moved) =
        (axis.stride as i128, tap as i128 * axis.dilation as i128 - axis.padding[0] as i128);
    match direction {
        Direction::Plain => Some(result as i128 * stride + moved),
        Direction::Transposed => {
            Some(result as i128 - moved).filter(|own| own % stride == 0).map(|own| own / stride)
        }
    }
}

fn may_be_winograds(geometry: &Geometry, call: &Call<'_>) -> bool {
    let is_usual = |axis: &SpatialAxis| [axis.taps, axis.stride, axis.dilation] == [3, 1, 1];
    let options = call.options();
    matches!(&geometry.axes[..], [down, across] if is_usual(down) && is_usual(across))
        && (geometry.groups, options.accuracy, arithmetic(call)) == (1, Accuracy::Fast, DType::F32)
        && options.algorithm.as_ref().is_none_or(|name| name.contains(winograd::NAME))
}

/// A `sum` with a further `allowance` for its error, and with any `bias` added after it is rounded.
fn with_bias(call: &Call<'_>, sum: Estimate, bias: Option<Scalar>, allowance: f64) -> Estimate {
    let (dtype, value) = (arithmetic(call), sum.value().to_f64());
    match bias {
        Some(Scalar::Integer(_) | Scalar::Bool(_)) | None if !dtype.is_float() => Estimate::exact(
            Scalar::Integer(sum.value().to_integer() + bias.map_or(0, Scalar::to_integer))
                .cast(dtype),
        ),
        None if allowance == 0.0 || !value.is_finite() => sum,
        None => Estimate::within(value, sum.tolerance() + allowance),
        Some(bias) if !(value + bias.to_f64()).is_finite() => {
            Estimate::exact(value + bias.to_f64())
        }
        Some(bias) => {
            let of_adding = epsilon(if dtype.is_float() { dtype } else { DType::F32 });
            let rounding = (f64::EPSILON + of_adding) * (value.abs() + bias.to_f64().abs());
            Estimate::within(value + bias.to_f64(), sum.tolerance() + allowance + rounding)
        }
    }
}
