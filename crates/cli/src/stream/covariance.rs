//! Streams `cov` and `cor`.

use super::blocks::Chunk;
use super::{Stream, name_of};
use crate::call::{Call, Given};
use crate::failure::Failure;
use vkarray::{Accuracy, Array, DType, Expr, PartialCovariance, Reduce};

pub(super) fn run(
    call: &Call<'_>,
    stream: &mut Stream<'_>,
    (shape, dtype): &(Vec<usize>, DType),
) -> Result<Array, Failure> {
    let (gpu, options, axis) = (call.gpu, call.options, stream.reduced_axes()[0]);
    let elements = |x: &Array| call.operand(0, Given::Array(x.clone()));
    let own_dtype = elements(&gpu.zeros([0], stream.dtype())?).dtype()?;
    let fits_floats = dtype.is_float() && (own_dtype.is_float() || own_dtype.size() < 8);
    let in_floats = options.accuracy() == Accuracy::Fast && fits_floats && !stream.has_weights();
    let mut block = stream.one_block()?;
    // Ledgers take far longer than products in tiles.
    if !in_floats {
        let own = block.fold(|partial: Option<PartialCovariance>, chunk| {
            let (x, reduce) = (elements(&chunk.x), call.reduce(&chunk.companions));
            match partial {
                Some(mut partial) => partial.add_with(x, reduce).map(|()| partial),
                None => x.partial_cov(reduce),
            }
        })?;
        let all = block.team.all_reduce(gpu, own)?;
        return Ok(if name_of(call) == "cov" { all.cov()? } else { all.cor()? });
    }
    let own = block.fold(|before: Option<Moments>, chunk| {
        let x = options
            .dtype
            .into_iter()
            .fold(elements(&chunk.x), |x, dtype| x.cast(dtype))
            .cast(dtype.arithmetic());
        let moments = Moments::of(x, axis, chunk, options.skip_nan)?;
        Ok(if let Some(before) = before { before.merged(moments) } else { moments })
    })?;
    let merge =
        |a: &[u8], b: &[u8]| Moments::from_bytes(a).merged(Moments::from_bytes(b)).to_bytes();
    let all = match block.team.size() {
        1 => own,
        _ => Moments::from_bytes(&block.team.all_reduce_bytes(
            "its moments",
            own.to_bytes(),
            merge,
        )?),
    };
    let ddof = options.ddof().unwrap_or(1).into();
    let values = if name_of(call) == "cov" { all.covariances(ddof) } else { all.correlations() };
    Ok(gpu.array(&values, shape)?.cast(*dtype).eval()?)
}

/// The moments of some observations.
///
/// Each mean is the sum of two numbers, so that the difference of two means keeps its digits
/// at any offset. Each variable is scaled by a power of two, so that no product overflows or vanishes.
struct Moments {
    count: f64,
    /// The exponents of the powers that the variables have been divided by.
    exponents: Vec<f64>,
    centres: Vec<f64>,
    residues: Vec<f64>,
    /// The sums of the products of deviations, row-major.
    products: Vec<f64>,
}

impl Moments {
    fn of(x: Expr, axis: isize, chunk: &Chunk, skips_nan: bool) -> vkarray::Result<Self> {
        let x = x.eval()?;
        let x = if x.rank() == 1 {
            x.unsqueeze(1)?
        } else if axis == 1 {
            x.transpose()
        } else {
            x
        };
        let mut mask = chunk.companions.get("mask").map(|mask| mask.cast(DType::Bool));
        if skips_nan {
            let is_complete = x.equal(&x).all(1)?;
            mask =
                Some(mask.into_iter().fold(is_complete.into(), |complete, mask| complete & mask));
        }
        let mask = mask.map(|mask| mask.eval()?.broadcast_to([x.shape()[0]])).transpose()?;
        let columns = mask.iter().try_fold(Reduce::over(0), |over, mask| {
            mask.unsqueeze(1).map(|mask| over.mask(mask))
        })?;
        let floats = |array: &Array| -> vkarray::Result<Vec<f64>> {
            match array.dtype() {
                DType::F32 => Ok(array.to_vec::<f32>()?.into_iter().map(f64::from).collect()),
                _ => array.cast(DType::F64).eval()?.to_vec(),
            }
        };
        let summary = x.summary(columns.clone())?;
        let limit =
            f64::from(if x.dtype() == DType::F64 { f64::MAX_EXP } else { f32::MAX_EXP } - 2);
        let sizes = summary.min().abs().maximum(summary.max().abs());
        let exponents =
            sizes.is_finite().select(sizes.log2().floor().clamp(-limit, limit), 0).eval()?;
        let factors = (-&exponents).exp2().eval()?;
        let scaled = &x * &factors;
        // Within the extremes, so that the centre of a constant is exact.
        let centres = (summary.mean().clamp(summary.min(), summary.max()) * &factors).eval()?;
        let residues = (&scaled - &centres).mean(columns)?;
        let covariances = scaled.cov(mask.iter().fold(Reduce::over(0).ddof(0), Reduce::mask))?;

        let count = floats(summary.count())?.first().copied().unwrap_or(0.0);
        let products =
            floats(&covariances)?.into_iter().map(|covariance| covariance * count).collect();
        let (exponents, centres, residues) =
            (floats(&exponents)?, floats(&centres)?, floats(&residues)?);
        Ok(Self { count, exponents, centres, residues, products })
    }

