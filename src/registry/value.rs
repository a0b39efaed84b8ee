//! The values of parameters.

use crate::dtype::Scalar;
use crate::error::Result;
use std::convert::Infallible;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

/// The value of a [`Parameter`](super::Parameter). Numbers, bools, strings and lists of them convert
/// to one.
///
/// It parses as the command line writes it:
///
/// ```
/// use vkarray::Value;
///
/// assert_eq!("0.25".parse(), Ok(Value::from(0.25)));
/// assert_eq!("0.25,".parse(), Ok(Value::from([0.25])));
/// assert_eq!("-1,1".parse(), Ok(Value::from([-1, 1])));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// On or off.
    Flag(bool),
    /// An integer, which a float parameter takes too.
    Integer(i128),
    /// A float.
    Float(f64),
    /// One of a parameter's words.
    Word(String),
    /// Any number of the others.
    List(Vec<Value>),
}

/// What a [`Value`] can be read as: a bool, an integer, an `f64`, a [`Scalar`], a `String`, a `Vec` or an `Option` of one of those,
/// or the value itself. As a `Vec`, a single value is a list of one.
pub trait FromValue: Sized {
    /// None if `value` is of another type, or does not fit.
    fn from_value(value: &Value) -> Option<Self>;
}

macro_rules! conversions {
    ($($variant:ident: $($type:ty),*;)*) => {$($(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

conversions! {
    Flag: bool;
    Integer: i32, i64, u32, u64;
    Float: f32, f64;
    Word: &str, String;
}

impl From<Scalar> for Value {
    fn from(number: Scalar) -> Self {
        match number {
            Scalar::Bool(flag) => Self::Flag(flag),
            Scalar::Integer(integer) => Self::Integer(integer),
            Scalar::Float(float) => Self::Float(float),
        }
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Integer(value as i128)
    }
}

impl<T: Into<Self>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl FromValue for $type {
            fn from_value(value: &Value) -> Option<Self> {
                let Value::Integer(integer) = *value else { return None };
                integer.try_into().ok()
            }
        }
    )*};
}

integers!(i32, i64, i128, u32, u64, usize);

impl FromValue for bool {
    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Flag(flag) = *value { Some(flag) } else { None }
    }
}

impl FromValue for f64 {
    fn from_value(value: &Value) -> Option<Self> {
        let number = Scalar::from_value(value).filter(|number| !matches!(number, Scalar::Bool(_)));
        number.map(Scalar::to_f64)
    }
}

impl FromValue for Scalar {
    fn from_value(value: &Value) -> Option<Self> {
        match *value {
            Value::Flag(flag) => Some(Self::Bool(flag)),
            Value::Integer(integer) => Some(Self::Integer(integer)),
            Value::Float(float) => Some(Self::Float(float)),
            _ => None,
        }
    }
}

impl FromValue for String {
    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Word(word) = value { Some(word.clone()) } else { None }
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::List(items) => items.iter().map(T::from_value).collect(),
            single => Some(vec![T::from_value(single)?]),
        }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Option<Self> {
        T::from_value(value).map(Some)
    }
}

/// Floats are hashed by their bits.
impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Flag(flag) => flag.hash(state),
            Self::Integer(integer) => (*integer as u64, (integer >> 64) as u64).hash(state),
            Self::Float(float) => float.to_bits().hash(state),
            Self::Word(word) => word.hash(state),
            Self::List(items) => items.hash(state),
        }
    }
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Option<Self> {
        Some(value.clone())
    }
}

/// Text that is no flag, number or list is a word.
impl FromStr for Value {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let single = |text: &str| {
            let text = text.trim();
            (text.parse().map(Self::Flag).ok())
                .or_else(|| text.parse().map(Self::Integer).ok())
                .or_else(|| text.parse().map(Self::Float).ok())
                .unwrap_or_else(|| text.into())
        };
        if !text.contains(',') {
            return Ok(single(text));
        }
        let items = text.trim().split_terminator(',').filter(|_| text.trim() != ",");
        Ok(Self::List(items.map(single).collect()))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => write!(f, "{float:?}"),
            Self::Word(word) => f.write_str(word),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "{}{}", items.join(","), if items.len() < 2 { "," } else { "" })
            }
        }
    }
}
