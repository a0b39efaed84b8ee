//! `bitcast` as a call, which stores its result. The methods of that name store nothing.

use crate::extend::{
    Call, Class, Estimate, Input, Operation, Options, Parameter, Signature, TestCall,
};
use crate::ops::common::moving;
use crate::registry::Param;
use crate::{DType, Registry, Result};

const DTYPES: &[&str] =
    &["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"];

static TO: Param<String> = Param::new(|| Parameter::word("to", DTYPES));

struct Bitcast;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let copy = moving("copy").record(|call, encoder| {
        encoder.map_into(read_as(call.input(), call.options())?, call.output())
    });
    registry.add_operation(Bitcast)?;
    registry.add_algorithm("bitcast", copy)
}

fn read_as(x: &Input, options: &Options) -> Result<Input> {
    x.clone().bitcast(TO.of(options).parse()?)
}

impl Operation for Bitcast {
    fn name(&self) -> &str {
        "bitcast"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).parameter(&TO)
    }

    fn result(&self, x: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((x.shape().to_vec(), read_as(x, options)?.dtype()))
    }

    fn test_call(&self, call: &mut TestCall) {
        let alike: Vec<_> =
            DType::all().filter(|dtype| dtype.size() == call.dtype(0).size()).collect();
        let to = alike[call.pick(0..alike.len())];
        call.set_parameter("to", to.name());
    }

    /// The call is not tuned, since the map that it runs is tuned as a call of its own.
    fn class(&self, _: &Call<'_>) -> Option<Class> {
        None
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let (from, to) = (
            call.input().dtype(),
            read_as(call.input(), call.options()).map_or(DType::Bool, |x| x.dtype()),
        );
        vec![inputs[0].iter().map(|x| x.bitcast(from, to)).collect()]
    }
}
