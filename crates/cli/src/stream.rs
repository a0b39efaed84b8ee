//! Statistics of a file that is larger than the device's memory. One thread reads boxes of it, while
//! the device works on those before.

use crate::file::FileError;
use crate::npy::Source;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc;
use vkarray::{Array, Context, Error, Expr, Partial, Reduce};

/// The operations that can be streamed.
pub const OPERATIONS: [&str; 4] = ["sum", "mean", "var", "std"];
/// A chunk size that keeps a device busy, and memory small.
pub const CHUNK_BYTES: usize = 32 << 20;
/// Partial statistics take up to 1 KiB for each output.
const MAX_OUTPUTS: usize = 1 << 15;
const CHUNKS_IN_FLIGHT: usize = 2;

/// A reduction of a file.
pub struct Stream<'a> {
    /// One of [`OPERATIONS`].
    pub operation: &'a str,
    /// The axes to reduce; none means all.
    pub axes: &'a [isize],
    /// Whether they stay, with extent 1.
    pub keepdims: bool,
    /// The other options.
    pub options: &'a dyn Fn(Reduce) -> Reduce,
    /// What a variance is taken about.
    pub mean: Option<&'a Array>,
    /// Turns a chunk into the elements to reduce.
    pub map: &'a dyn Fn(Expr) -> Expr,
    /// The most bytes to read at a time.
    pub chunk_bytes: usize,
}

impl Stream<'_> {
    /// Tells `progress` the size of each chunk, once that is on the device.
    ///
    /// # Errors
    /// The file cannot be read, or the reduction fails.
    pub fn run<E>(
        &self,
        gpu: &Context,
        mut source: Source,
        mut progress: impl FnMut(u64),
    ) -> Result<Array, E>
    where
        E: From<Error> + From<FileError>,
    {
        let (dtype, transposed, stored) =
            (source.dtype(), source.transposed, source.stored_shape.clone());
        let logical = |array: Array| if transposed { array.transpose() } else { array };
        let over = (self.options)(if self.axes.is_empty() {
            Reduce::all()
        } else {
            Reduce::over(self.axes)
        });

        // A virtual stand-in for the file has the call checked, and gives the result's shape.
        let whole = gpu
            .request(self.operation)
            .operand((self.map)(logical(gpu.splat(0, &stored, dtype)?).into()));
        let asked = if self.keepdims { over.clone().keepdims() } else { over.clone() };
        let (shape, result_dtype) = whole
            .clone()
            .reduce(self.mean.into_iter().fold(asked, Reduce::mean))
            .shape_and_dtype()?;
        let over = over.keepdims();
        let result = gpu.zeros(whole.reduce(over.clone()).shape_and_dtype()?.0, result_dtype)?;
        let mean = self.mean.map(|mean| mean.contiguous()?.reshape(result.shape())).transpose()?;

        let kept =
            logical(result.clone()).shape().iter().zip(&stored).map(|(a, b)| a == b).collect();
        let boxes = Boxes::new(stored, kept, self.chunk_bytes / dtype.size());
        let part = |all: &Array, ranges: &[Range<usize>]| {
            let mut axes = (0..).zip(ranges).filter(|&(axis, _)| boxes.kept[axis as usize]);
            let slice = |view: Array, (axis, range): (isize, &Range<usize>)| {
                view.slice(axis, range.start as isize..range.end as isize)
            };
            axes.try_fold(logical(all.clone()), slice).map(logical)
        };

        std::thread::scope(|scope| {
            let (sender, chunks) = mpsc::sync_channel(1);
            let boxes = &boxes;
            scope.spawn(move || {
                boxes.iter().all(|ranges| sender.send(source.read_box(&ranges)).is_ok())
            });
            let (mut partial, mut in_flight) = (None::<Partial>, VecDeque::new());
            for (ranges, bytes) in boxes.iter().zip(chunks) {
                let (bytes, extents): (_, Vec<_>) =
                    (bytes?, ranges.iter().map(Range::len).collect());
                let chunk =
                    (self.map)(logical(gpu.array_from_bytes(&bytes, extents, dtype)?).into());
                let centre = mean.as_ref().map(|mean| part(mean, &ranges)).transpose()?;
                if boxes.hold_whole_outputs() {
                    let reduce = centre.iter().fold(over.clone(), Reduce::mean);
                    gpu.request(self.operation)
                        .operand(chunk)
                        .reduce(reduce)
                        .run_into(&part(&result, &ranges)?)?;
                } else {
                    match &mut partial {
                        Some(partial) => partial.add(chunk)?,
                        None => partial = Some(chunk.partial(over.clone())?),
                    }
                }
                if let Some(partial) = partial.take_if(|_| boxes.ends_outputs(&ranges)) {
                    part(&result, &ranges)?.assign(self.finish(&partial, centre.as_ref())?)?;
                }
                in_flight.push_back(gpu.flush()?);
                if in_flight.len() > CHUNKS_IN_FLIGHT {
                    in_flight.pop_front().map_or(Ok(()), |oldest| oldest.wait())?;
                }
                progress(bytes.len() as u64);
            }
            Ok(result.reshape(shape)?)
        })
    }

    fn finish(&self, partial: &Partial, mean: Option<&Array>) -> Result<Array, Error> {
        match (self.operation, mean) {
            ("sum", _) => partial.sum(),
            ("mean", _) => partial.mean(),
            ("var", None) => partial.var(),
            ("std", None) => partial.std(),
            ("var", Some(mean)) => partial.var_about(mean),
            ("std", Some(mean)) => partial.std_about(mean),
            (other, _) => Err(Error::invalid(other, "it cannot be streamed")),
        }
    }
}

