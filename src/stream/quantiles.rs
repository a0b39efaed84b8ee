//! Quantiles of elements that come in pieces.

use crate::array::{Array, Context, Expr, Reduce};
use crate::dispatch::Checker;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::kinds::MASK;
use crate::layout::AxisSet;
use crate::ops::order::{Descent, Quantile};
use crate::registry::{FromValue, Options};

const NAME: &str = "quantile_search";

/// Finds quantiles of elements that are never together, with the bits that [`Array::quantile`] would give for
/// all of them.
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
    /// `None` until the first chunk.
    state: Option<State>,
}

#[derive(Clone)]
struct State {
    settings: Settings,
    /// The dtype of the quantiles. A later chunk's mask can still change it to a float.
    result: DType,
    descent: Descent,
    /// What the kernels need of the descent. Like the counts, it is replaced and never written.
    table: Option<Array>,
    /// The digit counts of the current pass.
    counts: Array,
}

/// What every chunk must agree on.
#[derive(Clone, Debug, PartialEq)]
struct Settings {
    /// The shape of the result.
    shape: Vec<usize>,
    elements: DType,
    axes: AxisSet,
    skip_nan: bool,
}

impl QuantileSearch {
    /// Starts a search for the quantiles `q`, with the axes and options of `reduce`. Its mask is for the chunks
    /// that bring none.
    pub fn new(q: impl Into<Quantile>, reduce: impl Into<Reduce>) -> Self {
        Self { quantile: q.into(), reduce: reduce.into(), state: None }
    }

    /// Adds a chunk to this pass. Only its extents along the reduced axes may differ from the first chunk's.
    /// Each pass must have the same elements, in any order and any split.
    ///
    /// # Errors
    /// The chunk's shape or dtype differs, the search is over, this is in a capture, or as for
    /// [`Expr::quantile`]. Nothing changes then.
    pub fn add(&mut self, chunk: impl Into<Expr>) -> Result<()> {
        self.add_with(chunk, Reduce::all())
    }

    /// Adds a chunk that has its own mask, which `selection` gives. Its other options are ignored.
    ///
    /// # Errors
    /// As for [`Self::add`].
    pub fn add_with(&mut self, chunk: impl Into<Expr>, selection: Reduce) -> Result<()> {
        let (chunk, mut reduce) = (chunk.into(), self.reduce.clone());
        chunk.refuse_watched(NAME)?;
        let chunk = reduce.dtype.take().map(|dtype| chunk.cast(dtype)).unwrap_or(chunk);
        if let Some(mask) = selection.inputs.get(MASK) {
            reduce = reduce.mask(mask);
        }
        let gpu = chunk.context()?;
        let request = self.quantile.clone().request(gpu, &chunk).reduce(reduce);
        let (settings, result) = request.described(|call| {
            let (output, &Options { axes, skip_nan, .. }) = (call.output(), call.options());
            let (shape, elements) = (output.shape().to_vec(), call.input().dtype());
            Ok((Settings { shape, elements, axes, skip_nan }, output.dtype()))
        })?;
        gpu.raw_device().refuse_in_capture("adding to a search for quantiles")?;

        // The first chunk's state is kept only if all goes well.
        let mut opened = None;
        let state = match &mut self.state {
            Some(state) => state,
            None => {
                let Settings { elements, axes, skip_nan, .. } = settings;
                let qs = Vec::from_value(&self.quantile.q).unwrap_or_default();
                let (lines, method) =
                    (axes.reduce(chunk.shape()?, false).iter().product(), self.quantile.method);
                let descent = Descent::new(gpu.device(), elements, lines, qs, method, skip_nan);
                opened.insert(State::new(gpu, settings.clone(), result, descent)?)
            }
        };
        state.check_running()?;
        Error::check_dtype("the chunk", state.settings.elements, settings.elements)?;
        if settings != state.settings {
            let (expected, actual) = (state.settings.shape.clone(), settings.shape);
            return Err(Error::ShapeMismatch {
                what: "the quantiles of the chunk",
                expected,
                actual,
            });
        }
        chunk.node_on(state.counts.context())?;
        let table = state.table.as_ref().map(|table| &table.operand);
        let counts = request.described(|mut call| {
            gpu.encode("QuantileSearch", |encoder| {
                encoder.check_takes(&mut call, Checker::Apart)?;
                state.descent.count(call.input(), call.mask(), settings.axes, table, encoder)
            })
        })?;
        state.counts = (&state.counts + Array::new(gpu, counts)).eval()?;
        // A mask on any chunk may leave no element, and only a float can say so.
        if result.is_float() {
            state.result = result;
        }
        self.state = opened.or(self.state.take());
        Ok(())
    }

    /// Waits for the device, and ends this pass. After the last, it gives the quantiles.
    ///
    /// # Errors
    /// There has been no chunk, not even an empty one; the search is over; the elements were not those of the
    /// pass before; or there is no room.
    pub fn end_pass(&mut self) -> Result<Option<Array>> {
        self.end_shared_pass(|_, _| Ok::<_, Error>(()))
    }

    /// [`Self::end_pass`] where other searches have had some of the chunks, as in other processes. `exchange` adds all
    /// their counts to ours. It also gets a description of the search, which must be the same for all.
    ///
    /// # Errors
    /// As for [`Self::end_pass`], or `exchange` fails.
    pub fn end_shared_pass<E: From<Error>>(
        &mut self,
        exchange: impl FnOnce(&str, &mut [u64]) -> Result<(), E>,
    ) -> Result<Option<Array>, E> {
        let no_chunk = || Error::invalid(NAME, "it has had no chunk; add an empty one");
        let state = self.state.as_mut().ok_or_else(no_chunk)?;
        state.check_running()?;
        let (Quantile { q, method }, Settings { shape, elements, axes, skip_nan }) =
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
        let mut descent = state.descent.clone();
        descent.descend(&counts)?;
        let next =
            State::new(state.counts.context(), state.settings.clone(), state.result, descent)?;
        let quantiles = next.quantiles()?;
        *state = next;
        Ok(quantiles)
    }
}

impl State {
    /// The state at the start of a pass.
    fn new(gpu: &Context, settings: Settings, result: DType, descent: Descent) -> Result<Self> {
        let table = descent.table().map(|(shape, values)| gpu.array(&values, shape)).transpose()?;
        let counts = gpu.splat(0, descent.counts_shape(), DType::U64)?;
        Ok(Self { settings, result, descent, table, counts })
    }

    fn check_running(&self) -> Result<()> {
        if self.descent.rounds_left() == 0 {
            return Err(Error::invalid(NAME, "it has given its result"));
        }
        Ok(())
    }

    /// The quantiles, once no pass is left.
    fn quantiles(&self) -> Result<Option<Array>> {
        let Some(table) = self.table.as_ref().filter(|_| self.descent.rounds_left() == 0) else {
            return Ok(None);
        };
        let (gpu, is_integer) = (table.context(), !self.result.is_float());
        let by_line = gpu.encode("QuantileSearch", |encoder| {
            self.descent.interpolate(&table.operand, is_integer, encoder)
        })?;
        let by_quantile = Array::new(gpu, by_line).transpose().cast(self.result).eval()?;
        by_quantile.contiguous()?.reshape(&self.settings.shape).map(Some)
    }
}

impl std::fmt::Debug for QuantileSearch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let settings = self.state.as_ref().map(|state| &state.settings);
        f.debug_tuple("QuantileSearch").field(&self.quantile).field(&settings).finish()
    }
}