    /// Divides the variables by powers that are no less than their own.
    fn rescale(&mut self, exponents: &[f64]) {
        let factors: Vec<_> =
            self.exponents.iter().zip(exponents).map(|(own, new)| (own - new).exp2()).collect();
        for (at, product) in self.products.iter_mut().enumerate() {
            *product *= factors[at / factors.len()] * factors[at % factors.len()];
        }
        for (at, factor) in factors.iter().enumerate() {
            self.centres[at] *= factor;
            self.residues[at] *= factor;
        }
        self.exponents = exponents.to_vec();
    }

    fn merged(mut self, mut other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let exponents: Vec<_> =
            self.exponents.iter().zip(&other.exponents).map(|(a, b)| a.max(*b)).collect();
        self.rescale(&exponents);
        other.rescale(&exponents);
        let (side, share) = (self.centres.len(), other.count / (self.count + other.count));
        let gaps: Vec<_> = (0..side)
            .map(|at| {
                (other.centres[at] - self.centres[at]) + (other.residues[at] - self.residues[at])
            })
            .collect();
        for (at, product) in self.products.iter_mut().enumerate() {
            *product +=
                other.products[at] + gaps[at / side] * gaps[at % side] * (self.count * share);
        }
        for (residue, gap) in self.residues.iter_mut().zip(gaps) {
            *residue += gap * share;
        }
        Self { count: self.count + other.count, ..self }
    }

    fn covariances(&self, ddof: f64) -> Vec<f64> {
        let divisor = if self.count > ddof { self.count - ddof } else { f64::NAN };
        let side = self.centres.len();
        let unscaled = |(at, product): (usize, &f64)| {
            // In two steps, as the whole power may be out of range where the result is not.
            let exponent = self.exponents[at / side] + self.exponents[at % side];
            let half = (exponent / 2.0).floor();
            product / divisor * half.exp2() * (exponent - half).exp2()
        };
        self.products.iter().enumerate().map(unscaled).collect()
    }

    fn correlations(&self) -> Vec<f64> {
        let (covariances, side) = (&self.products, self.centres.len());
        let spread = |variable: usize| covariances[variable * (side + 1)].sqrt();
        let correlation = |(at, covariance): (usize, &f64)| match covariance
            / spread(at / side)
            / spread(at % side)
        {
            ratio if at % (side + 1) == 0 && !ratio.is_nan() => 1.0,
            ratio => ratio.clamp(-1.0, 1.0),
        };
        let mut all: Vec<_> = covariances.iter().enumerate().map(correlation).collect();
        // The two divisions may round otherwise in the other order.
        for at in (0..all.len()).filter(|at| at / side > at % side) {
            all[at] = all[at % side * side + at / side];
        }
        all
    }

    fn to_bytes(&self) -> Vec<u8> {
        let header = [self.count, self.centres.len() as f64];
        [&header[..], &self.exponents, &self.centres, &self.residues, &self.products]
            .concat()
            .into_iter()
            .flat_map(f64::to_le_bytes)
            .collect()
    }

    /// Of what [`Self::to_bytes`] gave.
    fn from_bytes(bytes: &[u8]) -> Self {
        let mut numbers = bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
        let [count, side] = [(); 2].map(|()| numbers.next().unwrap_or(0.0));
        let [exponents, centres, residues] =
            [(); 3].map(|()| numbers.by_ref().take(side as usize).collect());
        Self { count, exponents, centres, residues, products: numbers.collect() }
    }
}
