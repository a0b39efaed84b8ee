//! Element functions: their dtype rules, their GLSL, and their references on the CPU.

use super::Estimate;
use super::mixed::is_rounded_integer;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::link::Shader;
use std::hash::{Hash, Hasher};

/// The most arguments that a function takes. Three arrays and an output fill the four bindings that every device has, so
/// one of four should be a number or an index.
pub(crate) const MAX_ARITY: usize = 4;

/// How a function's dtypes follow from the promoted dtype of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Typing {
    /// Computes in the promoted dtype, with bool counting as u8.
    Arithmetic,
    /// Computes in the promoted dtype if that is a float, and else in f32.
    Float,
    /// Computes in the promoted dtype, even if that is bool.
    Order,
    /// Takes the promoted dtype, and gives bool.
    Predicate,
    /// Takes and gives bool.
    Logic,
    /// The first argument is a bool; the others follow [`Typing::Order`].
    Select,
    /// Each argument is converted to its own dtype. The GLSL name has no suffix.
    Fixed {
        /// The dtype of each argument but a table.
        arguments: &'static [DType],
        /// The dtype of the result.
        result: DType,
    },
    /// As [`Typing::Arithmetic`], but floats are refused. A small dtype may have a form of its own, such as `NAME_i8`.
    Integer,
    /// As [`Typing::Integer`], but bool stays bool.
    Bitwise,
}

/// An argument, as far as dtypes go. A number adapts to the arrays that it meets.
#[derive(Clone, Copy)]
pub(crate) enum Term {
    Array(DType),
    Number(Scalar),
}

/// A function of one element of each argument, which can be fused into any kernel. Keep it in a
/// `static`.
pub struct Function {
    name: &'static str,
    arity: usize,
    typing: Typing,
    shaders: &'static [&'static Shader],
    reference: fn(&[Scalar], DType) -> Scalar,
    ulps: f64,
    allowance: Option<fn(&[Scalar], DType) -> f64>,
    cost: u32,
    float64_cost: Option<u32>,
    loop_passes: u32,
    loop_passes_in: fn(DType) -> u32,
    has_signed_zeros: bool,
    table: Option<DType>,
    pub(super) is_on_bits: bool,
    integer_argument: Option<usize>,
    pub(super) mixes_exactly: bool,
    is_choice: bool,
}

