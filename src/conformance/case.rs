//! A generated call, as plain data that can be printed and simplified.

use super::{Check, data::Data};
use crate::dtype::DType;
use crate::layout::MAX_RANK;
use crate::ops::elementwise::functions;
use crate::program::Function;
use crate::registry::Kind;
use fastrand::Rng;
use std::fmt;

const MAX_ELEMENTS: usize = 40_000;
/// Extents lie around these, where quads, teams, groups and strategies begin and end.
const EDGES: [usize; 8] = [4, 8, 16, 32, 64, 256, 1024, 8192];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Case {
    pub(super) shape: Vec<usize>,
    pub(super) operands: Vec<Leaf>,
    /// Each takes the value so far, and then earlier values and operands by their positions.
    pub(super) steps: Vec<(&'static Function, [usize; 2])>,
    pub(super) reduction: Option<Reduction>,
    /// The form of the output that the caller gives, if any.
    pub(super) output: Option<Form>,
    pub(super) seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Leaf {
    pub(super) dtype: DType,
    pub(super) form: Form,
    pub(super) data: Data,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Dense,
    /// Dense, but not at the start of its buffer.
    Shifted,
    /// With its axes permuted, stepped and reversed.
    Strided,
    /// With extent 1 on some axes.
    Broadcast,
    Virtual,
    Single,
    Number,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Reduction {
    pub(super) axes: Vec<isize>,
    pub(super) keepdims: bool,
    pub(super) skip_nan: bool,
    pub(super) given_mean: bool,
    pub(super) ddof: u32,
    pub(super) dtype: Option<DType>,
}

impl Case {
    pub(super) fn generate(rng: &mut Rng, kind: Kind, check: &Check) -> Option<Self> {
        let shape = rng.choice(&check.shapes).cloned().unwrap_or_else(|| random_shape(rng));
        let (operands, steps) = match kind {
            Kind::Function(function) => (function.arity(), 0),
            Kind::Whole { arity } => (arity, 0),
            Kind::Map => (rng.usize(1..5), rng.usize(0..9)),
            Kind::Reduction if rng.u8(..3) == 0 => (rng.usize(1..4), rng.usize(1..4)),
            Kind::Reduction => (1, 0),
        };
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
            })
        };
        let mut operands: Vec<_> = (0..operands).map(&mut leaf).collect::<Option<_>>()?;

        // A reduction's reference takes its elements as exact.
        let usable = |function: &&&Function| kind != Kind::Reduction || function.ulps() == 0.0;
        let usable: Vec<_> = functions::ALL.iter().filter(usable).copied().collect();
        let mut step = |done| {
            Some((*rng.choice(&usable)?, [(); 2].map(|()| rng.usize(..operands.len() + done))))
        };
        let steps = (0..steps).map(&mut step).collect::<Option<_>>()?;

        let reduction = (kind == Kind::Reduction).then(|| Reduction {
            axes: (0..shape.len() as isize).filter(|_| rng.u8(..5) < 3).collect(),
            keepdims: rng.bool(),
            skip_nan: rng.u8(..4) == 0,
            given_mean: rng.u8(..5) == 0,
            ddof: rng.u32(..3),
            dtype: rng.choice(&check.dtypes).copied().filter(|_| rng.u8(..6) == 0),
        });
        if reduction.as_ref().is_some_and(|reduction| reduction.skip_nan) {
            operands[0].data = Data::Gaps;
        }
        let output = rng.choice([None, Some(Dense), Some(Shifted), Some(Strided)])?;
        Some(Self { shape, operands, steps, reduction, output, seed: rng.u64(..) })
    }

    /// Cases that differ from this in one way, and are smaller or plainer.
    pub(super) fn simplifications(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        let mut add = |change: &dyn Fn(&mut Self)| {
            let mut case = self.clone();
            change(&mut case);
            simpler.extend((case != *self).then_some(case));
        };
        add(&|case| case.steps.truncate(self.steps.len().saturating_sub(1)));
        for axis in 0..self.shape.len() {
            add(&|case| case.shape[axis] = case.shape[axis].div_ceil(2));
            add(&|case| case.shape[axis] -= usize::from((2..=16).contains(&case.shape[axis])));
        }
        for position in 0..self.operands.len() {
            add(&|case| case.operands[position].form = Form::Dense);
            add(&|case| case.operands[position].data = Data::SmallIntegers);
        }
        add(&|case| case.output = case.output.and(Some(Form::Dense)));
        add(&|case| {
            case.reduction =
                case.reduction.take().map(|r| Reduction { axes: r.axes, ..Reduction::default() })
        });
        simpler
    }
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

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shape {:?}", self.shape)?;
        for Leaf { dtype, form, data } in &self.operands {
            write!(f, ", a {form:?} {dtype} operand of {data:?} data")?;
        }
        if !self.steps.is_empty() {
            write!(f, ", fused with {:?}", self.steps)?;
        }
        self.reduction.iter().try_for_each(|reduction| write!(f, ", {reduction:?}"))?;
        self.output.iter().try_for_each(|form| write!(f, ", into a {form:?} output"))
    }
}
