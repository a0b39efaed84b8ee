//! The named values that an operation declares.

use super::{FromValue, Value};
use crate::dtype::Scalar;
use std::{cmp::Ordering, fmt, ops::RangeInclusive};

/// A named value that a call may set. It must be given, unless it has a default or is optional.
///
/// ```
/// use vkarray::extend::Parameter;
///
/// let p = Parameter::float("p").within(1.0..=64.0).default(2.0).trying([1.0, 3.5]);
/// assert_eq!(p.to_string(), "p: a float from 1 to 64 (default 2.0)");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Parameter {
    pub(super) name: &'static str,
    pub(super) item: Item,
    pub(crate) range: Option<[Scalar; 2]>,
    pub(super) takes_list: bool,
    pub(super) optional: bool,
    pub(super) default: Option<Value>,
    pub(crate) trials: Vec<Value>,
    /// Whether the Rust type of a [`Param`](super::Param) can hold a value.
    pub(super) is_readable: fn(&Value) -> bool,
    /// Whether algorithms get the parameter without declaring it, because it only describes an input or concerns the dispatcher.
    pub(super) is_implied: bool,
}

/// The type of a value, or of each one in a list.
#[derive(Clone, Copy, Debug)]
pub(super) enum Item {
    Flag,
    Integer,
    Float,
    Number,
    Word(&'static [&'static str]),
}

impl Parameter {
    fn new(name: &'static str, item: Item) -> Self {
        let (range, default, trials, takes_list, optional, is_implied) = Default::default();
        let is_readable = |_: &Value| true;
        Self { name, item, range, takes_list, optional, default, trials, is_readable, is_implied }
    }

    /// A flag, which is off by default.
    pub fn flag(name: &'static str) -> Self {
        Self::new(name, Item::Flag).default(false).trying([true])
    }

    /// An integer.
    pub fn integer(name: &'static str) -> Self {
        Self::new(name, Item::Integer)
    }

    /// A float.
    pub fn float(name: &'static str) -> Self {
        Self::new(name, Item::Float)
    }

    /// A bool, an integer or a float, kept as it is given: an element of any dtype.
    pub fn number(name: &'static str) -> Self {
        Self::new(name, Item::Number)
    }

    /// One of `words`.
    pub fn word(name: &'static str, words: &'static [&'static str]) -> Self {
        Self::new(name, Item::Word(words)).trying(words.iter().copied())
    }

    /// Takes a list of such values, as well as a single one.
    pub fn list(self) -> Self {
        Self { takes_list: true, ..self }
    }

    /// Refuses numbers outside `range`, and NaN. Give it as integers if a float would round an end, as in `0..=u64::MAX`.
    pub fn within<T: Into<Scalar>>(self, range: RangeInclusive<T>) -> Self {
        let (low, high) = range.into_inner();
        Self { range: Some([low.into(), high.into()]), ..self }
    }

    /// Sets the value that the parameter has in a call that does not set it.
    pub fn default(self, value: impl Into<Value>) -> Self {
        let value = value.into();
        Self { default: Some(self.admit(&value).unwrap_or(value)), ..self }
    }

    /// Lets a call leave it with no value.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// The values that the conformance kit tries, beside leaving it unset.
    pub fn trying(self, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self { trials: values.into_iter().map(Into::into).collect(), ..self }
    }

    /// The name that callers set the parameter by.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The default, if the parameter has one.
    pub fn default_value(&self) -> Option<&Value> {
        self.default.as_ref()
    }

    /// Whether every call must set it.
    pub fn is_required(&self) -> bool {
        self.default.is_none() && !self.optional
    }

    /// Lets every algorithm have the parameter, whether it declares it or not.
    pub(crate) fn implied(self) -> Self {
        Self { is_implied: true, ..self }
    }

    /// `value` in this parameter's own type, unless it is not allowed.
    pub(crate) fn admit(&self, value: &Value) -> Option<Value> {
        let own = match value {
            Value::List(items) if self.takes_list => {
                let items = items.iter().map(|item| self.admit_item(item));
                items.collect::<Option<_>>().map(Value::List)
            }
            single => self.admit_item(single),
        };
        own.filter(self.is_readable)
    }

    fn admit_item(&self, value: &Value) -> Option<Value> {
        let number = f64::from_value(value);
        if number.is_some() && !self.is_in_range(Scalar::from_value(value)?) {
            return None;
        }
        match (self.item, value) {
            (Item::Flag | Item::Number, Value::Flag(_))
            | (Item::Integer | Item::Number, Value::Integer(_))
            | (Item::Number, Value::Float(_)) => Some(value.clone()),
            (Item::Float, _) => number.map(Value::Float),
            // A word may look like a number, and have been parsed as one.
            (Item::Word(words), _) => {
                let word = value.to_string();
                words.contains(&word.as_str()).then_some(Value::Word(word))
            }
            _ => None,
        }
    }

    fn is_in_range(&self, number: Scalar) -> bool {
        let is_ordered = |a, b| Scalar::exact_order(a, b).is_some_and(Ordering::is_le);
        self.range.is_none_or(|[low, high]| is_ordered(low, number) && is_ordered(number, high))
    }

    /// An end of the range, in a form that the parameter accepts.
    fn shown(&self, end: Scalar) -> Scalar {
        let whole = Scalar::Integer(end.to_integer());
        let is_whole = Scalar::exact_order(end, whole) == Some(Ordering::Equal);
        if matches!(self.item, Item::Integer) && is_whole { whole } else { end }
    }

    /// The values that the parameter takes, in words, such as "an integer from 0 to 9, or a list of them".
    pub(crate) fn allowed(&self) -> String {
        let item = match self.item {
            Item::Flag => "true or false".to_owned(),
            Item::Integer => "an integer".to_owned(),
            Item::Float => "a float".to_owned(),
            Item::Number => "a number".to_owned(),
            Item::Word(words) => format!("one of {}", words.join(", ")),
        };
        let range = match self.range.map(|ends| ends.map(|end| self.shown(end))) {
            Some([low, Scalar::Float(f64::INFINITY)]) => format!(" from {low} on"),
            Some([low, Scalar::Float(f64::MAX)]) => format!(" from {low} on, and finite"),
            Some([low, high]) => format!(" from {low} to {high}"),
            None => String::new(),
        };
        format!("{item}{range}{}", if self.takes_list { ", or a list of them" } else { "" })
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.allowed())?;
        match &self.default {
            Some(default) => write!(f, " (default {default})"),
            None => f.write_str(if self.optional { " (optional)" } else { " (required)" }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_a_range_of_integers_are_shown_and_kept_exactly() {
        let integer = || Parameter::integer("n");
        for (parameter, low, high) in [
            (integer().within(0..=u64::MAX), 0, u64::MAX.into()),
            (integer().within(i64::MIN + 1..=i64::MAX), (i64::MIN + 1).into(), i64::MAX.into()),
            (integer().within(-3.0..=2f64.powi(60)), -3, 1i128 << 60),
        ] {
            assert_eq!(parameter.allowed(), format!("an integer from {low} to {high}"));
            let admits = |number| parameter.admit(&Value::Integer(number)).is_some();
            assert_eq!([low - 1, low, high, high + 1].map(admits), [false, true, true, false]);
        }
    }
}
