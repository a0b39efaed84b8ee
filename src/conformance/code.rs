//! Writes a case as one word, so that a failure can print a line which repeats it.
//!
//! A case is a series of choices, each among a known number of things. The word is those as the digits of one number. It is no
//! stored format: another release may read it differently.

use super::case::{Case, Form, GROUP_COUNTS, Leaf, RANGE_COUNTS, Selection, Settings};
use super::data::Data;
use crate::dtype::DType;
use crate::layout::MAX_RANK;
use crate::ops::elementwise::functions;
use crate::registry::{AxisUse, Signature};
use num_bigint::BigUint;

/// No list of a generated case is as long as this, and no extent that a host can check as `EXTENTS`.
const LENGTHS: u64 = 32;
const EXTENTS: u64 = 1 << 26;
/// The longest word that is read.
const MAX_LETTERS: usize = 512;
const RADIX: u32 = 36;

/// Is shown each choice of a case with the number of its options, and says which option it is to be.
type Choose<'a> = &'a mut dyn FnMut(u64, u64) -> u64;

impl Case {
    /// The word for this case, unless it has something that no generated case has.
    pub(super) fn code(&self, signature: &Signature) -> Option<String> {
        let (mut digits, mut copy) = (Vec::new(), self.clone());
        copy.transfer(signature, &mut |digit, options| {
            digits.push((digit % options, options));
            digit % options
        });
        let number = digits
            .into_iter()
            .rfold(BigUint::from(1u8), |later, (digit, options)| later * options + digit);
        copy.parameters.clone_from(&self.parameters);
        (copy == *self).then(|| number.to_str_radix(RADIX))
    }

    pub(super) fn from_code(code: &str, signature: &Signature) -> Option<Self> {
        let mut rest = BigUint::parse_bytes(
            Some(code.as_bytes()).filter(|code| code.len() <= MAX_LETTERS)?,
            RADIX,
        )?;
        let mut case = Self::default();
        case.transfer(signature, &mut |_, options| {
            let digit = u64::try_from(&rest % options).unwrap_or(0);
            rest /= options;
            digit
        });
        // Every number ends in a 1, so that most mistakes in copying it show.
        (rest == BigUint::from(1u8) && case.work() as u64 <= EXTENTS).then_some(case)
    }

    /// Passes each choice through `choose`. Both writing and reading do this, so they cannot disagree.
    fn transfer(&mut self, signature: &Signature, choose: Choose<'_>) {
        for (extents, most) in
            [(&mut self.shape, MAX_RANK as u64 + 1), (&mut self.extents, LENGTHS)]
        {
            extents.resize(choose(extents.len() as u64, most) as usize, 0);
            extents
                .iter_mut()
                .for_each(|extent| *extent = choose(*extent as u64, EXTENTS) as usize);
        }
        self.operands.resize(choose(self.operands.len() as u64, LENGTHS) as usize, Leaf::PLAIN);
        for Leaf { dtype, form, data, computed } in &mut self.operands {
            one_of(dtype, DType::all(), choose);
            one_of(form, Form::ALL, choose);
            one_of(data, Data::ALL.into_iter().chain(Data::RARE), choose);
            one_of(computed, [false, true], choose);
        }
        one_of(&mut self.fused, self.operands.len().min(1)..=self.operands.len(), choose);
        let most_steps = if self.fused == 0 { 1 } else { LENGTHS };
        self.steps.resize(
            choose(self.steps.len() as u64, most_steps) as usize,
            (&functions::ADD, [0; 2]),
        );
        for (done, (function, others)) in self.steps.iter_mut().enumerate() {
            one_of(function, functions::ALL.iter().copied(), choose);
            others.iter_mut().for_each(|other| one_of(other, 0..self.fused + done, choose));
        }
        one_of(&mut self.is_taken, [false, true], choose);
        if !signature.is_elementwise {
            self.settings.get_or_insert_default().transfer(signature, choose);
        }
        for parameter in signature.parameters() {
            let mut value = self.parameters.get(parameter.name()).cloned();
            one_of(&mut value, or_none(parameter.trials.clone()), choose);
            self.set_parameter(parameter.name(), value.as_ref());
        }
        one_of(&mut self.output, or_none([Form::Dense, Form::Shifted, Form::Strided]), choose);
        self.seed = choose(self.seed >> 32, 1 << 32) << 32 | choose(self.seed % (1 << 32), 1 << 32);
    }
}

impl Settings {
    fn transfer(&mut self, signature: &Signature, choose: Choose<'_>) {
        let Self {
            axes,
            keepdims,
            skip_nan,
            given_mean,
            ddof,
            dtype,
            selection: Selection { weights, mask, groups, ranges },
        } = self;
        if signature.axes != AxisUse::None {
            let bits = choose(axes.iter().flatten().map(|axis| 1 << axis).sum(), 1 << MAX_RANK);
            *axes = Some((0..MAX_RANK as isize).filter(|axis| bits >> axis & 1 == 1).collect());
        }
        for flag in [keepdims, skip_nan, given_mean, mask] {
            one_of(flag, [false, true], choose);
        }
        one_of(ddof, 0..3, choose);
        one_of(dtype, or_none(DType::all()), choose);
        one_of(weights, or_none(DType::all()), choose);
        one_of(groups, or_none(GROUP_COUNTS), choose);
        one_of(ranges, or_none(RANGE_COUNTS), choose);
    }
}

/// Passes the choice of `value` among `options` through `choose`.
fn one_of<T: PartialEq>(value: &mut T, options: impl IntoIterator<Item = T>, choose: Choose<'_>) {
    let mut options: Vec<_> = options.into_iter().collect();
    let now = options.iter().position(|option| option == value).unwrap_or(0);
    *value = options.swap_remove(choose(now as u64, options.len() as u64) as usize);
}

fn or_none<T>(options: impl IntoIterator<Item = T>) -> impl Iterator<Item = Option<T>> {
    [None].into_iter().chain(options.into_iter().map(Some))
}

#[cfg(test)]
mod tests {
    use super::Case;
    use crate::conformance::Check;
    use crate::registry::Registry;

    #[test]
    fn any_generated_case_of_any_operation_comes_back_from_its_code() {
        let (mut registry, mut rng) = (Registry::empty(), fastrand::Rng::with_seed(0));
        crate::ops::register(&mut registry).unwrap();
        for operation in registry.operations() {
            let signature = registry.signature(operation).unwrap();
            for _ in 0..20 {
                let case = Case::generate(&mut rng, signature, &Check::new(operation)).unwrap();
                let code = case.code(signature).unwrap_or_else(|| panic!("{operation}: {case:?}"));
                assert_eq!(Case::from_code(&code, signature), Some(case));
            }
            assert_eq!(Case::from_code("12", signature), None);
        }
    }
}