/// A cover of a shape that has elements. Boxes that share their outputs come one after another.
struct Boxes {
    shape: Vec<usize>,
    kept: Vec<bool>,
    extents: Vec<usize>,
}

impl Boxes {
    /// The fastest axes are filled first, so that reads are long.
    fn new(shape: Vec<usize>, kept: Vec<bool>, most_elements: usize) -> Self {
        let with_outputs = |mut outputs: usize| {
            let (mut elements, mut extents) = (most_elements, shape.clone());
            for (extent, &kept) in extents.iter_mut().zip(&kept).rev() {
                *extent = (*extent).min(if kept { outputs.min(elements) } else { elements }).max(1);
                elements /= *extent;
                outputs /= if kept { *extent } else { 1 };
            }
            Self { shape: shape.clone(), kept: kept.clone(), extents }
        };
        Some(with_outputs(usize::MAX))
            .filter(Self::hold_whole_outputs)
            .unwrap_or_else(|| with_outputs(MAX_OUTPUTS))
    }

    fn hold_whole_outputs(&self) -> bool {
        self.ends_outputs(&self.extents.iter().map(|&extent| 0..extent).collect::<Vec<_>>())
    }

    /// Whether this box is the last of its outputs.
    fn ends_outputs(&self, ranges: &[Range<usize>]) -> bool {
        (0..ranges.len()).all(|axis| self.kept[axis] || ranges[axis].end == self.shape[axis])
    }

    fn iter(&self) -> impl Iterator<Item = Vec<Range<usize>>> {
        let count = |axis: usize| self.shape[axis].div_ceil(self.extents[axis]);
        let mut fastest_first: Vec<_> = (0..self.shape.len()).rev().collect();
        fastest_first.sort_by_key(|&axis| self.kept[axis]);
        (0..(0..self.shape.len()).map(count).product()).map(move |mut index: usize| {
            let mut ranges = vec![0..0; self.shape.len()];
            for &axis in &fastest_first {
                let start = index % count(axis) * self.extents[axis];
                ranges[axis] = start..self.shape[axis].min(start + self.extents[axis]);
                index /= count(axis);
            }
            ranges
        })
    }
}
