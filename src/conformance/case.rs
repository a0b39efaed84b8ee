//! A generated call, as plain data that can be printed and simplified.

use super::Check;
use super::data::Data;
use crate::dtype::DType;
use crate::kinds::{KEYS, START, WEIGHTS};
use crate::layout::MAX_RANK;
use crate::ops::elementwise::functions;
use crate::program::Function;
use crate::registry::{AxisUse, Named, Signature, Value};
use fastrand::Rng;
use std::fmt;

const MAX_ELEMENTS: usize = 40_000;
/// Extents lie around these, where quads, teams, groups and strategies begin and end.
const EDGES: [usize; 8] = [4, 8, 16, 32, 64, 256, 1024, 8192];

/// One case in this many gets its first input by a `take`.
const CASES_PER_TAKE: u8 = 8;
/// The numbers of groups that a call with keys may have.
pub(super) const GROUP_COUNTS: [usize; 5] = [1, 3, 20, 300, 3000];
/// The numbers of ranges that a call with ranges may have.
pub(super) const RANGE_COUNTS: [usize; 3] = [1, 5, 70];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Case {
    pub(super) shape: Vec<usize>,
    /// The first answers of [`TestCall::extent`](crate::registry::TestCall::extent). The operation chooses any others.
    pub(super) extents: Vec<usize>,
    /// The operands of the first input, and then one for each further input.
    pub(super) operands: Vec<Leaf>,
    /// How many of the operands belong to the first input.
    pub(super) fused: usize,
    /// The functions that are fused into the first input. Each takes the value so far, and then earlier values
    /// and operands by their positions.
    pub(super) steps: Vec<(&'static Function, [usize; 2])>,
    /// Whether the first input then goes through a `take`, if it has elements.
    pub(super) is_taken: bool,
    pub(super) settings: Option<Settings>,
    pub(super) parameters: Named<Value>,
    /// The form of the outputs that the caller gives, if any.
    pub(super) output: Option<Form>,
    pub(super) seed: u64,
}

/// The recipe for one operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Leaf {
    pub(super) dtype: DType,
    pub(super) form: Form,
    pub(super) data: Data,
    /// Whether the operand comes as an expression that changes no element.
    pub(super) computed: bool,
}

impl Leaf {
    pub(super) const PLAIN: Self =
        Self { dtype: DType::F32, form: Form::Dense, data: Data::Uniform, computed: false };

    /// This operand, made dense if its form would ignore the shape or the dtype that it is asked for.
    pub(super) fn shaped(self) -> Self {
        let form =
            if matches!(self.form, Form::Number | Form::Single) { Form::Dense } else { self.form };
        Self { form, ..self }
    }
}

/// How an operand or an output is laid out in memory, if it has any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Dense,
    /// Dense, but not at the start of its buffer.
    Shifted,
    /// A view with its axes permuted, stepped and reversed.
    Strided,
    /// Stored with extent 1 on some axes, and broadcast along those.
    Broadcast,
    Virtual,
    /// An array of rank 0.
    Single,
    /// A host number.
    Number,
}

impl Form {
    pub(super) const ALL: [Self; 7] = [
        Self::Dense,
        Self::Shifted,
        Self::Strided,
        Self::Broadcast,
        Self::Virtual,
        Self::Single,
        Self::Number,
    ];
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Settings {
    pub(super) axes: Option<Vec<isize>>,
    pub(super) keepdims: bool,
    pub(super) skip_nan: bool,
    pub(super) given_mean: bool,
    pub(super) ddof: u32,
    pub(super) dtype: Option<DType>,
    pub(super) selection: Selection,
}

/// The selectors that a case has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Selection {
    pub(super) weights: Option<DType>,
    pub(super) mask: bool,
    pub(super) groups: Option<usize>,
    pub(super) ranges: Option<usize>,
}

impl Selection {
    /// The number of groups or of ranges, if there are either.
    pub(super) fn entries(self) -> Option<usize> {
        self.groups.or(self.ranges)
    }
}

