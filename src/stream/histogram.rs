//! A histogram that is gathered in pieces. `docs/accuracy.md` specifies its format.

use super::fields::{dtype_bytes, shape_bytes};
use crate::array::{Array, Context, Expr, Reduce};
use crate::dtype::DType::{self, F64, I64, U64};
use crate::dtype::Scalar;
use crate::envelope::Format;
use crate::error::{Error, Result};
use crate::layout::AxisSet;
use crate::layout::Padding;
use crate::ops::counting::Bins;

const NAME: &str = "partial_histogram";
const FORMAT: Format = Format { name: "the partial histogram", tag: *b"VKAPHIST", version: 2 };

/// The counts of the chunks so far. The first chunk settles the edges, so give its [`Bins`] a range or edges.
///
/// ```
/// # use vkarray::{Bins, Context};
/// let gpu = Context::new()?;
/// let mut both = gpu.array(&[0.5f32, 1.5], [2])?.partial_histogram(Bins::even(2).range(0.0, 2.0))?;
/// both.add(gpu.array(&[0.1f32, 7.0], [2])?)?;
/// assert_eq!(both.counts().to_vec::<i64>()?, [2, 1]);
/// # Ok::<(), vkarray::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PartialHistogram {
    axes: AxisSet,
    /// The array is replaced and never written, so clones can share it.
    counts: Array,
    edges: Array,
}

impl PartialHistogram {
    pub(crate) fn new(chunk: &Expr, bins: Bins) -> Result<Self> {
        if bins.weights.is_some() {
            let cause = "it takes no weights; a `Partial` of those can have the bins as groups";
            return Err(Error::invalid(NAME, cause));
        }
        let axes = bins.reduce.axes.resolve(chunk.shape()?.len())?;
        let (counts, edges) = chunk.stop_gradient().histogram(bins)?;
        Ok(Self { axes, counts, edges })
    }

    /// Counts a chunk. Only its extents along the counted axes may differ from the first chunk's.
    ///
    /// # Errors
    /// The chunk's shape differs, its dtype does not go with the edges, this is in a capture, or as for
    /// [`Expr::histogram`]. Nothing changes then.
    pub fn add(&mut self, chunk: impl Into<Expr>) -> Result<()> {
        let (chunk, axes) =
            (chunk.into(), Vec::from_iter(self.axes.iter().map(|axis| axis as isize)));
        // A histogram's edges follow the dtype of its elements, so a narrower chunk would round ours.
        let chunk = match (self.edges.dtype(), chunk.dtype()?) {
            (F64, own) if own.is_float() => chunk.cast(F64),
            (I64 | U64, own) if !own.is_float() && own.size() < 8 => chunk.cast(I64),
            _ => chunk,
        };
        if self.edges.len() > 2 {
            return self.add_counts(&Self::new(&chunk, Bins::between(&self.edges).over(axes))?);
        }
        // Two edges would be taken for a range, whose ends are moved apart if they are equal.
        let three = self.edges.pad(0, [0, 1], Padding::Edge)?;
        let halves = Self::new(&chunk, Bins::between(&three).over(axes))?;
        self.add_counts(&Self { counts: halves.counts.sum(Reduce::over(-1).keepdims())?, ..halves })
    }

