//! A generator of random arrays.

use super::draw::Distribution;
use super::operation::SHAPE;
use crate::array::{Array, Context, Expr, Request};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::graph::Drawn;
use crate::launch::Operand;
use crate::layout::Layout;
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
    kind: Kind,
    stream: u64,
}

#[derive(Clone, Debug)]
enum Kind {
    /// A seed on the host, and the capture that the generator was made in.
    Ordinary { seed: u64, made: Drawn },
    /// A seed that the device reads.
    SeededBy(Array),
    /// A seed on the host, and a u64 of rank 0 that counts the draws and is added to the stream.
    OnDevice { seed: u64, draws: Array },
}
impl Context {
    /// A generator with this seed, at stream 0.
    ///
    /// A [capture](Self::capture) can draw from it, or from a clone, only if it was made in that capture. Each replay
    /// then gives the same numbers. For fresh ones, use [`Self::random_on_device`].
    pub fn random(&self, seed: u64) -> Random {
        let kind = Kind::Ordinary { seed, made: Drawn::here(self.raw_device()) };
        Random { context: self.clone(), kind, stream: 0 }
    }

    /// A generator that counts its draws on the device, so that each replay of a [capture](Self::capture) draws afresh.
    /// It gives the numbers of [`Self::random`], in the order in which its draws run. Clones share the count.
    ///
    /// ```
    /// # use vkarray::{Context, DType::F32};
    /// let gpu = Context::new()?;
    /// let (mut random, mut ordinary) = (gpu.random_on_device(42)?, gpu.random(42));
    /// let (noise, mut frame) = gpu.capture(|| random.uniform([4], F32).eval())?;
    /// for _ in 0..3 {
    ///     frame.replay()?;
    ///     assert_eq!(noise.to_vec::<f32>()?, ordinary.uniform([4], F32).to_vec::<f32>()?);
    /// }
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// There is no room for the count, or as for [`Self::array`].
    pub fn random_on_device(&self, seed: u64) -> Result<Random> {
        let kind = Kind::OnDevice { seed, draws: self.array(&[0u64], [])? };
        Ok(Random { context: self.clone(), kind, stream: 0 })
    }
}

impl Random {
    /// A generator whose seed is the one integer of `seed`, which the device reads. A frame that changes it and then
    /// draws gets new values at each replay. As with any expression, evaluate a draw before the seed is next written.
    pub fn seeded_by(seed: &Array) -> Self {
        Self { context: seed.context().clone(), kind: Kind::SeededBy(seed.clone()), stream: 0 }
    }

    /// Sets the stream of the next draw. A generator [on the device](Context::random_on_device) adds its count to it.
    #[must_use]
    pub fn at_stream(self, stream: u64) -> Self {
        Self { stream, ..self }
    }

    /// The stream of the next draw, but without the count of a generator [on the device](Context::random_on_device).
    pub fn stream(&self) -> u64 {
        self.stream
    }

    /// Random words of u32.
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
        let ends = [range.start, range.end].map(|end| end.into().as_number());
        let [Some(Scalar::Integer(low)), Some(Scalar::Integer(high))] = ends else {
            let cause = "the ends of its range must be integers on the host";
            return Expr::failed(Error::invalid("integers", cause));
        };
        self.draw(Distribution::Integers(low, high), shape.as_ref(), dtype)
    }
    /// The numbers below `length` in a random order, as i64.
    ///
    /// # Errors
    /// [`Error::RepeatedDraw`], or as for [`Array::argsort`].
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
        let [seed, stream] = self.next();
        let request = self.context.request("vkarray::permutation").with(&SHAPE, length);
        request.operand(seed).operand(stream)
    }

    fn draw(&mut self, distribution: Distribution, shape: &[usize], dtype: DType) -> Expr {
        let shape = shape.to_vec();
        Expr::by_recipe(self.next(), move |key, _| distribution.elements(&shape, key, dtype))
    }
    /// The seed and the stream of a draw.
    fn next(&mut self) -> [Expr; 2] {
        let number = |value: u64| Expr::operand(&self.context, Operand::number(value, DType::U64));
        let fixed = |seed, drawn| number(seed).altered(|node| node.drawn = Some(drawn));
        let seed = match &self.kind {
            &Kind::Ordinary { seed, made } => fixed(seed, made),
            Kind::SeededBy(seed) => seed.into(),
            Kind::OnDevice { seed, draws } => {
                let stream = count_draw(draws).map(|earlier| earlier + number(self.stream));
                let seed = fixed(*seed, Drawn::here(self.context.raw_device()));
                return [seed, stream.unwrap_or_else(Expr::failed)];
            }
        };
        let stream = number(self.stream);
        self.stream = self.stream.wrapping_add(1);
        [seed, stream]
    }
}

/// Adds one to `draws`, and gives a copy of what it was, which no later draw disturbs. It is one call, so that another
/// thread cannot take the same count.
fn count_draw(draws: &Array) -> Result<Array> {
    let (gpu, count) = (draws.context(), Expr::current(draws));
    let earlier =
        Array::new(gpu, Operand::allocate(gpu.raw_device(), Layout::single(), DType::U64)?);
    gpu.eval_all_into([count.clone(), count + 1], [&earlier, draws])?;
    Ok(earlier)
}