impl Case {
    pub(super) fn generate(rng: &mut Rng, signature: &Signature, check: &Check) -> Option<Self> {
        let mut shape = rng.choice(&check.shapes).cloned().unwrap_or_else(|| random_shape(rng));
        let inputs = input_count(rng, signature);
        let (fused, steps) = if inputs == 0 || signature.function.is_some() {
            (inputs.min(1), 0)
        } else if signature.is_elementwise {
            (rng.usize(1..5), rng.usize(0..9))
        } else if rng.u8(..3) == 0 {
            (rng.usize(1..4), rng.usize(1..4))
        } else {
            (1, 0)
        };
        let operands = fused + inputs.saturating_sub(1);
        use Form::{Broadcast, Dense, Number, Shifted, Single, Strided, Virtual};
        let forms: &[Form] = match rng.u8(..8) {
            0 => &[Virtual, Virtual, Number],
            1 | 2 => &[Dense, Dense, Shifted],
            3 => &[Dense, Number, Single, Virtual],
            _ => &[Dense, Shifted, Strided, Strided, Broadcast, Number],
        };
        // f32 is the common case, so it gets more than its share.
        let common = (check.dtypes.contains(&DType::F32) && rng.u8(..3) == 0).then_some(DType::F32);
        let main = common.or(rng.choice(&check.dtypes).copied())?;
        let mut leaf = |position| {
            let dtype =
                if position > 0 && rng.u8(..4) == 0 { *rng.choice(&check.dtypes)? } else { main };
            let form = *rng.choice(forms)?;
            Some(Leaf {
                dtype,
                form: if operands == 1 && form == Number { Dense } else { form },
                data: *rng.choice(&Data::ALL)?,
                computed: position >= fused && signature.function.is_none() && rng.u8(..4) == 0,
            })
        };
        let mut operands: Vec<_> = (0..operands).map(&mut leaf).collect::<Option<_>>()?;

        crowd_large_integers(&mut Rng::with_seed(!rng.get_seed()), &mut operands, signature, check);
        // Only an elementwise operation's reference knows how far off its elements may be.
        let usable = |function: &&&Function| signature.is_elementwise || function.is_exact();
        let usable: Vec<_> = functions::ALL.iter().filter(usable).copied().collect();
        let mut step =
            |done| Some((*rng.choice(&usable)?, [(); 2].map(|()| rng.usize(..fused + done))));
        let steps: Vec<_> = (0..steps).map(&mut step).collect::<Option<_>>()?;
        // Steps could take such elements out of range.
        if signature.notes.takes_any_magnitude && steps.is_empty() {
            let is_float_array = |leaf: &&mut Leaf| leaf.dtype.is_float() && leaf.form != Number;
            for Leaf { data, .. } in operands.iter_mut().filter(is_float_array) {
                *data = rng.choice([Data::Huge, Data::Tiny, *data, *data, *data])?;
            }
        }

        let mut settings = None;
        if !signature.is_elementwise {
            let settings = settings.insert(Settings::generate(rng, signature, shape.len(), check));
            if let Some(first) = operands.first_mut().filter(|_| settings.skip_nan) {
                first.data = Data::Gaps;
            }
            // A reference has an estimate for each group or range of each line, so with those the lines must be few.
            if let Some((groups, axes)) = settings.selection.entries().zip(settings.axes.as_mut())
                && let Some(longest) = (0..shape.len()).max_by_key(|&axis| shape[axis])
            {
                *axes = vec![longest as isize];
                let (mut room, is_random) = (MAX_ELEMENTS / groups, check.shapes.is_empty());
                for axis in (0..shape.len()).filter(|&axis| axis != longest && is_random) {
                    shape[axis] = shape[axis].min(room);
                    room /= shape[axis].max(1);
                }
            }
        }
        let parameters = trial_parameters(rng, signature);
        let output = rng.choice([None, Some(Dense), Some(Shifted), Some(Strided)])?;
        let seed = rng.u64(..);
        let is_taken =
            signature.function.is_none() && Rng::with_seed(!seed).u8(..CASES_PER_TAKE) == 0;
        Some(Self {
            shape,
            extents: Vec::new(),
            operands,
            fused,
            steps,
            is_taken,
            settings,
            parameters,
            output,
            seed,
        })
    }