    /// Adds the counts of `other`. This waits for the device, to compare the edges.
    ///
    /// # Errors
    /// The two differ in axes, shape, edges or context. Nothing changes then.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.axes != other.axes || self.edges.to_bytes()? != other.edges.to_bytes()? {
            return Err(differing());
        }
        self.add_counts(other)
    }

    /// The counts so far, as a read-only array of i64.
    pub fn counts(&self) -> Array {
        Array { writable: false, ..self.counts.clone() }
    }

    /// The edges of the bins, as a read-only array.
    pub fn edges(&self) -> Array {
        Array { writable: false, ..self.edges.clone() }
    }

    /// Waits for the device, and gives bytes that any later release can open, on any device.
    ///
    /// # Errors
    /// There is no room on the host, or the device failed.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let stored = Stored {
            dtype: self.edges.dtype(),
            axes: self.axes,
            shape: self.counts.shape().to_vec(),
            counts: &self.counts.to_bytes()?,
            edges: self.edges.to_bytes()?,
        };
        Ok(stored.to_bytes())
    }

    /// Restores a partial histogram from the bytes of [`Self::to_bytes`].
    ///
    /// # Errors
    /// As for [`Partial::from_bytes`](super::Partial::from_bytes).
    pub fn from_bytes(gpu: &Context, bytes: &[u8]) -> Result<Self> {
        let Stored { dtype, axes, shape, counts, edges } = Stored::parse(bytes)?;
        let counts = gpu.array_from_bytes(counts, shape, I64)?;
        let edges = gpu.array_from_bytes(&edges, [edges.len() / dtype.size()], dtype)?;
        Ok(Self { axes, counts, edges })
    }

    /// [`Self::merge`] on the host, with no device. It takes and gives the bytes of [`Self::to_bytes`].
    ///
    /// # Errors
    /// As for [`Self::from_bytes`] and [`Self::merge`].
    pub fn merge_bytes(ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
        let (ours, theirs) = (Stored::parse(ours)?, Stored::parse(theirs)?);
        if (ours.dtype, ours.axes, &ours.shape, &ours.edges)
            != (theirs.dtype, theirs.axes, &theirs.shape, &theirs.edges)
        {
            return Err(differing());
        }
        let pairs = ours.counts.as_chunks().0.iter().zip(theirs.counts.as_chunks().0);
        let sums = pairs.flat_map(|(&a, &b)| {
            i64::from_le_bytes(a).wrapping_add(i64::from_le_bytes(b)).to_le_bytes()
        });
        Ok(Stored { counts: &sums.collect::<Vec<_>>(), ..ours }.to_bytes())
    }

    fn add_counts(&mut self, other: &Self) -> Result<()> {
        Error::check_shape("the counts to add", self.counts.shape(), other.counts.shape())?;
        Error::check_dtype("the edges", self.edges.dtype(), other.edges.dtype())?;
        // A replay would add to the counts as they are now, and not to the latest.
        self.counts.context().raw_device().refuse_in_capture("adding to a partial histogram")?;
        self.counts = (&self.counts + &other.counts).eval()?;
        Ok(())
    }
}

fn differing() -> Error {
    Error::invalid("merge", "the axes, the shapes or the edges of the histograms differ")
}

/// What the bytes of a partial histogram hold.
struct Stored<'a> {
    /// The dtype of the edges.
    dtype: DType,
    axes: AxisSet,
    /// The shape of the counts.
    shape: Vec<usize>,
    counts: &'a [u8],
    edges: Vec<u8>,
}

impl<'a> Stored<'a> {
    fn to_bytes(&self) -> Vec<u8> {
        let (dtype, shape) = (dtype_bytes(self.dtype), shape_bytes(&self.shape));
        let rank_and_axes = [self.shape.len() as u8, self.axes.bits()];
        FORMAT.seal(&[&dtype, &rank_and_axes, &shape, self.counts, &self.edges])
    }

    fn parse(bytes: &'a [u8]) -> Result<Self> {
        FORMAT.parse(bytes, |reader| {
            let (written, [rank, axes]) = (reader.dtype()?, reader.bytes()?);
            let shape = reader.shape(rank)?;
            let bins = shape.last().copied().filter(|&bins| bins > 0)?;
            let counts = reader.array(&shape, I64)?;
            let mut edges = reader.array(&[bins + 1], written)?.to_vec();
            // Version 1 had edges of half floats. As f32 they keep their values, and can count new chunks.
            let dtype = written.arithmetic();
            if dtype != written {
                let widened = |edge| Scalar::from_bytes(edge, written).to_bytes(dtype);
                edges = edges.chunks_exact(written.size()).flat_map(widened).collect();
            }
            let is_sound = written.is_float() || matches!(written, I64 | U64);
            is_sound.then_some(Self { dtype, axes: AxisSet::from_bits(axes), shape, counts, edges })
        })
    }
}
