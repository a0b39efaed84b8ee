//! Quantiles of elements that come in pieces.

use crate::array::{Array, Context, Expr, Reduce};
use crate::dispatch::Checker;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::kinds::MASK;
use crate::layout::AxisSet;
use crate::ops::order::{Descent, Quantile};
use crate::registry::{Call, FromValue, Options};

const NAME: &str = "quantile_search";

/// Finds quantiles of elements that are never together, with the bits that [`Array::quantile`] would give for all of them.
///
/// It takes one pass over the chunks for each byte of their dtype, and keeps 4 KiB of counts for each q and output.
///
/// ```
/// # use vkarray::{Context, QuantileSearch};
/// let gpu = Context::new()?;
/// let chunks = [gpu.array(&[40.0f32, 10.0], [2])?, gpu.array(&[30.0f32, 20.0], [2])?];
/// let mut search = QuantileSearch::new([0.25, 0.75], ..);
/// let quartiles = loop {
///     chunks.iter().try_for_each(|chunk| search.add(chunk))?;
///     if let Some(found) = search.end_pass()? {
///         break found;
///     }
/// };
/// assert_eq!(quartiles.to_vec::<f32>()?, [17.5, 32.5]);
/// # Ok::<(), vkarray::Error>(())
/// ```
#[derive(Clone)]
pub struct QuantileSearch {
    quantile: Quantile,
    reduce: Reduce,
    /// From the first chunk on.
    state: Option<State>,
}

#[derive(Clone)]
struct State {
    settings: Settings,
    descent: Descent,
    /// What the kernels need of the descent. Like the counts of this pass, it is replaced and never written.
    table: Option<Array>,
    counts: Array,
}

#[derive(Clone, Debug, PartialEq)]
struct Settings {
    /// Those of the result.
    shape: Vec<usize>,
    result: DType,
    elements: DType,
    axes: AxisSet,
    skip_nan: bool,
}

impl QuantileSearch {
    /// For these q, with the axes and options of `reduce`. Its mask is for the chunks that bring none.
    pub fn new(q: impl Into<Quantile>, reduce: impl Into<Reduce>) -> Self {
        Self { quantile: q.into(), reduce: reduce.into(), state: None }
    }

    /// Takes in a chunk. Only its extents along the reduced axes may differ from the first chunk's. Each pass must have
    /// the same elements, in any order and any split.
    ///
    /// # Errors
    /// Its shape or its dtype differs, the search is over, this is in a capture, or as for [`Expr::quantile`]. Nothing
    /// changes then.
    pub fn add(&mut self, chunk: impl Into<Expr>) -> Result<()> {
        self.add_with(chunk, Reduce::all())
    }

    /// [`Self::add`] with the chunk's own mask, which `selection` has. Its other options are ignored.
    ///
    /// # Errors
    /// As for that.
    pub fn add_with(&mut self, chunk: impl Into<Expr>, selection: Reduce) -> Result<()> {
        let (chunk, mut reduce) = (chunk.into(), self.reduce.clone());
        chunk.refuse_watched(NAME)?;
        let chunk = reduce.dtype.take().iter().fold(chunk, |chunk, &dtype| chunk.cast(dtype));
        if let Some(mask) = selection.inputs.get(MASK) {
            reduce = reduce.mask(mask);
        }
        let gpu = chunk.context()?;
        let request = self.quantile.clone().request(gpu, &chunk).reduce(reduce);
        let settings = request.described(|call| Ok(Settings::of(&call)))?;
        gpu.raw_device().refuse_in_capture("adding to a search for quantiles")?;
        let mut opened = None;
        let state = match &mut self.state {
            Some(state) => state,
            None => {
                opened.insert(State::open(gpu, &self.quantile, settings.clone(), chunk.shape()?)?)
            }
        };
        state.check(&Settings { result: state.settings.result, ..settings.clone() })?;
        chunk.node_on(state.counts.context())?;
        let table = state.table.as_ref().map(|table| &table.operand);
        let counts = request.described(|mut call| {
            gpu.encode(|encoder| {
                encoder.check_takes(&mut call, Checker::Apart)?;
                state.descent.count(call.input(), call.mask(), settings.axes, table, encoder)
            })
        })?;
        state.counts = (&state.counts + Array::new(gpu, counts)).eval()?;
        // A mask on any chunk may leave no element, and only a float can say so.
        if settings.result.is_float() {
            state.settings.result = settings.result;
        }
        self.state = opened.or(self.state.take());
        Ok(())
    }