    /// Whether no operand is a number, virtual, or of one element.
    pub(super) fn has_only_arrays(&self) -> bool {
        let is_scalar = |form| matches!(form, Form::Number | Form::Virtual | Form::Single);
        !self.operands.iter().any(|leaf| is_scalar(leaf.form))
    }

    /// The operands of each input.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &[Leaf]> {
        let (first, further) = self.operands.split_at(self.fused);
        (!first.is_empty()).then_some(first).into_iter().chain(further.chunks(1))
    }

    pub(super) fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut case = self.clone();
        change(&mut case);
        case
    }

    /// The number of extents: those of the shape, and the further ones.
    pub(super) fn extent_count(&self) -> usize {
        self.shape.len() + self.extents.len()
    }

    pub(super) fn extent_mut(&mut self, position: usize) -> &mut usize {
        match position.checked_sub(self.shape.len()) {
            Some(further) => &mut self.extents[further],
            None => &mut self.shape[position],
        }
    }

    /// The product of all extents but those of 0, which bounds the size of the operands and the reference's time.
    pub(super) fn work(&self) -> usize {
        self.shape
            .iter()
            .chain(&self.extents)
            .fold(1, |all, &extent| extent.max(1).saturating_mul(all))
    }

    /// Leaves only the axes and the selectors among the settings.
    pub(super) fn drop_options(&mut self) {
        self.settings = self.settings.take().map(|Settings { axes, selection, .. }| Settings {
            axes,
            selection,
            ..Settings::default()
        });
    }

    /// Sets a parameter, or with no `value` leaves it at its default.
    pub(super) fn set_parameter(&mut self, name: &'static str, value: Option<&Value>) {
        match value {
            Some(value) => self.parameters.set(name, value.clone()),
            None => drop(self.parameters.remove(name)),
        }
    }
}

impl Settings {
    fn generate(rng: &mut Rng, signature: &Signature, rank: usize, check: &Check) -> Self {
        let axes = match signature.axes {
            AxisUse::None => None,
            AxisUse::One(_) => Some(vec![rng.isize(0..rank.max(1) as isize)]),
            AxisUse::Any(_) => Some((0..rank as isize).filter(|_| rng.u8(..5) < 3).collect()),
        };
        Self {
            axes,
            keepdims: rng.bool() && signature.takes_keepdims(),
            skip_nan: rng.u8(..4) == 0 && signature.takes_skip_nan(),
            given_mean: rng.u8(..5) == 0 && signature.per_output.is_some(),
            ddof: rng.u32(..3),
            dtype: (rng.choice(&check.dtypes).copied())
                .filter(|_| rng.u8(..6) == 0 && signature.converts_elements()),
            selection: selection(&mut Rng::with_seed(rng.get_seed()), signature, check),
        }
    }
}

/// In half of the cases whose first operand has integers of 32 or 64 bits, puts all integers so close together
/// that a float of that size would confuse them. An elementwise call gets floats among them too.
fn crowd_large_integers(
    rng: &mut Rng,
    operands: &mut [Leaf],
    signature: &Signature,
    check: &Check,
) {
    let crowded = match operands.first().map(|first| first.dtype) {
        Some(DType::I32 | DType::U32) if rng.bool() => Data::NEAR_32_BITS,
        Some(DType::I64 | DType::U64) if rng.bool() => Data::NEAR_64_BITS,
        _ => return,
    };
    let floats: Vec<_> = check.dtypes.iter().copied().filter(|dtype| dtype.is_float()).collect();
    for (position, leaf) in operands.iter_mut().enumerate() {
        if signature.is_elementwise && position % 2 == 1 {
            leaf.dtype = rng.choice(&floats).copied().unwrap_or(leaf.dtype);
        }
        if signature.is_elementwise || !leaf.dtype.is_float() {
            leaf.data = crowded;
        }
    }
}

