//! `bitcast` as a call, which stores its result. The methods of that name store nothing.

use crate::extend::{Call, Estimate, Input, Options, Param, Parameter, Signature, TestCall};
use crate::ops::common::moving;
use crate::ops::definition::{Definition, Results};
use crate::{DType, Registry, Result};

static TO: Param<String> = Param::new(|| Parameter::word("to", DType::NAMES));

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).parameter(&TO);
    let definition = Definition::new("bitcast", signature, results, references);
    // The call has no class, since the map that it runs is tuned as a call of its own.
    registry.add_operation(Definition { test_call, class: |_| None, ..definition })?;
    let copy = moving("copy").record(|call, encoder| {
        encoder.map_into(read_as(call.input(), call.options())?, call.output())
    });
    registry.add_algorithm("bitcast", copy)
}

fn read_as(x: &Input, options: &Options) -> Result<Input> {
    x.clone().bitcast(TO.of(options).parse()?)
}

fn results(inputs: &[Input], options: &Options) -> Results {
    Ok(vec![(inputs[0].shape().to_vec(), read_as(&inputs[0], options)?.dtype())])
}

fn test_call(call: &mut TestCall) {
    let alike: Vec<_> = DType::all().filter(|dtype| dtype.size() == call.dtype(0).size()).collect();
    let to = alike[call.pick(0..alike.len())];
    call.set_parameter("to", to.name());
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let to = read_as(call.input(), call.options()).map_or(DType::Bool, |x| x.dtype());
    vec![inputs[0].iter().map(|x| x.bitcast(call.input().dtype(), to)).collect()]
}
