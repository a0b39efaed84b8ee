//! Operations in a build without the feature `conformance`.

use super::{Kind, Operation, Options, Signature};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::launch::Input;
use std::sync::Arc;

/// An operation without the methods that only checking and tuning call. The registry holds trait objects, so it would
/// otherwise link every host reference into a program that cannot ask for one.
struct Unchecked<O>(O);

/// `operation` as the registry holds it.
pub(super) fn held(operation: impl Operation) -> Arc<dyn Operation> {
    if cfg!(feature = "conformance") { Arc::new(operation) } else { Arc::new(Unchecked(operation)) }
}

impl<O: Operation> Operation for Unchecked<O> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn kind(&self) -> Kind {
        self.0.kind()
    }

    fn signature(&self) -> Signature {
        self.0.signature()
    }

    fn neutral_element(&self) -> Option<Scalar> {
        self.0.neutral_element()
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        self.0.results(inputs, options)
    }

    fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
        self.0.result(input, options)
    }
}
