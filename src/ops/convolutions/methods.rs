//! The methods of convolutions, and their options.

use super::geometry::{DILATION, GROUPS, OUTPUT_PADDING, PADDING, STRIDE};
use crate::{DType, Expr, Request, Value};

/// The options of [`conv`](crate::Array::conv) and [`conv_transpose`](crate::Array::conv_transpose). A size is one number, or a list with
/// one for each spatial axis.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Conv {
    bias: Option<Expr>,
    dtype: Option<DType>,
    parameters: Vec<(&'static str, Value)>,
}

impl Conv {
    /// No bias and no padding, strides and dilations of 1, and one group.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one value for each channel of the result.
    pub fn bias(self, bias: impl Into<Expr>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }

    /// Sets the distance between the windows of neighbouring results.
    pub fn stride(self, stride: impl Into<Value>) -> Self {
        self.with(STRIDE.name(), stride.into())
    }

    /// Sets the zeros at both ends of each axis. A list of twice the axes has those before each, and then those after each.
    pub fn padding(self, padding: impl Into<Value>) -> Self {
        self.with(PADDING.name(), padding.into())
    }

    /// Sets the distance between neighbouring taps.
    pub fn dilation(self, dilation: impl Into<Value>) -> Self {
        self.with(DILATION.name(), dilation.into())
    }

    /// Splits the channels into this many groups, each of which is a convolution of its own.
    pub fn groups(self, groups: usize) -> Self {
        self.with(GROUPS.name(), groups.into())
    }

    /// Lengthens the result of a transposed convolution at its end. That must be by less than the stride or the dilation.
    pub fn output_padding(self, output_padding: impl Into<Value>) -> Self {
        self.with(OUTPUT_PADDING.name(), output_padding.into())
    }

    /// Sets the result's dtype. So operands of f16 can give an f32 that was never rounded to f16.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    fn with(mut self, name: &'static str, value: Value) -> Self {
        self.parameters.push((name, value));
        self
    }

    fn set_in(self, request: Request<'_>) -> Request<'_> {
        let request = self.dtype.into_iter().fold(request, Request::dtype);
        let request = self.bias.into_iter().fold(request, Request::operand);
        self.parameters
            .into_iter()
            .fold(request, |request, (name, value)| request.parameter(name, value))
    }
}

operation_methods! {
    /// The convolution of a neural network, as PyTorch's `conv1d`, `conv2d` and `conv3d`. This has the shape [images, channels, spatial axes],
    /// and `weights` has [result's channels, channels ÷ groups, taps]. The dtype and the error are those of [`Self::matmul`].
    ///
    /// ```
    /// # use vkarray::{Context, Conv};
    /// let gpu = Context::new()?;
    /// let (x, weights) = (gpu.array(&[1.0f32, 2.0, 4.0], [1, 1, 3])?, gpu.array(&[1.0f32, 10.0], [1, 1, 2])?);
    /// assert_eq!(x.conv(&weights, Conv::new().padding(1))?.to_vec::<f32>()?, [10.0, 21.0, 42.0, 4.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn conv, conv_into(weights: impl Into<Expr>, options: Conv) |request| options.set_in(request.operand(weights));

    /// The transpose of [`Self::conv`], as PyTorch's `conv_transpose1d` and so on: each element adds its multiple of the weights to the
    /// result, a stride after the last. `weights` has the shape [channels, result's channels ÷ groups, taps].
    ///
    /// ```
    /// # use vkarray::{Context, Conv};
    /// let gpu = Context::new()?;
    /// let (x, weights) = (gpu.array(&[1.0f32, 2.0], [1, 1, 2])?, gpu.array(&[1.0f32, 10.0], [1, 1, 2])?);
    /// assert_eq!(x.conv_transpose(&weights, Conv::new().stride(2))?.to_vec::<f32>()?, [1.0, 10.0, 2.0, 20.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn conv_transpose, conv_transpose_into(weights: impl Into<Expr>, options: Conv) |request| options.set_in(request.operand(weights));
}
