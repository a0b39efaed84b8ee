//! The settings that all calls share, and the values of a call's parameters.

use super::{Autodiff, FromValue, Named, Param, Signature, Value};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Variant};
use crate::layout::AxisSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The settings of a call. An operation reads those that apply to it.
///
/// Every algorithm must honour the public fields, or refuse the call. A parameter reaches only the
/// algorithms that [declare](super::Guarantees::honours) it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The axes to reduce, or to work along.
    pub axes: AxisSet,
    /// Whether reduced axes stay, with extent 1.
    pub keepdims: bool,
    /// Whether NaNs are left out.
    pub skip_nan: bool,
    /// The least level that the algorithm must promise.
    pub accuracy: Accuracy,
    /// The dtype to store the first result in, in place of the operation's own.
    pub dtype: Option<DType>,
    /// The algorithm to use, in place of the dispatcher's choice.
    pub algorithm: Option<String>,
    /// The variant of the pinned algorithm.
    pub variant: Variant,
    /// The modes of differentiation that the algorithm must support.
    pub(crate) autodiff: Autodiff,
    /// Once the call is checked, this holds only the parameters that differ from their defaults. So an algorithm
    /// that knows nothing of a parameter can pass its options on to an operation that does not have it.
    pub(crate) parameters: Named<Value>,
    /// The optional inputs that the call has, in the order of its inputs.
    pub(crate) optional: Vec<OptionalInput>,
    /// Where [`Self::parameter`] finds the defaults.
    pub(crate) signature: Option<Arc<Signature>>,
}

/// An optional input that a call has.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct OptionalInput {
    pub(crate) name: &'static str,
    /// The input's index among the call's inputs.
    pub(crate) position: usize,
    /// Whether it is one of [`Signature::selectors`].
    pub(crate) is_selector: bool,
}

impl Options {
    /// The default options, with these axes.
    pub fn over(axes: AxisSet) -> Self {
        Self { axes, ..Self::default() }
    }

    /// A copy without a pin, for a call that an algorithm makes for its own ends.
    #[must_use]
    pub fn unpinned(&self) -> Self {
        Self { algorithm: None, variant: Variant::default(), ..self.clone() }
    }

    /// Sets a parameter. The call that gets these options checks the value.
    #[must_use]
    pub fn with<T>(mut self, parameter: &Param<T>, value: impl Into<Value>) -> Self {
        self.parameters.set(parameter.name(), value.into());
        self
    }

    /// Sets a parameter by its name.
    #[must_use]
    pub fn with_parameter(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.parameters.set(name.into(), value.into());
        self
    }

    /// Unsets every parameter, for a call of another operation.
    #[must_use]
    pub fn without_parameters(self) -> Self {
        Self { parameters: Named::default(), ..self }
    }

    /// Reads a parameter by its name: the call's value, or else the default. [`Param::of`] reads one with no error to handle.
    ///
    /// # Errors
    /// The parameter has no value, or `T` cannot hold it.
    pub fn parameter<T: FromValue>(&self, name: &str) -> Result<T> {
        let default = || self.signature.as_ref()?.find_parameter(name)?.default_value();
        let value = self.parameters.get(name).or_else(default);
        let value = value.ok_or_else(|| Error::invalid(name, "this parameter has no value"))?;
        T::from_value(value).ok_or_else(|| {
            let wanted = std::any::type_name::<T>();
            Error::invalid(name, format!("its value {value} cannot be read as {wanted}"))
        })
    }

    /// Where the optional input of this name is among the call's inputs, if the call has it. The inputs that
    /// [`Operation::results`](super::Operation::results) and the references get are in that order.
    pub fn position(&self, input: &str) -> Option<usize> {
        self.optional.iter().find(|given| given.name == input).map(|given| given.position)
    }

    /// How many of the call's last inputs are selectors.
    #[inline(never)]
    pub(crate) fn selector_count(&self) -> usize {
        self.optional.iter().filter(|given| given.is_selector).count()
    }

    /// The operation's own inputs, among all the `inputs` of the call.
    pub(crate) fn without_selectors<'i, T>(&self, inputs: &'i [T]) -> &'i [T] {
        &inputs[..inputs.len() - self.selector_count()]
    }

    /// Hashes every setting that a plan can depend on. Gives `None` if there is a pin.
    pub(crate) fn hash_unless_pinned(&self, state: &mut impl Hasher) -> Option<()> {
        // Naming each field makes the compiler point here when one is added. The signature follows from the operation.
        let Self {
            axes,
            keepdims,
            skip_nan,
            accuracy,
            dtype,
            algorithm,
            variant,
            autodiff,
            parameters,
            optional,
            signature: _,
        } = self;
        let flags = [axes.bits(), *keepdims as u8, *skip_nan as u8, *accuracy as u8];
        (u32::from_le_bytes(flags), *autodiff as u32, dtype, parameters, optional).hash(state);
        (algorithm.is_none() && *variant == Variant::default()).then_some(())
    }
}
