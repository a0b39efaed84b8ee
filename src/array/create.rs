//! New arrays.

use super::{Array, Context, Expr};
use crate::dtype::{DType, Element, Scalar};
use crate::error::{Error, Result};
use crate::launch::{Input, Operand, Storage};
use crate::layout::Layout;
use crate::tape;

impl Context {
    /// Uploads `data`, which fills `shape` in row-major order.
    ///
    /// # Errors
    /// The data does not fill the shape exactly, or the array is too large.
    pub fn array<T: Element>(&self, data: &[T], shape: impl AsRef<[usize]>) -> Result<Array> {
        let layout = Layout::dense(shape.as_ref())?;
        check_length(layout.shape(), "elements", layout.len(), data.len())?;
        self.upload(T::as_bytes(data), layout, T::DTYPE)
    }

    /// As [`Self::array`], for a dtype that is known only at run time. Any byte but 0 is `true`.
    ///
    /// # Errors
    /// The data does not fill the shape exactly, or the array is too large.
    pub fn array_from_bytes(
        &self,
        bytes: &[u8],
        shape: impl AsRef<[usize]>,
        dtype: DType,
    ) -> Result<Array> {
        let layout = Layout::dense(shape.as_ref())?;
        let expected = layout.len().saturating_mul(dtype.size());
        check_length(layout.shape(), "bytes", expected, bytes.len())?;
        if dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
            return self.upload(bytes, layout, DType::U8)?.cast(dtype).eval();
        }
        self.upload(bytes, layout, dtype)
    }

    /// A virtual array: any shape, one stored value, and not writable.
    ///
    /// # Errors
    /// The value does not fit the dtype, or the shape is invalid.
    pub fn splat(
        &self,
        value: impl Into<Scalar>,
        shape: impl AsRef<[usize]>,
        dtype: DType,
    ) -> Result<Array> {
        let bytes: Vec<_> = value.into().fit(dtype)?.to_bytes(dtype).collect();
        self.upload(&bytes, Layout::single(), dtype)?.broadcast_to(shape)
    }

    /// A dense array with `value` in every element.
    ///
    /// # Errors
    /// The value does not fit the dtype, or the array is too large.
    pub fn full(
        &self,
        value: impl Into<Scalar>,
        shape: impl AsRef<[usize]>,
        dtype: DType,
    ) -> Result<Array> {
        self.dense_copy(Operand::number(value.into().fit(dtype)?, dtype), shape.as_ref())
    }

    /// A dense array of zeros.
    ///
    /// # Errors
    /// The array is too large.
    pub fn zeros(&self, shape: impl AsRef<[usize]>, dtype: DType) -> Result<Array> {
        self.full(0, shape, dtype)
    }

    /// A dense array of ones.
    ///
    /// # Errors
    /// The array is too large.
    pub fn ones(&self, shape: impl AsRef<[usize]>, dtype: DType) -> Result<Array> {
        self.full(1, shape, dtype)
    }

    /// `start`, `start + step`, and so on, up to but not including `end`.
    ///
    /// # Errors
    /// The step is zero, a bound is not finite, a value does not fit the dtype, or the array is too
    /// large.
    pub fn arange<T: Into<Scalar>>(
        &self,
        start: T,
        end: T,
        step: T,
        dtype: DType,
    ) -> Result<Array> {
        let (start, end, step) = (start.into(), end.into(), step.into());
        let endless = || Error::invalid("arange", "the step is zero, or a value is not finite");
        let count = steps_between(start, end, step).ok_or_else(endless)?;
        let compute = if dtype.is_float() { dtype.arithmetic() } else { DType::I64 };
        if !dtype.is_float() && count > 0 {
            let stride = step.fit(DType::I64)?.to_integer();
            let last = start.fit(dtype)?.to_integer() + stride * (count as i128 - 1);
            Scalar::Integer(last).fit(dtype)?;
        }
        let number = |value| Expr::operand(self, Operand::number(value, compute));
        let indices = self.indices([count]).cast(compute);
        let step = if count > 1 { step } else { 0.into() };
        let span = Scalar::Float(step.to_f64() * count as f64).cast(compute);
        // The values may fit where their distance does not. Halving such large ones is exact.
        let values = if span.to_f64().is_finite() {
            indices * number(step) + number(start)
        } else {
            let half = |value: Scalar| number((value.to_f64() / 2.0).into());
            (indices * half(step) + half(start)) * 2
        };
        values.cast(dtype).eval()
    }

    /// `count` evenly spaced values, of which the first is `start` and the last `end`. For an integer dtype they are
    /// computed in f64, and rounded down.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.linspace(0.0, 1.0, 5, vkarray::DType::F32)?;
    /// assert_eq!(x.to_vec::<f32>()?, [0.0, 0.25, 0.5, 0.75, 1.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// An end is not finite or does not fit the dtype, the array is too large, or as for [`Expr::eval`].
    pub fn linspace(&self, start: f64, end: f64, count: usize, dtype: DType) -> Result<Array> {
        for value in [start, end] {
            if !Scalar::Float(value.floor()).fit(dtype)?.to_f64().is_finite() {
                return Err(Error::ScalarRange { value: value.to_string(), dtype });
            }
        }
        let compute = if dtype.is_float() { dtype.arithmetic() } else { DType::F64 };
        let last = count.saturating_sub(1);
        // Each half is measured from its own end. Then both ends are exact, and no distance overflows.
        let step = if count > 2 { (end / 2.0 - start / 2.0) / last as f64 * 2.0 } else { 0.0 };
        let indices = self.indices([count]);
        let rising = indices.cast(compute) * step + start;
        let falling = end - (Expr::from(last) - &indices).cast(compute) * step;
        let values = indices.less_equal(last / 2).select(rising, falling);
        if dtype.is_float() { values } else { values.floor() }.cast(dtype).eval()
    }

    /// The identity matrix with `size` rows.
    ///
    /// # Errors
    /// The array is too large.
    pub fn eye(&self, size: usize, dtype: DType) -> Result<Array> {
        let matrix = self.zeros([size, size], dtype)?;
        matrix.diagonal()?.assign(1)?;
        Ok(matrix)
    }

    fn upload(&self, bytes: &[u8], layout: Layout, dtype: DType) -> Result<Array> {
        let buffer = self.raw_device().upload(bytes)?;
        self.raw_device().tally().count_array(&buffer, bytes.len() as u64);
        Ok(Array::new(self, Operand { storage: Storage::Buffer(buffer), layout, dtype }))
    }

    /// A new row-major array with the elements of `source`, broadcast to `shape`.
    pub(super) fn dense_copy(&self, source: Operand, shape: &[usize]) -> Result<Array> {
        let (registry, input) = (self.registry(), Input::from(source.clone()).broadcast_to(shape)?);
        if let Some(mut noted) = tape::note_map(&registry, self.launcher(), (&input, &[0]), &[])? {
            return Ok(Array::new(self, noted.swap_remove(0)));
        }
        let output = Operand::allocate(self.raw_device(), Layout::dense(shape)?, source.dtype)?;
        let outputs = std::slice::from_ref(&output);
        self.encode_with(&registry, "fill", |encoder| {
            encoder.filling(outputs, |e| e.map_into(input, &output))
        })?;
        Ok(Array::new(self, output))
    }
}

/// Refuses host data for an array of `shape`, unless it has the `expected` number of `unit`s.
pub(super) fn check_length(
    shape: &[usize],
    unit: &'static str,
    expected: usize,
    actual: usize,
) -> Result<()> {
    let mismatch = || Error::DataLength { shape: shape.to_vec(), unit, expected, actual };
    if expected == actual { Ok(()) } else { Err(mismatch()) }
}

fn steps_between(start: Scalar, end: Scalar, step: Scalar) -> Option<usize> {
    if [start, end, step].iter().any(|value| matches!(value, Scalar::Float(_))) {
        let [start, end, step] = [start, end, step].map(Scalar::to_f64);
        let scale = if (end - start).is_finite() { 1.0 } else { 0.5 };
        let count = ((end * scale - start * scale) / (step * scale)).ceil();
        return (count.is_finite() && step.is_finite()).then_some(count as usize);
    }
    let step = step.to_integer();
    let distance = end.to_integer().checked_sub(start.to_integer())?.checked_mul(step.signum())?;
    let count = || distance.max(0).unsigned_abs().div_ceil(step.unsigned_abs());
    (step != 0).then(|| count().try_into().unwrap_or(usize::MAX))
}
