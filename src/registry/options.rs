//! The settings of a call.
//!
//! A variance's `ddof` is a parameter and its given mean an input, like any others. But [`Options`]
//! has public fields for both, so this file keeps those in step. No other file of the registry or
//! of the dispatcher knows of them.

use super::{
    Autodiff, DROP_OUT_OF_RANGE, FromValue, Operation, Parameter, Selection, Signature, Value,
};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Operand, Variant};
use crate::layout::AxisSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The parameter that [`Options::ddof`] mirrors.
const DDOF: &str = "ddof";
/// The parameter that [`Options::index_dtype`] reads.
pub(crate) const INDEX: &str = "index";
/// The optional input that [`Options::centre`] and [`Options::mean`] mirror.
pub(crate) const MIRRORED_INPUT: &str = "mean";

/// What a variance is taken about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Centre {
    /// The mean of the elements.
    #[default]
    Computed,
    /// Zero: the elements are deviations from a mean that the caller gave.
    Given,
}

/// The settings of a call. An operation reads those that apply to it.
///
/// Every algorithm must honour the public fields, or refuse the call. The parameters and the
/// selection reach only those that [declare](super::Guarantees::honours) them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The axes to reduce, or to work along.
    pub axes: AxisSet,
    /// Whether reduced axes stay, with extent 1.
    pub keepdims: bool,
    /// What a variance subtracts from the count; by default, 1. It is the parameter `ddof`.
    pub ddof: u32,
    /// What a variance is taken about.
    pub centre: Centre,
    /// At [`Accuracy::Exact`], a given mean, with the reduced axes kept. Subtracting it would round,
    /// so it comes apart from the elements. It is the second input.
    pub mean: Option<Operand>,
    /// Whether NaNs are left out.
    pub skip_nan: bool,
    /// The weights, the mask and the groups that the call has.
    pub selection: Selection,
    /// The least that the algorithm must promise.
    pub accuracy: Accuracy,
    /// The modes of differentiation that the algorithm must support.
    pub autodiff: Autodiff,
    /// The dtype to store the first result in, in place of the operation's own.
    pub dtype: Option<DType>,
    /// The algorithm to use, in place of the dispatcher's choice.
    pub algorithm: Option<String>,
    /// The variant of that algorithm.
    pub variant: Variant,
    /// The parameter `drop_out_of_range`. It concerns only the dispatcher, so no algorithm has to declare it.
    pub(crate) drops_out_of_range: bool,
    /// Once settled, only those that differ from their defaults, in the order of their declaration.
    pub(crate) parameters: Vec<(String, Value)>,
    /// Where the defaults are. They are not copied in, so that an algorithm which knows nothing of a
    /// parameter can pass its options on to an operation that does not have it.
    pub(crate) signature: Option<Arc<Signature>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            axes: AxisSet::default(),
            keepdims: false,
            ddof: 1,
            centre: Centre::Computed,
            mean: None,
            skip_nan: false,
            selection: Selection::default(),
            accuracy: Accuracy::Fast,
            autodiff: Autodiff::None,
            dtype: None,
            algorithm: None,
            variant: Variant::default(),
            drops_out_of_range: false,
            parameters: Vec::new(),
            signature: None,
        }
    }
}

impl Options {
    /// The defaults, with these axes.
    pub fn over(axes: AxisSet) -> Self {
        Self { axes, ..Self::default() }
    }

    /// The same without a pin, for a call that an algorithm makes for its own ends.
    #[must_use]
    pub fn unpinned(&self) -> Self {
        Self { algorithm: None, variant: Variant::default(), ..self.clone() }
    }

    /// With this parameter set. The call that gets these options checks it.
    #[must_use]
    pub fn with_parameter(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        let name = name.into();
        self.parameters.retain(|(other, _)| *other != name);
        self.parameters.push((name, value.into()));
        self
    }

    /// With no parameter set, for a call of another operation.
    #[must_use]
    pub fn without_parameters(self) -> Self {
        Self { parameters: Vec::new(), ..self }
    }

    /// The value of a parameter: the call's, or else the default.
    ///
    /// # Errors
    /// It has neither, or `T` cannot hold it.
    pub fn parameter<T: FromValue>(&self, name: &str) -> Result<T> {
        let mirrored = match name {
            DDOF => Some(Value::from(self.ddof)),
            DROP_OUT_OF_RANGE => self.drops_out_of_range.then(|| true.into()),
            _ => None,
        };
        let set = self.parameters.iter().find(|(own, _)| own == name).map(|(_, value)| value);
        let default = || self.signature.as_ref()?.find_parameter(name)?.default_value();
        let value = set.or(mirrored.as_ref()).or_else(default);
        let value = value.ok_or_else(|| Error::invalid(name, "this parameter has no value"))?;
        T::from_value(value).ok_or_else(|| {
            let wanted = std::any::type_name::<T>();
            Error::invalid(name, format!("its value {value} cannot be read as {wanted}"))
        })
    }

