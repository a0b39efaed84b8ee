//! The directed calls of a check. Each starts from a plain call that the candidate takes, and changes one thing.

use super::case::{Case, Form, Leaf};
use super::data::Data;
use super::examination::Examination;
use super::{Check, Failure, trial};
use crate::dtype::DType;
use std::collections::BTreeSet;

/// The ranks of the plain calls, from the most useful on.
const RANKS: [usize; 4] = [2, 3, 1, 4];
/// The plain calls of an algorithm as it is. Each further variant gets the first alone.
const MAX_TEMPLATES: usize = 3;
/// The extents of a plain call, from its last axis back. They are odd and all differ, so that no two can be swapped unnoticed.
const PLAIN_EXTENTS: [usize; 4] = [7, 5, 3, 2];
/// The extent of a plain call that its first input does not have.
const PLAIN_FURTHER_EXTENT: usize = 9;
/// Lengths that are tried whatever a kernel's sizes: none, and those around a quad.
const SHORT_LENGTHS: [usize; 6] = [0, 1, 2, 3, 4, 5];
/// The most that all the extents of a directed call multiply to, which bounds its reference's time.
const MAX_WORK: usize = 1 << 19;

/// A change to a case.
type Change<'a> = Box<dyn Fn(&mut Case) + 'a>;

