//! The selectors: optional inputs that say which elements count, how much, and for which output.

use super::{END, START};
use crate::error::{Error, Result};
use crate::launch::{Bound, Input};
use crate::layout::AxisSet;
use crate::registry::{
    Bounded, Call, Guarantees, Guarded, Options, Order, Param, Parameter, Signature,
};

/// The name of the input that says how often each element counts.
pub(crate) const WEIGHTS: &str = "weights";
/// The name of the input that says which elements count: those where it is not zero.
pub(crate) const MASK: &str = "mask";
/// The name of the input that gives the group of each index along the call's one axis.
pub(crate) const KEYS: &str = "by";
/// The name of the parameter that says what the weights stand for.
pub(crate) const WEIGHTING: &str = "weighting";

/// The most groups of a call. The last u32 is kept as the key of the elements that are in no group.
const MAX_GROUPS: u64 = u32::MAX as u64 - 1;

/// The number of groups, which a call has if and only if it has keys.
pub(crate) static GROUPS: Param<Option<usize>> =
    Param::new(|| Parameter::integer("groups").within(0.0..=f64::INFINITY).optional().implied());
/// Whether an index or a key that is out of range is dropped, and not reported.
pub(crate) static DROP_OUT_OF_RANGE: Param<bool> =
    Param::new(|| Parameter::flag("drop_out_of_range").implied());

impl Signature {
    /// Takes a [mask](Call::mask). A reduction takes a mask and groups even without this, but only with it
    /// does the conformance kit try them. Its [reference](crate::extend::Operation::reference_among) must
    /// then handle an output with no elements, and gaps between the positions of those that count.
    pub fn with_mask(mut self) -> Self {
        self.notes.knows_selection = true;
        self.selecting(MASK)
    }

    /// Takes [weights](Call::weights), and a [mask](Self::with_mask).
    pub fn with_weights(self) -> Self {
        self.with_mask().selecting(WEIGHTS)
    }

    /// Has the mask and the weights be vectors along the call's one axis, in place of the first input's shape. That
    /// axis then belongs to the input that has the most axes, so a vector can come before a matrix.
    pub fn selecting_along_axis(mut self) -> Self {
        self.notes.selects_along_axis = true;
        self
    }

    /// The shape that the mask and the weights are broadcast to, if the call's axes belong to `shape`.
    pub(crate) fn selector_shape(&self, shape: &[usize], axes: AxisSet) -> Vec<usize> {
        if self.notes.selects_along_axis { vec![axes.count(shape)] } else { shape.to_vec() }
    }

    /// Takes the selector of this name. The selectors are kept in the order weights, mask, keys, starts, ends.
    pub(super) fn selecting(mut self, selector: &'static str) -> Self {
        if self.selectors.is_empty() {
            self.hooks.guard = Some(guard);
            self = self.settling(align);
        }
        let is_taken = |name: &&str| *name == selector || self.selectors.contains(name);
        self.selectors = [WEIGHTS, MASK, KEYS, START, END].into_iter().filter(is_taken).collect();
        self
    }

    /// Takes keys. The call's one axis then stays in each result, with an entry for each group.
    pub(super) fn grouping(mut self) -> Self {
        if self.find_parameter(GROUPS.name()).is_some() {
            return self;
        }
        self.hooks.third_size = Some(|call| entries(call.options(), &call.inputs).unwrap_or(1));
        self.hooks.reshape_result = Some(|order, shape| {
            let extent = order.options.axes.iter().next().and_then(|axis| shape.get_mut(axis));
            if let Some((extent, entries)) = extent.zip(entries(&order.options, &order.inputs)) {
                *extent = entries;
            }
        });
        // The conformance kit gets no values to try, as it sets this flag itself in the calls that have
        // groups.
        let drops = Parameter::from(&DROP_OUT_OF_RANGE).trying([false; 0]);
        self.selecting(KEYS).parameter(&GROUPS).parameter(drops).checking(|_, options| {
            let (input, groups) = options.selector(KEYS).zip(options.groups())?;
            (!DROP_OUT_OF_RANGE.of(options))
                .then_some(Bounded { input, bound: Bound::Keys(groups) })
        })
    }
}

/// The extent of the call's axis in its results: the number of its groups or of its ranges, if it has either.
fn entries(options: &Options, inputs: &[Input]) -> Option<usize> {
    options.groups().or_else(|| Some(options.axes.count(inputs[options.selector(START)?].shape())))
}