impl Function {
    /// A function of `arity` arguments. `shaders` export `NAME_f32`, and likewise `_f64`, `_i32`,
    /// `_u32`, `_i64` and `_u64` for each such type that the function is used on. `reference`
    /// computes it on the CPU, from arguments that are already of the given dtype; its result is
    /// rounded or wrapped afterwards.
    pub const fn new(
        name: &'static str,
        arity: usize,
        typing: Typing,
        shaders: &'static [&'static Shader],
        reference: fn(&[Scalar], DType) -> Scalar,
    ) -> Self {
        Self {
            name,
            arity,
            typing,
            shaders,
            // Only checks call the reference, so a program without them need not link it.
            reference: if cfg!(feature = "conformance") {
                reference
            } else {
                |_, _| Scalar::Bool(false)
            },
            ulps: 0.0,
            allowance: None,
            cost: 1,
            float64_cost: None,
            loop_passes: 0,
            loop_passes_in: |_| 0,
            has_signed_zeros: false,
            table: None,
            is_on_bits: false,
            integer_argument: None,
            mixes_exactly: false,
            is_choice: false,
        }
    }

    /// A function whose `arguments` and `result` have these dtypes.
    pub(crate) const fn fixed(
        name: &'static str,
        (arguments, result): (&'static [DType], DType),
        shaders: &'static [&'static Shader],
        reference: Reference,
    ) -> Self {
        Self::new(name, arguments.len(), Typing::Fixed { arguments, result }, shaders, reference)
    }

    /// States the largest error of a float result. The default, 0, means correctly rounded.
    #[must_use]
    pub const fn within_ulps(self, ulps: f64) -> Self {
        Self { ulps, ..self }
    }

    /// States a further, absolute error that depends on the arguments, as its reference gets them. It is infinite
    /// where the result is not defined.
    #[must_use]
    pub const fn allowing(self, allowance: fn(&[Scalar], DType) -> f64) -> Self {
        Self { allowance: Some(allowance), ..self }
    }

    /// States its size and time, where an addition is 1 and `exp` is 12. Large expressions are
    /// unrolled less, and very large ones are cut.
    #[must_use]
    pub const fn costing(self, cost: u32) -> Self {
        Self { cost: if cost == 0 { 1 } else { cost }, ..self }
    }

    /// States the cost in f64, of a function that takes a shortcut only in f32.
    pub(crate) const fn costing_in_float64(self, cost: u32) -> Self {
        Self { float64_cost: Some(cost), ..self }
    }

    /// States the most loop passes of one call, since some drivers end all loops after a fixed total.
    #[must_use]
    pub const fn looping(self, loop_passes: u32) -> Self {
        Self { loop_passes, ..self }
    }

    /// States the most loop passes of one call, where that depends on the dtype that the function
    /// computes in.
    #[must_use]
    pub const fn looping_in(self, loop_passes_in: fn(DType) -> u32) -> Self {
        Self { loop_passes_in, ..self }
    }

    /// States whether a zero result has the sign that its reference gives. The conformance kit then checks that.
    #[must_use]
    pub const fn signed_zeros(self, has_signed_zeros: bool) -> Self {
        Self { has_signed_zeros, ..self }
    }

    /// States that its f64 form takes `Bits` and has no `double` in it, and so runs on any device.
    #[must_use]
    pub(crate) const fn on_bits(self, is_on_bits: bool) -> Self {
        Self { is_on_bits, ..self }
    }

    /// Keeps the digits of an integer argument at `position`. Where the function computes in a
    /// float that would round that integer, it is passed as an i64 or a u64 instead. The shaders
    /// also export `NAME_i64_f32` and `NAME_u64_f32` for that, and likewise for f64.
    #[must_use]
    pub(crate) const fn keeping_integer(self, position: usize) -> Self {
        Self { integer_argument: Some(position), ..self }
    }

    /// States that `glsl/elementwise/mixed.comp` has a form of it which rounds no integer argument.
    pub(crate) const fn mixing_exactly(self, mixes_exactly: bool) -> Self {
        Self { mixes_exactly, ..self }
    }

    /// States that it gives its second argument where its first is true, and else its third.
    pub(crate) const fn choosing(self, is_choice: bool) -> Self {
        Self { is_choice, ..self }
    }

    /// Adds a last argument: a one-dimensional array of `dtype`, which is not broadcast and which the
    /// GLSL reads through `vka_table`. The reference gets its elements after the other arguments.
    #[must_use]
    pub const fn with_table(self, dtype: DType) -> Self {
        Self { table: Some(dtype), ..self }
    }

    /// Checks that its shaders are well-formed, and export it for some dtype.
    ///
    /// # Errors
    /// [`Error::InvalidShader`] or [`Error::InvalidArgument`].
    pub fn check(&self) -> Result<()> {
        self.shaders.iter().try_for_each(|shader| shader.index().map(drop))?;
        let exported = DType::all().find(|&dtype| self.symbol(dtype, None).is_ok());
        self.symbol(exported.unwrap_or(DType::F32), None).map(drop)
    }

    /// The name, which is also that of its operation.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The number of arguments, a table included.
    pub fn arity(&self) -> usize {
        self.arity + usize::from(self.table.is_some())
    }

    /// The number of arguments that are passed an element at a time.
    pub(crate) fn element_arity(&self) -> usize {
        self.arity
    }

    /// The dtype of the function's table, if it has one.
    pub(crate) fn table_dtype(&self) -> Option<DType> {
        self.table
    }

    /// The error for a table that is not a stored vector of `dtype`.
    pub(crate) fn refusal_of_table(&self, dtype: DType) -> Error {
        let cause = format!("its table must be a one-dimensional {dtype} array with elements");
        Error::invalid(self.name, cause)
    }

    /// The largest error of a float result, in units in the last place; 0 if correctly rounded.
    pub fn ulps(&self) -> f64 {
        self.ulps
    }

    #[cfg(feature = "conformance")]
    pub(crate) fn is_exact(&self) -> bool {
        self.ulps == 0.0 && self.allowance.is_none()
    }

    pub(crate) fn is_choice(&self) -> bool {
        self.is_choice
    }

    pub(crate) fn has_signed_zeros(&self) -> bool {
        self.has_signed_zeros
    }

    /// The cost and the loop passes of one call that computes in `compute`.
    pub(crate) fn cost(&self, compute: DType) -> (u32, u32) {
        let cost = self.float64_cost.filter(|_| compute == DType::F64).unwrap_or(self.cost);
        (cost, self.loop_passes.max((self.loop_passes_in)(compute)))
    }

    /// What the reference gives for `arguments`, rounded as a kernel holds it, with the error that is allowed.
    pub(super) fn estimate(&self, arguments: &[Scalar], compute: DType) -> Estimate {
        let (held_as, compute) = (self.result_dtype(compute).arithmetic(), compute.arithmetic());
        let value = Estimate::rounded((self.reference)(arguments, compute), held_as, self.ulps);
        value.widened(self.allowance.map_or(0.0, |allowance| allowance(arguments, compute)))
    }

    /// The dtype that the function computes in, for these arguments. It is an error if their number
    /// or their dtypes do not suit it.
    pub(crate) fn compute_dtype(&self, terms: &[Term]) -> Result<DType> {
        if terms.len() != self.arity() {
            let cause =
                format!("it takes {} operands, and was given {}", self.arity(), terms.len());
            return Err(Error::invalid(self.name, cause));
        }
        if self.arity == 0 || self.arity() > MAX_ARITY {
            let cause = format!("a function takes 1 to {MAX_ARITY} arguments");
            return Err(Error::invalid(self.name, cause));
        }
        let terms = &terms[..self.arity];
        let values = match self.typing {
            Typing::Fixed { result, .. } => return Ok(result),
            Typing::Logic => return Ok(DType::Bool),
            Typing::Select => &terms[1..],
            _ => terms,
        };
        let mut arrays = None;
        for term in values {
            if let Term::Array(right) = *term {
                let left: DType = arrays.unwrap_or(right);
                let clash = || Error::Promotion { operation: self.name.to_owned(), left, right };
                arrays = Some(left.promote(right).ok_or_else(clash)?);
            }
        }
        let has_float = values.iter().any(|term| matches!(term, Term::Number(Scalar::Float(_))));
        let has_integer =
            values.iter().any(|term| matches!(term, Term::Number(Scalar::Integer(_))));
        let promoted = match arrays {
            Some(dtype) if dtype.is_float() => dtype,
            _ if has_float => DType::F32,
            None if has_integer => DType::I64,
            Some(DType::Bool) if has_integer => DType::U8,
            other => other.unwrap_or(DType::Bool),
        };
        Ok(match self.typing {
            Typing::Integer | Typing::Bitwise if promoted.is_float() => {
                return Err(
                    self.refusal(promoted, "it takes integers; `bitcast` gives a float's bits")
                );
            }
            Typing::Arithmetic | Typing::Integer if promoted == DType::Bool => DType::U8,
            Typing::Float if !promoted.is_float() => DType::F32,
            _ => promoted,
        })
    }

    /// The dtype that the argument at `position` is converted to.
    pub(crate) fn argument_dtype(&self, position: usize, compute: DType) -> DType {
        match self.typing {
            Typing::Select if position == 0 => DType::Bool,
            Typing::Fixed { arguments, .. } => {
                arguments.get(position).unwrap_or(&compute).arithmetic()
            }
            _ => compute.arithmetic(),
        }
    }

    /// The integer dtype in which an argument of dtype `own` is passed, if the function [keeps its
    /// digits](Self::keeping_integer).
    pub(crate) fn kept_integer(
        &self,
        position: usize,
        own: DType,
        compute: DType,
    ) -> Option<DType> {
        (self.integer_argument == Some(position) && is_rounded_integer(own, compute))
            .then(|| own.holder())
    }

    /// Converts a host number for the argument at `position` among `terms`, and gives the dtype
    /// that it is passed in. That is wider than usual if the function keeps digits which the usual
    /// dtype would lose.
    pub(crate) fn adapt(
        &self,
        number: Scalar,
        position: usize,
        terms: &[Term],
        compute: DType,
    ) -> Result<(Scalar, DType)> {
        let dtype = self.argument_dtype(position, compute);
        if dtype == DType::Bool {
            return Ok((number.cast(dtype), dtype));
        }
        let fitted = number.fit(dtype)?;
        let is_wide_integer =
            |term: &Term| matches!(*term, Term::Array(own) if is_rounded_integer(own, compute));
        // Keeping the digits of an integer array would gain nothing if the number that it meets
        // lost its own.
        let keeps_integer = self.mixes_exactly || self.integer_argument == Some(position);
        let keeps_float = || self.mixes_exactly && terms.iter().any(is_wide_integer);
        let wider: &[DType] = match number {
            Scalar::Integer(own) if fitted.to_integer() != own && keeps_integer => {
                &[DType::I64, DType::U64]
            }
            Scalar::Float(own) if fitted.to_f64() != own && keeps_float() => &[DType::F64],
            _ => &[],
        };
        let wide = wider.iter().find(|&&wide| number.fit(wide).is_ok());
        Ok(wide.map_or((fitted, dtype), |&wide| (number, wide)))
    }

    /// Whether an f32 result may be only the default for arguments with no float among them, so
    /// that a use of it may ask for f64 instead.
    pub(crate) fn can_widen(&self) -> bool {
        !matches!(self.typing, Typing::Fixed { .. } | Typing::Predicate | Typing::Logic)
    }

    pub(crate) fn result_dtype(&self, compute: DType) -> DType {
        if self.typing == Typing::Predicate { DType::Bool } else { compute }
    }

    /// The shader that implements the function for `compute` and for any integer that is `kept`,
    /// and the function's name there.
    pub(crate) fn symbol(
        &self,
        compute: DType,
        kept: Option<DType>,
    ) -> Result<(&'static Shader, String)> {
        let symbol = match (self.typing, kept) {
            (Typing::Fixed { .. }, _) => self.name.to_owned(),
            (_, Some(integer)) => format!("{}_{integer}_{}", self.name, compute.register()),
            _ => format!("{}_{}", self.name, compute.register()),
        };
        let is_of_bits = matches!(self.typing, Typing::Integer | Typing::Bitwise);
        let own = is_of_bits.then(|| format!("{}_{compute}", self.name));
        for symbol in own.iter().chain([&symbol]) {
            for &shader in self.shaders {
                if shader.exports(symbol)? {
                    return Ok((shader, symbol.clone()));
                }
            }
        }
        let cause = format!(
            "no shader exports `{symbol}`; check that name, or `cast` to a dtype that has one"
        );
        Err(self.refusal(compute, &cause))
    }

    /// The error for a call of the function on `dtype`.
    fn refusal(&self, dtype: DType, cause: &str) -> Error {
        Error::UnsupportedDType { operation: self.name.to_owned(), dtype, cause: cause.to_owned() }
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

// Functions are statics, so the address is the identity.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// Computes an element function on the CPU, from its arguments and the dtype of its arithmetic.
pub(crate) type Reference = fn(&[Scalar], DType) -> Scalar;
