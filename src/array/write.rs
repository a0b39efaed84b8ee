//! Writing to an existing array. Wherever the output overlaps an input, the result is as if the
//! inputs had been copied first.

use super::create::check_length;
use super::{Array, Context, Expr};
use crate::dtype::Element;
use crate::error::{ASSIGNED_TO, Error, Result, UPDATED_IN_PLACE};
use crate::launch::{Input, Operand};
use crate::layout::Layout;
use crate::registry::Autodiff;

macro_rules! in_place {
    ($($name:ident $symbol:tt;)*) => {$(
        #[doc = concat!("Replaces the elements by `self ", stringify!($symbol), " other`.")]
        ///
        /// # Errors
        /// As for [`Self::assign`].
        pub fn $name(&self, other: impl Into<Expr>) -> Result<()> {
            self.update(Expr::current(self) $symbol other)
        }
    )*};
}

impl Array {
    /// Replaces the elements by `value`, broadcast to this shape. Clones and views see the change.
    ///
    /// ```
    /// # fn main() -> vkarray::Result<()> {
    /// let x = vkarray::Context::new()?.array(&[1, 2, 4, 8], [4])?;
    /// x.slice(0, 1..)?.assign(x.slice(0, ..3)? * 10)?;
    /// assert_eq!(x.to_vec::<i32>()?, [1, 10, 20, 40]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// The array cannot be written; `value` does not broadcast to it, or has another dtype (a number
    /// only has to fit); or as for [`Expr::eval`].
    pub fn assign(&self, value: impl Into<Expr>) -> Result<()> {
        let (input, output) = self.assignment(&value.into())?;
        self.context.evaluate(input, Autodiff::None, Some(output)).map(drop)
    }

    /// The elements that assigning `value` would store, and the operand that it would store them in.
    pub(crate) fn assignment(&self, value: &Expr) -> Result<(Input, &Operand)> {
        value.refuse_watched("assign")?;
        let mut input = match value.as_number() {
            Some(number) => Operand::number(number.fit(self.dtype())?, self.dtype()).into(),
            None => value.meeting(self.dtype()).lower_on(&self.context)?,
        };
        if Layout::dense(input.shape())?.broadcast_to(self.shape()).is_err() {
            let (left, right) = (input.shape().to_vec(), self.shape().to_vec());
            return Err(Error::Broadcast { operation: "assign".to_owned(), left, right });
        }
        input.shape = self.shape().into();
        let output = self.as_output(&self.context)?;
        Error::check_dtype(ASSIGNED_TO, input.dtype(), self.dtype())?;
        Ok((input, output))
    }

    in_place! {
        add_in_place +;
        sub_in_place -;
        mul_in_place *;
        div_in_place /;
    }

    fn update(&self, result: Expr) -> Result<()> {
        self.assign(result).map_err(|error| match error {
            Error::DTypeMismatch { expected, actual, .. } => {
                Error::DTypeMismatch { what: UPDATED_IN_PLACE, expected, actual }
            }
            other => other,
        })
    }

    /// Replaces the elements by host data in row-major order. Calls made earlier see the old ones.
    ///
    /// # Errors
    /// The array cannot be written, or the data has another dtype or length. More than 8 MiB goes
    /// in pieces, so running out of memory may leave it partly written.
    pub fn write<T: Element>(&self, data: &[T]) -> Result<()> {
        let output = self.as_output(&self.context)?;
        Error::check_dtype("the data to write", self.dtype(), T::DTYPE)?;
        self.context.raw_device().check_alive()?;
        check_length(self.shape(), "elements", self.len(), data.len())?;
        match output.buffer().filter(|buffer| self.layout().is_contiguous() && !buffer.is_wrapped())
        {
            Some(buffer) => {
                let start = (self.layout().offset() * size_of::<T>()) as u64;
                self.context.raw_device().write(buffer, start, T::as_bytes(data))
            }
            None => {
                let source = self.context.array(data, self.shape())?.operand;
                self.context.encode("write", |encoder| encoder.map_into(source.into(), output))
            }
        }
    }

    /// The array's operand, if a call on `context` may write it.
    pub(crate) fn as_output(&self, context: &Context) -> Result<&Operand> {
        if self.context != *context {
            return Err(Error::MixedContexts);
        }
        if self.live_trace().is_some() {
            let cause = "the array is being differentiated";
            return Err(Error::not_differentiable("a write in place", cause));
        }
        // The buffer is asked too, as differentiation makes new arrays over it.
        let is_frozen = self.operand.frozen_buffer().is_some();
        if self.writable && !is_frozen { Ok(&self.operand) } else { Err(Error::NotWritable) }
    }
}
