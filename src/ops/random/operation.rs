//! The random arrays as calls, which store them.

use super::draw::Distribution;
use crate::DType::{self, F32, I64, U32, U64};
use crate::extend::functions::ADD;
use crate::extend::{
    Call, Class, Encoder, Estimate, Input, Operation, Options, Param, Parameter, Signature,
    TestCall,
};
use crate::ops::common::{along_axis, moving, number};
use crate::ops::index_dtype::{INDEX, IndexDType};
use crate::{Error, Registry, Result, Scalar};

/// A permutation is the order that sorts keys of this distribution.
const SORT_KEYS: Distribution = Distribution::Integers(0, 1 << 64);

pub(super) static SHAPE: Param<Vec<usize>> = Param::new(|| {
    let trials = [vec![1], vec![1030], vec![5, 7], vec![3, 0], vec![2, 8, 12]];
    Parameter::integer("shape").list().within(0.0..=f64::INFINITY).trying(trials)
});
static SEED: Param<u64> = Param::new(|| key_word("seed"));
static STREAM: Param<u64> = Param::new(|| key_word("stream"));
static LOW: Param<i128> =
    Param::new(|| Parameter::integer("low").default(0).trying([-3, i64::MIN]));
static HIGH: Param<i128> =
    Param::new(|| Parameter::integer("high").trying([1, 192, 1 << 32, i64::MAX]));
/// The two halves of a draw's key: each a parameter, and an optional input that is added to it.
static KEY: [(&Param<u64>, &str); 2] = [(&SEED, "device_seed"), (&STREAM, "device_stream")];

fn key_word(name: &'static str) -> Parameter {
    Parameter::integer(name).within(0..=u64::MAX).default(0).trying([7, u64::MAX])
}

#[derive(Clone, Copy, PartialEq)]
enum Random {
    Of(Distribution),
    /// Integers, whose range is among the call's parameters.
    Integers,
    Permutation,
}

pub(in crate::ops) fn register(registry: &mut Registry) -> Result<()> {
    let plain = [Distribution::Bits, Distribution::Uniform, Distribution::Normal].map(Random::Of);
    for random in plain.into_iter().chain([Random::Integers, Random::Permutation]) {
        let name = if random == Random::Permutation { "sorting" } else { "philox" };
        let algorithm = moving(name).record(move |call, encoder| random.record(call, encoder));
        registry.add_operation(random)?;
        registry.add_algorithm(random.name(), algorithm)?;
    }
    Ok(())
}

impl Random {
    /// What is drawn, and in which dtype.
    fn drawn(self, options: &Options) -> (Distribution, DType) {
        let (distribution, usual) = match self {
            Self::Permutation => return (SORT_KEYS, U64),
            Self::Of(Distribution::Bits) => (Distribution::Bits, U32),
            Self::Of(distribution) => (distribution, F32),
            Self::Integers => (Distribution::Integers(LOW.of(options), HIGH.of(options)), I64),
        };
        (distribution, options.dtype.unwrap_or(usual))
    }

    fn elements(self, inputs: &[Input], options: &Options) -> Result<Input> {
        let (shape, (distribution, dtype)) = (SHAPE.of(options), self.drawn(options));
        let [seed, stream] = KEY.map(|(parameter, input)| {
            let own = number(parameter.of(options), U64);
            match options.position(input).map(|at| &inputs[at]) {
                Some(given) if given.dtype().is_float() => Ok(given.clone()),
                Some(given) => Input::combined(&ADD, [given.clone().cast(U64), own]),
                None => Ok(own),
            }
        });
        distribution.elements(&shape, [seed?, stream?], dtype)
    }

    fn record(self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let (elements, output) = (self.elements(call.inputs(), call.options())?, call.output());
        if self != Self::Permutation {
            return encoder.map_into(elements, output);
        }
        let rank = output.shape().len();
        let options = along_axis(rank - 1, rank)?.with(&INDEX, IndexDType::U32);
        let order = encoder.call("vkarray::argsort", elements, &options, None)?;
        encoder.map_into(order.into(), output)
    }
}

impl Operation for Random {
    fn name(&self) -> &str {
        match self {
            Self::Of(distribution) => distribution.name(),
            Self::Integers => "integers",
            Self::Permutation => "permutation",
        }
    }

    fn signature(&self) -> Signature {
        let inputs = Signature::new([]).optional_input(KEY[0].1).optional_input(KEY[1].1);
        let signature = inputs.parameter(&SHAPE).parameter(&SEED).parameter(&STREAM);
        match self {
            Self::Integers => signature.parameter(&LOW).parameter(&HIGH),
            Self::Permutation => signature.with_index_dtype(),
            Self::Of(_) => signature,
        }
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let elements = self.elements(inputs, options)?;
        let (shape, mut dtype) = (elements.shape().to_vec(), elements.dtype());
        if *self == Self::Permutation {
            let no_axis = || Error::invalid(self.name(), "its shape needs an axis");
            let length = *shape.last().ok_or_else(no_axis)?;
            dtype = options.dtype.map_or_else(|| options.index_dtype(length), Ok)?;
            if dtype.is_float() {
                return Err(Error::unsupported(self.name(), dtype, "it gives integers"));
            }
            Scalar::Integer(length.saturating_sub(1) as i128).fit(dtype)?;
        }
        Ok(vec![(shape, dtype)])
    }
    fn test_call(&self, call: &mut TestCall) {
        for input in 0..2 {
            call.set_shape(input, []);
            call.set_dtype(input, U64);
        }
        if let Some(shape) = call.plain_shape.clone() {
            call.set_parameter(SHAPE.name(), shape);
        }
    }

    /// There is nothing to tune here: the map or the sort that a call makes has a class of its own.
    fn class(&self, _: &Call<'_>) -> Option<Class> {
        None
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let (options, output) = (call.options(), call.output().layout());
        let (distribution, dtype) = self.drawn(options);
        let key = KEY.map(|(parameter, input)| {
            let given = options.position(input).map_or(0, |at| inputs[at][0].value().to_integer());
            (given as u64).wrapping_add(parameter.of(options))
        });
        let element = |index| distribution.element(index, key.into(), dtype);
        let elements: Vec<_> = (0..output.len() as u64).map(element).collect();
        if *self != Self::Permutation {
            return vec![elements];
        }
        let order = |keys: &[Estimate]| {
            let mut order: Vec<_> = (0..keys.len()).collect();
            order.sort_by_key(|&at| keys[at].value().to_integer());
            order.into_iter().map(|at| Estimate::exact(at as u64))
        };
        let length = output.shape()[output.rank() - 1];
        vec![elements.chunks(length.max(1)).flat_map(order).collect()]
    }
}