impl Examination<'_> {
    /// Makes the directed calls.
    pub(super) fn directed(&mut self, check: &Check) -> Result<(), Failure> {
        let templates = self.templates(check);
        let Some(first) = templates.first() else { return Ok(()) };
        let ragged = self.lengths(check, first, &SHORT_LENGTHS)?;
        for template in &templates[1..] {
            self.lengths(check, template, &SHORT_LENGTHS)?;
        }
        self.each(check, &ragged, self.of_dtypes_and_layouts(check, &ragged))?;
        self.each(check, &ragged, self.of_values())?;
        let (variants, is_built_in) = trial::variants(self.gpu, check, first).unwrap_or_default();
        for variant in
            variants.iter().filter(|variant| !variant.is_plain() && check.variant.is_plain())
        {
            let varied = check.clone().varied(variant);
            // A variant that takes only some shapes needs a template of its own. One that the device cannot run takes none.
            let template = if self.judge(&varied, first)? {
                Some(first.clone())
            } else {
                self.templates(&varied).into_iter().next()
            };
            let Some(template) = template else { continue };
            // Each length could build a pipeline for a built-in walk, and the library's own tests have tried those.
            let ragged = match is_built_in {
                false => self.lengths(&varied, &template, &[1])?,
                true if template == *first => ragged.clone(),
                true => template,
            };
            let strided = |case: &mut Case| {
                case.operands.iter_mut().for_each(|leaf| leaf.form = Form::Strided);
                case.output = Some(Form::Strided);
            };
            self.each(
                &varied,
                &ragged,
                self.of_values().into_iter().chain([Box::new(strided) as Change<'_>]),
            )?;
        }
        Ok(())
    }

    /// Plain calls of different ranks that the candidate takes.
    fn templates(&self, check: &Check) -> Vec<Case> {
        let taken = self.starting_points(check);
        let worth = |case: &&Case| {
            let has_axes = case
                .settings
                .as_ref()
                .and_then(|settings| settings.axes.as_ref())
                .is_none_or(|axes| !axes.is_empty());
            (has_axes, case.has_only_arrays(), !case.shape.contains(&0))
        };
        let of_rank =
            |rank: &usize| taken.iter().filter(|case| case.shape.len() == *rank).max_by_key(worth);
        let mut chosen: Vec<_> = RANKS.iter().filter_map(of_rank).take(MAX_TEMPLATES).collect();
        chosen.extend(taken.first().filter(|_| chosen.is_empty()));
        chosen.into_iter().map(|case| self.plain(check, case.clone())).collect()
    }

    /// `case` with all that is unusual taken out, as far as the candidate still takes it. Its data shows any element that is misplaced.
    fn plain(&self, check: &Check, mut case: Case) -> Case {
        let mut changes: Vec<Change<'_>> = Vec::new();
        for axis in (0..case.shape.len()).filter(|_| check.shapes.is_empty()) {
            changes.push(Box::new(move |case| {
                case.shape[axis] =
                    PLAIN_EXTENTS.get(case.shape.len() - 1 - axis).copied().unwrap_or(1)
            }));
        }
        let further = trial::describe(self.gpu, check, &case).map_or(0, |call| call.extents.len());
        changes.push(Box::new(move |case| case.extents = vec![PLAIN_FURTHER_EXTENT; further]));
        changes.push(Box::new(|case| (case.steps, case.is_taken) = Default::default()));
        changes.push(Box::new(|case| case.output = Some(Form::Dense)));
        changes.push(Box::new(Case::drop_options));
        changes.push(of_leaves(|leaf| leaf.data = Data::Uniform));
        changes.push(of_leaves(|leaf| (leaf.form, leaf.computed) = (Form::Dense, false)));
        changes.extend(
            check.dtypes.contains(&DType::F32).then(|| of_leaves(|leaf| leaf.dtype = DType::F32)),
        );
        for parameter in self.signature.parameters() {
            let first = parameter.trials.first().filter(|_| parameter.is_required());
            changes.push(Box::new(move |case| case.set_parameter(parameter.name(), first)));
        }
        for change in changes {
            let plainer = case.changed(change);
            if plainer != case && trial::describe(self.gpu, check, &plainer).is_some() {
                case = plainer;
            }
        }
        case
    }

    /// Gives each extent of `template` in turn the lengths around each of the candidate's edges, and those of `also`. Then it gives them to
    /// all extents at once. Returns a call that passed and ends in a part of a tile on each axis, if any did, or else the template.
    fn lengths(&mut self, check: &Check, template: &Case, also: &[usize]) -> Result<Case, Failure> {
        let mut ragged = template.clone();
        if !check.shapes.is_empty() {
            return Ok(ragged);
        }
        let edges = trial::edges(self.gpu, check, template)
            .into_iter()
            .filter(|edge| (2..MAX_WORK).contains(edge));
        let edges: BTreeSet<_> = edges.collect();
        // The last has a whole tile or piece between two others.
        let around = |edge: usize| [edge - 1, edge, edge + 1, 2 * edge + 1];
        let lengths: BTreeSet<_> =
            edges.iter().flat_map(|&edge| around(edge)).chain(also.iter().copied()).collect();
        let mut passed = BTreeSet::new();
        for &length in &lengths {
            for position in 0..template.extent_count() {
                let case = template.changed(|case| *case.extent_mut(position) = length);
                if case.work() <= MAX_WORK && self.judge(check, &case)? {
                    passed.insert(length);
                }
            }
        }
        for length in edges.iter().flat_map(|&edge| [edge, edge + 1]).collect::<BTreeSet<_>>() {
            let case = template.changed(|case| {
                (0..case.extent_count()).for_each(|position| *case.extent_mut(position) = length)
            });
            if case.work() <= MAX_WORK / 8 && self.judge(check, &case)? {
                ragged = case;
            }
        }
        self.tally.edges.extend(
            edges.into_iter().filter(|edge| passed.contains(edge) && passed.contains(&(edge + 1))),
        );
        Ok(ragged)
    }

    /// The changes that each build a pipeline: to a dtype, and to the layout of an operand or of the outputs.
    fn of_dtypes_and_layouts<'c>(&self, check: &'c Check, template: &Case) -> Vec<Change<'c>> {
        let mut changes: Vec<_> =
            check.dtypes.iter().map(|&dtype| of_leaves(move |leaf| leaf.dtype = dtype)).collect();
        for position in 0..template.operands.len() {
            for form in [Form::Shifted, Form::Strided, Form::Broadcast, Form::Virtual] {
                changes.push(Box::new(move |case| case.operands[position].form = form));
            }
        }
        for output in [None, Some(Form::Shifted), Some(Form::Strided)] {
            changes.push(Box::new(move |case| case.output = output));
        }
        changes
    }

    /// The changes to the data, and to each parameter.
    fn of_values(&self) -> Vec<Change<'static>> {
        let mut changes: Vec<_> = Data::ALL
            .into_iter()
            .chain([Data::Gaps])
            .map(|data| of_leaves(move |leaf| leaf.data = data))
            .collect();
        for parameter in self.signature.parameters() {
            let (name, unset) = (parameter.name(), (!parameter.is_required()).then_some(None));
            for value in parameter.trials.iter().cloned().map(Some).chain(unset) {
                changes.push(Box::new(move |case| case.set_parameter(name, value.as_ref())));
            }
        }
        changes
    }

    /// Judges `template` with each of the `changes` in turn.
    fn each<'c>(
        &mut self,
        check: &Check,
        template: &Case,
        changes: impl IntoIterator<Item = Change<'c>>,
    ) -> Result<(), Failure> {
        changes
            .into_iter()
            .try_for_each(|change| self.judge(check, &template.changed(change)).map(drop))
    }
}

/// The change that makes `change` to every operand.
fn of_leaves<'a>(change: impl Fn(&mut Leaf) + 'a) -> Change<'a> {
    Box::new(move |case| case.operands.iter_mut().for_each(&change))
}