    /// The dtype of positions and counts up to `most`, for an operation [with](Signature::with_index_dtype) `index`.
    ///
    /// # Errors
    /// It is u32, and they do not fit.
    pub fn index_dtype(&self, most: usize) -> Result<DType> {
        if !self.parameter(INDEX).is_ok_and(|word: String| word == "u32") {
            return Ok(DType::I64);
        }
        Error::check_limit("a count for a u32", most as u128, u32::MAX.into()).map(|()| DType::U32)
    }

    /// The parameters that are set to something other than their defaults.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.parameters.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Hashes every field. None if there is a pin, a parameter or a mirrored input.
    pub(crate) fn hash_if_plain(&self, state: &mut impl Hasher) -> Option<()> {
        // The signature follows from the operation.
        let Self {
            axes,
            keepdims,
            ddof,
            centre,
            mean,
            skip_nan,
            selection,
            accuracy,
            autodiff,
            dtype,
            algorithm,
            variant,
            drops_out_of_range,
            parameters,
            signature: _,
        } = self;
        let is_pinned = algorithm.is_some() || *variant != Variant::default();
        let Selection { weights, mask, groups } = selection;
        let small = [
            *keepdims as u8,
            *centre as u8,
            *skip_nan as u8,
            *accuracy as u8,
            *autodiff as u8,
            *mask as u8,
            axes.bits(),
            *drops_out_of_range as u8,
        ];
        (u64::from_le_bytes(small), ddof, dtype, weights, groups).hash(state);
        (!is_pinned && mean.is_none() && parameters.is_empty()).then_some(())
    }

    /// Whether [`Self::settled`] would change nothing that an algorithm can see.
    pub(crate) fn is_settled_for(&self, signature: &Signature) -> bool {
        self.parameters.is_empty() && signature.parameters().iter().all(Parameter::is_mirrored)
    }

    /// With its parameters checked against the signature of `operation`, and given its defaults.
    pub(crate) fn settled(mut self, operation: &str, signature: &Arc<Signature>) -> Result<Self> {
        if self.is_settled_for(signature) {
            return Ok(self);
        }
        let mut given = std::mem::take(&mut self.parameters);
        let may_drop = self.selection.groups.is_some()
            || signature.find_parameter(DROP_OUT_OF_RANGE).is_some();
        for (_, value) in given.extract_if(.., |(name, _)| may_drop && name == DROP_OUT_OF_RANGE) {
            let flag = Parameter::flag(DROP_OUT_OF_RANGE);
            let admitted =
                flag.admit(&value).ok_or_else(|| flag.refusal(operation, format!("`{value}`")))?;
            self.drops_out_of_range = admitted == true.into();
        }
        for (parameter, value) in signature.admit_parameters(operation, &given)? {
            if parameter.is_mirrored() {
                let too_large =
                    || Error::invalid(operation, format!("{DDOF} {value} is not a u32"));
                self.ddof = u32::from_value(&value).ok_or_else(too_large)?;
            } else if parameter.default_value() != Some(&value) {
                self.parameters.push((parameter.name().to_owned(), value));
            }
        }
        self.signature = Some(signature.clone());
        Ok(self)
    }

    /// The mirrored input, if it comes apart from the elements.
    pub(crate) fn mirrored_input(&self) -> Option<&Operand> {
        self.mean.as_ref()
    }

    pub(crate) fn mirrored_input_mut(&mut self) -> Option<&mut Operand> {
        self.mean.as_mut()
    }

    /// Whether the caller gave the mirrored input, in either form.
    pub(crate) fn has_mirrored_input(&self) -> bool {
        self.centre != Centre::Computed || self.mean.is_some()
    }

    /// With the mirrored input apart from the elements, which only the exact level takes.
    pub(crate) fn with_mirrored_input(self, mean: Operand) -> Self {
        Self { mean: Some(mean), accuracy: Accuracy::Exact, ..self }
    }

    pub(crate) fn check_mirrored_input(&self, operation: &dyn Operation) -> Result<()> {
        if self.has_mirrored_input() && !operation.takes_mean() {
            return Err(Error::invalid(operation.name(), "it takes no mean; var and std do"));
        }
        Ok(())
    }
}

impl Parameter {
    /// Whether its value is in a public field of [`Options`], which every algorithm knows.
    pub(crate) fn is_mirrored(&self) -> bool {
        self.name() == DDOF
    }

    /// Whether its default is not that of the field which mirrors it.
    pub(super) fn contradicts_its_field(&self) -> bool {
        self.is_mirrored() && self.default_value() != Some(&Options::default().ddof.into())
    }
}