    /// Waits for the device, and ends this pass. After the last, it gives the quantiles.
    ///
    /// # Errors
    /// There has been no chunk, not even an empty one; the search is over; the elements were not those of the pass before;
    /// or there is no room.
    pub fn end_pass(&mut self) -> Result<Option<Array>> {
        self.end_shared_pass(|_, _| Ok::<_, Error>(()))
    }

    /// [`Self::end_pass`] where other searches have had some of the chunks, as in other processes. `exchange` adds all
    /// their counts to ours. It also gets a description of the search, which must be the same for all.
    ///
    /// # Errors
    /// Also those of `exchange`.
    pub fn end_shared_pass<E: From<Error>>(
        &mut self,
        exchange: impl FnOnce(&str, &mut [u64]) -> Result<(), E>,
    ) -> Result<Option<Array>, E> {
        let state = self
            .state
            .as_mut()
            .ok_or_else(|| Error::invalid(NAME, "it has had no chunk; add an empty one"))?;
        state.check(&state.settings)?;
        let (Quantile { q, method }, Settings { shape, elements, axes, skip_nan, .. }) =
            (&self.quantile, &state.settings);
        let description = format!(
            "the {} quantiles {q} of {elements} over the axes {:?}{}, of shape {shape:?}, with {} passes left",
            method.word(),
            axes.iter().collect::<Vec<_>>(),
            if *skip_nan { " without NaNs" } else { "" },
            state.descent.rounds_left(),
        );
        let mut counts = state.counts.to_vec()?;
        exchange(&description, &mut counts)?;
        let next = state.descended(&counts)?;
        let result = next.result()?;
        *state = next;
        Ok(result)
    }
}

impl Settings {
    fn of(call: &Call<'_>) -> Self {
        let (output, &Options { axes, skip_nan, .. }) = (call.output(), call.options());
        Self {
            shape: output.shape().to_vec(),
            result: output.dtype(),
            elements: call.input().dtype(),
            axes,
            skip_nan,
        }
    }
}

impl State {
    fn open(
        gpu: &Context,
        quantile: &Quantile,
        settings: Settings,
        chunk: &[usize],
    ) -> Result<Self> {
        let qs = Vec::from_value(&quantile.q).unwrap_or_default();
        let lines = settings.axes.reduce(chunk, false).iter().product();
        let descent = Descent::new(
            gpu.device(),
            settings.elements,
            lines,
            qs,
            quantile.method,
            settings.skip_nan,
        );
        Self::new(gpu, settings, descent)
    }

    fn new(gpu: &Context, settings: Settings, descent: Descent) -> Result<Self> {
        let table = descent.table().map(|(shape, values)| gpu.array(&values, shape)).transpose()?;
        Ok(Self {
            counts: gpu.splat(0, descent.counts_shape(), DType::U64)?,
            settings,
            descent,
            table,
        })
    }

    fn check(&self, chunk: &Settings) -> Result<()> {
        let (what, ours) = ("the quantiles of the chunk", &self.settings);
        if self.descent.rounds_left() == 0 {
            return Err(Error::invalid(NAME, "it has given its result"));
        }
        if chunk.elements != ours.elements {
            return Err(Error::DTypeMismatch {
                what: "the chunk",
                expected: ours.elements,
                actual: chunk.elements,
            });
        }
        if chunk != ours {
            return Err(Error::ShapeMismatch {
                what,
                expected: ours.shape.clone(),
                actual: chunk.shape.clone(),
            });
        }
        Ok(())
    }

    fn descended(&self, counts: &[u64]) -> Result<Self> {
        let mut descent = self.descent.clone();
        descent.descend(counts)?;
        Self::new(self.counts.context(), self.settings.clone(), descent)
    }

    fn result(&self) -> Result<Option<Array>> {
        let Some(table) = self.table.as_ref().filter(|_| self.descent.rounds_left() == 0) else {
            return Ok(None);
        };
        let gpu = table.context();
        let by_line = Array::new(
            gpu,
            gpu.encode(|encoder| {
                self.descent.interpolate(&table.operand, !self.settings.result.is_float(), encoder)
            })?,
        );
        by_line
            .transpose()
            .cast(self.settings.result)
            .eval()?
            .contiguous()?
            .reshape(&self.settings.shape)
            .map(Some)
    }
}

impl std::fmt::Debug for QuantileSearch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let settings = self.state.as_ref().map(|state| &state.settings);
        f.debug_tuple("QuantileSearch").field(&self.quantile).field(&settings).finish()
    }
}
