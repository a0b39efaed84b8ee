//! Elementwise operations: one for each function, and `map` for whole expressions.

mod algorithms;
mod allowances;
mod bitcast;
mod comparing;
mod encode;
pub mod functions;
mod methods;
pub(crate) mod order;
pub(super) mod reference;
mod repeated_row;
pub(super) mod rules;
mod scalar_steps;
mod several;
mod together;
mod tuning;

use super::NAMESPACE;
use crate::extend::{Call, Estimate, Function, Input, Operation, Options};
use crate::registry::Signature;
use crate::{DType, Registry, Result};

/// The operation of one element function, or with none, `map`, which evaluates any expression.
#[derive(Clone, Copy)]
struct Elementwise(Option<&'static Function>);

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    // Checking the built-in functions would parse shaders that most programs never use.
    functions::ALL.iter().try_for_each(|function| add(registry, Elementwise(Some(function))))?;
    bitcast::register(registry)?;
    register_map(registry)
}

pub(super) fn register_map(registry: &mut Registry) -> Result<()> {
    add(registry, Elementwise(None))
}

/// Registers `function` as an operation of its name, with every elementwise algorithm.
///
/// # Errors
/// [`Error::DuplicateName`](crate::Error::DuplicateName), or those of [`Function::check`].
pub fn add_function(registry: &mut Registry, function: &'static Function) -> Result<()> {
    function.check()?;
    add(registry, Elementwise(Some(function)))
}

fn add(registry: &mut Registry, operation: Elementwise) -> Result<()> {
    registry.add_operation(operation)?;
    registry.in_namespace(NAMESPACE, |registry| algorithms::register(registry, operation.name()))
}

impl Operation for Elementwise {
    fn name(&self) -> &str {
        self.0.map_or("map", Function::name)
    }

    fn signature(&self) -> Signature {
        let names = ["x", "y", "z", "w"].into_iter().take(self.0.map_or(1, Function::arity));
        Signature { function: self.0, is_elementwise: true, streams: true, ..Signature::new(names) }
    }

    fn result(&self, input: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((input.shape().to_vec(), input.dtype()))
    }

    /// The input already applies the function, by the function's own reference.
    fn reference(&self, _: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        elements.to_vec()
    }
}