/// An operation that does not know of selections gets one group or one range of all elements, if the check asks for either.
fn selection(rng: &mut Rng, signature: &Signature, check: &Check) -> Selection {
    if !signature.notes.knows_selection {
        let [groups, ranges] = [(KEYS, 1), (START, 1)]
            .map(|(name, count)| (check.selector == Some(name)).then_some(count));
        return Selection { groups, ranges, ..Selection::default() };
    }
    let takes = |selector| signature.selectors.contains(&selector);
    let groups = rng.choice(GROUP_COUNTS).filter(|_| takes(KEYS) && rng.u8(..4) == 0);
    let weights = rng.choice(&check.dtypes).copied().filter(|_| takes(WEIGHTS) && rng.u8(..5) == 0);
    let mask = rng.u8(..4) == 0;
    let ranges =
        rng.choice(RANGE_COUNTS).filter(|_| takes(START) && groups.is_none() && rng.u8(..5) == 0);
    Selection { weights, mask, groups, ranges }
}

/// Draws the number of inputs: the required ones, any of the optional ones, and up to three more of a repeated
/// one. A given mean is not counted, as [`Settings`] has it.
fn input_count(rng: &mut Rng, signature: &Signature) -> usize {
    let named = signature.input_names().len() - usize::from(signature.per_output.is_some());
    match (signature.required_inputs(), named + 3 * usize::from(signature.variadic)) {
        (least, most) if least < most => rng.usize(least..=most),
        (only, _) => only,
    }
}

/// For each parameter, one of the values to try, or nothing if it can do without.
pub(super) fn trial_parameters(rng: &mut Rng, signature: &Signature) -> Named<Value> {
    let mut parameters = Named::default();
    for parameter in signature.parameters().iter().filter(|own| !own.trials.is_empty()) {
        let choices = parameter.trials.len() + usize::from(!parameter.is_required());
        if let Some(value) = parameter.trials.get(rng.usize(..choices)) {
            parameters.set(parameter.name(), value.clone());
        }
    }
    parameters
}

fn random_shape(rng: &mut Rng) -> Vec<usize> {
    let rank = if rng.u8(..8) == 0 { rng.usize(..=MAX_RANK) } else { rng.usize(1..5) };
    let mut room = MAX_ELEMENTS;
    let mut extent = |_| {
        let wanted = match rng.u8(..40) {
            0 => 0,
            1..20 => rng.usize(1..6),
            _ => EDGES[rng.usize(..EDGES.len())] + rng.usize(..3) - 1,
        };
        let extent = if wanted > room { rng.usize(1..=room.min(5)) } else { wanted };
        room /= extent.max(1);
        extent
    };
    let mut shape: Vec<_> = (0..rank).map(&mut extent).collect();
    rng.shuffle(&mut shape);
    shape
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dense => "dense",
            Self::Shifted => "offset",
            Self::Strided => "strided",
            Self::Broadcast => "broadcast",
            Self::Virtual => "virtual",
            Self::Single => "0-d",
            Self::Number => "host",
        })
    }
}

/// Says what the call's own description leaves out: how its operands lie, what they hold, and its options.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = if self.steps.is_empty() {
            self.inputs().map(|leaves| leaves[0]).collect()
        } else {
            self.operands.clone()
        };
        for Leaf { dtype, form, data, computed } in used {
            write!(
                f,
                "{form} {dtype} of {}{}; ",
                data.description(),
                if computed { ", as an expression" } else { "" }
            )?;
        }
        if !self.steps.is_empty() {
            write!(f, "the first input fused with {:?}; ", self.steps)?;
        }
        if self.is_taken {
            write!(
                f,
                "the first input through a `take`, in which an index out of range gives NaN or 0; "
            )?;
        }
        if let Some(Settings { keepdims, skip_nan, dtype, .. }) = &self.settings {
            let flags = [
                keepdims.then_some("keepdims"),
                skip_nan.then_some("skip_nan"),
                dtype.map(DType::name),
            ];
            flags
                .into_iter()
                .flatten()
                .try_for_each(|option| write!(f, "the option {option}; "))?;
        }
        self.output.map_or(Ok(()), |form| write!(f, "given {form} outputs"))?;
        f.write_str(if self.output.is_none() { "new outputs" } else { "" })
    }
}
