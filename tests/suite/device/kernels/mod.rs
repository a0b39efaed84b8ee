//! Kernels from outside: what they may need of a device, and each way to run them.

mod features;
mod indirect;
mod ledgers;
mod linked;
pub(crate) mod named;

use std::sync::atomic::{AtomicUsize, Ordering};
use vkarray::extend::{
    AlgorithmBuilder, Call, Encoder, Estimate, Input, Operand, Operation, Options, Score, Signature,
};
use vkarray::{Array, Context, DType, Result};

/// An operation that only lends its operands to a test. Its result is four u32.
struct Lending {
    name: String,
    arity: usize,
}

impl Operation for Lending {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> Signature {
        Signature::new(["a", "b", "c", "d", "e", "f", "g", "h"].into_iter().take(self.arity))
    }

    fn result(&self, _: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((vec![4], DType::U32))
    }

    fn reference(&self, _: &Call<'_>, _: &[Estimate]) -> Vec<Estimate> {
        Vec::new()
    }
}

/// Runs `record` as the algorithm of a call whose operands are `arrays`, and returns its output.
fn encode(
    gpu: &Context,
    arrays: &[&Array],
    record: impl Fn(&Call<'_>, &mut Encoder<'_>) -> Result<()> + Clone + Send + Sync + 'static,
) -> Result<Array> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let name = format!("lending_{}", CALLS.fetch_add(1, Ordering::Relaxed));
    gpu.configure(|registry| {
        registry.add_operation(Lending { name: name.clone(), arity: arrays.len() })?;
        let algorithm = AlgorithmBuilder::new("test").suitability(|_| Ok(Score::Okay));
        registry.add_algorithm(&name, algorithm.record(record.clone()))
    })?;
    arrays.iter().fold(gpu.request(&name), |request, &array| request.operand(array)).run()
}

/// The arrays that `encode` gave the call.
fn lent(call: &Call<'_>) -> Vec<Operand> {
    call.inputs().iter().flat_map(Input::operands).cloned().collect()
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}
