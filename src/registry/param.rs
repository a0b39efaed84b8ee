//! Parameters as typed constants.

use super::{FromValue, Named, Options, Parameter, Value};
use std::marker::PhantomData;
use std::sync::LazyLock;

/// A [`Parameter`] with the Rust type that it is read as. Declare it once, in a `static`, and give it to the
/// [signature](super::Signature::parameter). The dispatcher then refuses any value that `T` cannot hold, so reading cannot fail.
///
/// ```
/// use vkarray::extend::{Options, Param, Parameter, Signature};
///
/// static P: Param<f64> = Param::new(|| Parameter::float("p").within(1.0..=16.0).default(2));
///
/// let signature = Signature::new(["x"]).parameter(&P);
/// assert_eq!(P.of(&Options::default()), 2.0);
/// assert_eq!(P.of(&Options::default().with(&P, 3)), 3.0);
/// ```
///
/// Read an [optional](Parameter::optional) parameter as an `Option`, and a [list](Parameter::list) as a `Vec`.
#[derive(Debug)]
pub struct Param<T>(LazyLock<Parameter>, PhantomData<fn() -> T>);

impl<T> Param<T> {
    /// The parameter that `declare` describes.
    pub const fn new(declare: fn() -> Parameter) -> Self {
        Self(LazyLock::new(declare), PhantomData)
    }

    pub(crate) fn name(&self) -> &'static str {
        self.0.name()
    }
}

impl<T: FromValue + Default> Param<T> {
    /// The parameter's value in a call with these options, or else its declared default. With neither, as for an
    /// optional parameter that is not set, it is the default of `T`.
    pub fn of(&self, options: &Options) -> T {
        self.among(&options.parameters)
    }

    pub(crate) fn among(&self, parameters: &Named<Value>) -> T {
        let value = parameters.get(self.name()).or(self.0.default_value());
        value.and_then(T::from_value).unwrap_or_default()
    }
}

impl<T: FromValue> From<&Param<T>> for Parameter {
    fn from(typed: &Param<T>) -> Self {
        Self { is_readable: |value| T::from_value(value).is_some(), ..typed.0.clone() }
    }
}

/// Gives each variant of an enum a word, so that the enum can be the type of a [`Param`]. List them in the enum's order.
macro_rules! enum_words {
    ($type:ty: $($variant:ident $word:literal),+ $(,)?) => {
        impl $type {
            pub(crate) const WORDS: &[&str] = &[$($word),+];

            pub(crate) fn word(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl From<$type> for $crate::registry::Value {
            fn from(value: $type) -> Self {
                value.word().into()
            }
        }

        impl $crate::registry::FromValue for $type {
            fn from_value(value: &$crate::registry::Value) -> Option<Self> {
                let $crate::registry::Value::Word(word) = value else { return None };
                [$(Self::$variant),+].into_iter().find(|variant| variant.word() == word)
            }
        }
    };
}
pub(crate) use enum_words;
