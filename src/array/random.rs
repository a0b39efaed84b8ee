//! A generator of random arrays.

use super::{Array, Context, Expr, Request};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::Operand;
use crate::ops::random::{Distribution, Draw};
use std::ops::Range;

/// A seed, and the stream that the next draw takes. A draw is an expression, whose values follow from those two and
/// from each element's row-major index. So they are the same on every device, but for the last bits of a normal one.
///
/// ```
/// # use vkarray::{Context, DType};
/// let mut random = Context::new()?.random(42);
/// let dice = random.integers(1..7, [100_000], DType::U8); // never stored
/// assert!((dice.cast(DType::F32).mean(..)?.item::<f32>()? - 3.5).abs() < 0.02);
/// let noise = random.normal([3, 4], DType::F32).eval()?;
/// # Ok::<(), vkarray::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Random {
    context: Context,
    seed: Seed,
    stream: u64,
}

#[derive(Clone, Debug)]
enum Seed {
    Number(u64),
    OnDevice(Array),
}

impl Context {
    /// A generator with this seed, at stream 0.
    pub fn random(&self, seed: u64) -> Random {
        Random { context: self.clone(), seed: Seed::Number(seed), stream: 0 }
    }
}

impl Random {
    /// One whose seed is the one integer of `seed`, which the device reads. A frame that changes it and then draws gets
    /// new values at each replay. As with any expression, evaluate a draw before the seed is next written.
    pub fn seeded_by(seed: &Array) -> Self {
        Self { context: seed.context().clone(), seed: Seed::OnDevice(seed.clone()), stream: 0 }
    }

    /// With this stream for the next draw.
    #[must_use]
    pub fn at_stream(self, stream: u64) -> Self {
        Self { stream, ..self }
    }

    /// The stream of the next draw.
    pub fn stream(&self) -> u64 {
        self.stream
    }

    /// Words of u32.
    pub fn random_bits(&mut self, shape: impl AsRef<[usize]>) -> Expr {
        self.draw(Distribution::Bits, shape.as_ref(), DType::U32)
    }

    /// Floats from 0 to just below 1.
    pub fn uniform(&mut self, shape: impl AsRef<[usize]>, dtype: DType) -> Expr {
        self.draw(Distribution::Uniform, shape.as_ref(), dtype)
    }

    /// Finite floats with a mean of 0 and a variance of 1.
    pub fn normal(&mut self, shape: impl AsRef<[usize]>, dtype: DType) -> Expr {
        self.draw(Distribution::Normal, shape.as_ref(), dtype)
    }

    /// Integers in `range`, which is not empty and fits the dtype.
    pub fn integers<T: Into<Expr>>(
        &mut self,
        range: Range<T>,
        shape: impl AsRef<[usize]>,
        dtype: DType,
    ) -> Expr {
        match [range.start, range.end].map(|end| end.into().as_number()) {
            [Some(Scalar::Integer(low)), Some(Scalar::Integer(high))] => {
                self.draw(Distribution::Integers(low, high), shape.as_ref(), dtype)
            }
            _ => Expr::failed(Error::invalid(
                "integers",
                "the ends of its range must be integers on the host",
            )),
        }
    }

    /// The numbers below `length` in a random order, as i64.
    ///
    /// # Errors
    /// As for [`Array::argsort`].
    pub fn permutation(&mut self, length: usize) -> Result<Array> {
        self.shuffling(length).run()
    }

    /// [`Self::permutation`] into a vector of i64 or u32, which gives the length.
    ///
    /// # Errors
    /// Also if the output differs or cannot be written.
    pub fn permutation_into(&mut self, output: &Array) -> Result<()> {
        self.shuffling(output.len()).run_into(output)
    }

    fn shuffling(&mut self, length: usize) -> Request<'_> {
        let (seed, stream) = self.next();
        self.context
            .request("vkarray::permutation")
            .operand(seed)
            .parameter("shape", length)
            .parameter("stream", stream)
    }

    fn draw(&mut self, distribution: Distribution, shape: &[usize], dtype: DType) -> Expr {
        let (seed, stream) = self.next();
        Expr::lowered([&seed], |[seed], _| {
            Draw { shape, seed, stream }.elements(distribution, dtype)
        })
        .unwrap_or_else(Expr::failed)
    }

    fn next(&mut self) -> (Expr, u64) {
        let seed = match &self.seed {
            &Seed::Number(seed) => Expr::operand(&self.context, Operand::number(seed, DType::U64)),
            Seed::OnDevice(seed) => seed.into(),
        };
        let later = self.stream.wrapping_add(1);
        (seed, std::mem::replace(&mut self.stream, later))
    }
}
