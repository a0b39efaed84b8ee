//! An ordinary call of any operation, at any size.

use crate::array::{Array, Context, Request};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::Axes;
use crate::registry::{Named, Options, TestCall, TestInput, Value};
use std::ops::RangeInclusive;

/// A valid call of an operation with nothing unusual about it, as a description without data. With it, a benchmark or a check
/// can take every operation of a registry, and list none.
///
/// It has the inputs and the parameters that the operation requires, as [`Operation::test_call`](crate::extend::Operation::test_call) shapes them.
///
/// ```
/// use vkarray::{Context, DType, conformance::PlainCall};
///
/// let gpu = Context::new()?;
/// let call = PlainCall::new(&gpu, "matmul", &[20, 30], DType::F32, -1)?;
/// let request = call.request(&gpu, |input| gpu.ones(&input.shape, input.dtype))?;
/// assert_eq!(request.run()?.shape(), [20, 30]);
/// # Ok::<(), vkarray::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlainCall {
    /// The operation's name.
    pub operation: String,
    /// The inputs, in order.
    pub inputs: Vec<PlainInput>,
    /// The parameters that are set, by name.
    pub parameters: Vec<(String, Value)>,
    /// The axis to work along, if the operation takes axes.
    pub axis: Option<isize>,
}

/// What an input of a [`PlainCall`] must be.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlainInput {
    /// The array's shape.
    pub shape: Vec<usize>,
    /// The array's dtype.
    pub dtype: DType,
    /// The host number that stands in place of an array, if the operation wants one.
    pub number: Option<Scalar>,
    /// The values that the elements may have, if not all will do.
    pub valid_values: Option<RangeInclusive<f64>>,
    /// Whether the elements must be in rising order.
    pub is_sorted: bool,
}

impl PlainCall {
    /// A call of `operation` on an input of this `shape` and `dtype`, along `axis`. Any further extent, such as the columns of a
    /// product, is the last of `shape`. The operation may still refuse the call when it is run, as for its dtype.
    ///
    /// # Errors
    /// The operation is unknown, or `shape` has no such axis.
    pub fn new(
        gpu: &Context,
        operation: &str,
        shape: &[usize],
        dtype: DType,
        axis: isize,
    ) -> Result<Self> {
        let registry = gpu.registry();
        let entry = registry.entry(operation)?;
        let (signature, mut parameters) = (&entry.signature, Named::default());
        for required in signature.parameters().iter().filter(|own| own.is_required()) {
            if let Some(middle) = required.trials.get(required.trials.len() / 2) {
                parameters.set(required.name(), middle.clone());
            }
        }
        let axis = signature.default_axes().map(|_| axis);
        let options = Options {
            axes: Axes::from(axis.as_slice()).resolve(shape.len())?,
            parameters,
            signature: Some(signature.clone()),
            ..Options::default()
        };
        let count = signature.required_inputs() + usize::from(signature.variadic);
        let mut call = TestCall::new(vec![TestInput::array(shape, dtype); count], options, 0);
        call.plain_shape = Some(shape.to_vec());
        entry.operation.test_call(&mut call);

        let describe = |(position, input): (usize, &TestInput)| {
            let TestInput { shape, dtype, number, is_sorted, .. } = input.clone();
            let valid_values = entry.operation.valid_values(&call, position);
            PlainInput { shape, dtype, number, valid_values, is_sorted }
        };
        let parameters = call.options.parameters.iter();
        Ok(Self {
            operation: operation.to_owned(),
            inputs: call.inputs.iter().enumerate().map(describe).collect(),
            parameters: parameters.map(|(name, value)| (name.to_owned(), value.clone())).collect(),
            axis,
        })
    }

    /// The request of this call. `array` gives each input that is no host number.
    ///
    /// # Errors
    /// Any error of `array`.
    pub fn request<'a>(
        &'a self,
        gpu: &'a Context,
        mut array: impl FnMut(&PlainInput) -> Result<Array>,
    ) -> Result<Request<'a>> {
        let mut request = self.axis.into_iter().fold(gpu.request(&self.operation), Request::axis);
        for input in &self.inputs {
            request = match input.number {
                Some(number) => request.operand(number),
                None => request.operand(array(input)?),
            };
        }
        for (name, value) in &self.parameters {
            request = request.parameter(name, value.clone());
        }
        Ok(request)
    }
}