/// Checks the keys, and broadcasts the weights and the mask.
fn align(order: &mut Order<'_>) -> Result<()> {
    let (entry, signature) = (order.entry, &order.entry.signature);
    let has_groups = signature.selectors.contains(&KEYS) && GROUPS.of(&order.options).is_some();
    if has_groups != order.options.selector(KEYS).is_some() {
        return Err(entry.invalid("the input `by` and the parameter `groups` go together"));
    }
    if order.options.selector_count() == 0 {
        return Ok(());
    }
    order.options.keepdims |= has_groups;
    let shape = signature.leading_shape(order.own_inputs().iter().map(Input::shape)).to_vec();
    let options = &order.options;
    let selected = signature.selector_shape(&shape, options.axes);
    for position in [WEIGHTS, MASK].into_iter().filter_map(|name| options.selector(name)) {
        order.inputs[position] = order.inputs[position].clone().broadcast_to(&selected)?;
    }
    let grouping = options.selector(KEYS).zip(options.groups());
    let Some((position, groups)) = grouping else { return Ok(()) };
    let (keys, axes) = (&order.inputs[position], options.axes.iter().count());
    Error::check_limit("a number of groups", groups as u128, MAX_GROUPS)?;
    if axes != 1 {
        return Err(entry.invalid(format!("`by` takes one axis, and was given {axes}")));
    }
    if keys.dtype().is_float() {
        let cause = "keys must be integers; `cast` them";
        return Err(Error::unsupported(entry.name(), keys.dtype(), cause));
    }
    Error::check_shape("the keys", &[options.axes.count(&shape)], keys.shape())
}

/// The input at `position`, guarded by the mask and by the keys. A kernel need not compute an element that those leave out.
fn guard(call: &Call<'_>, position: usize) -> Result<Guarded> {
    let (options, mut input) = (call.options(), call.inputs[position].clone());
    let axis = options.axes.first();
    let is_before = |name| options.selector(name).is_some_and(|own| position < own);
    if options.selector(START).is_some_and(|first| position >= first) {
        return Ok(input.into());
    }
    let mut conditions = Vec::new();
    if let Some(mask) = call.mask().filter(|_| options.selector(MASK) != Some(position)) {
        // Under a mask, a key counts wherever one of its elements does.
        if options.selector(KEYS) == Some(position) {
            input = input.laid_along(axis, mask.shape())?;
        }
        conditions.extend(match mask.shape() {
            shape if shape == input.shape() => Some(mask.clone()),
            [_] => mask.clone().laid_along(axis, input.shape()).ok(),
            _ => None,
        });
    }
    if let Some((keys, groups)) = call.keys().zip(options.groups()).filter(|_| is_before(KEYS)) {
        conditions.push(keys.clone().laid_along(axis, input.shape())?.within_groups(groups));
    }
    Ok(Guarded { input, conditions, is_partial: call.ranges().is_some() })
}

impl Options {
    /// The number of groups, if the call has [keys](Call::keys).
    pub fn groups(&self) -> Option<usize> {
        self.selector(KEYS).and_then(|_| GROUPS.of(self))
    }

    /// Where the selector of this name is among the call's inputs. An input of the operation's own may have the same name.
    pub(crate) fn selector(&self, name: &str) -> Option<usize> {
        let mut selectors = self.optional.iter().filter(|given| given.is_selector);
        selectors.find(|given| given.name == name).map(|given| given.position)
    }
}

impl Call<'_> {
    /// How often each element counts, in the first input's shape.
    pub fn weights(&self) -> Option<&Input> {
        self.inputs.get(self.options().selector(WEIGHTS)?)
    }

    /// Which elements count, in the first input's shape: those where the mask is not zero.
    pub fn mask(&self) -> Option<&Input> {
        self.inputs.get(self.options().selector(MASK)?)
    }

    /// The group of each index of the call's axis. A key that is not from 0 to the last group counts for no group, and
    /// the algorithm need not report it.
    pub fn keys(&self) -> Option<&Input> {
        self.inputs.get(self.options().selector(KEYS)?)
    }
}

impl Guarantees {
    /// The algorithm honours a call's [weights](Call::weights).
    pub fn takes_weights(self) -> Self {
        self.taking(WEIGHTS)
    }

    /// The algorithm honours a call's [mask](Call::mask), as [`Encoder::reduce`](crate::extend::Encoder::reduce) does.
    pub fn takes_mask(self) -> Self {
        self.taking(MASK)
    }

    /// The algorithm honours a call's [keys](Call::keys).
    pub fn takes_groups(self) -> Self {
        self.taking(KEYS)
    }
}
