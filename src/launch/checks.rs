//! Finds indices that are out of range, as steps of an expression.
//!
//! A **fault** is a u32 node: the code of an error, or 0. It follows its element through the expression, so that a
//! branch which `select` leaves out takes its faults with it. A last step, the **report**, passes the element on, and
//! notes the fault for the host. So any kernel that computes the expression also checks it.

use super::{Indexing, Input, Operand, Storage};
use crate::device::Buffer;
use crate::dtype::DType::{self, *};
use crate::dtype::Scalar;
use crate::error::Error;
use crate::layout::Layout;
use crate::link::{Shader, built_in};
use crate::program::Reference;
use crate::program::{Function, Node};

static CHECKS: Shader = built_in!("operand/checks");
static SHADERS: [&Shader; 1] = [&CHECKS];

const fn step(
    name: &'static str,
    arguments: &'static [DType],
    result: DType,
    own: Reference,
) -> Function {
    Function::fixed(name, (arguments, result), &SHADERS, own)
}

/// The two marks pass their argument on unchanged. They mark the position of a `take` that is to be checked, until its call is dispatched.
static MARK_OF_SLICES: Function = step("checked_position", &[U64], U64, |x, _| x[0]);
static MARK_OF_ELEMENTS: Function = step("checked_position", &[U64], U64, |x, _| x[0]);

static FAULT_OF_POSITION: Function = step("fault_of_position", &[U64, U32], U32, |x, _| {
    fault_unless(x[0].to_integer() <= i64::MAX.into(), x[1])
});
static FAULT_OF_UNSIGNED: Function = step("fault_of_unsigned", &[U64, U64, U32], U32, past_end);
static FAULT_OF_SIGNED_KEY: Function = step("fault_of_signed_key", &[I64, U64, U32], U32, past_end);
static FAULT_OF_SIGNED_INDEX: Function =
    step("fault_of_signed_index", &[I64, U64, U32], U32, |x, _| {
        fault_unless(Bound::Indices(x[1].to_integer() as usize).admits(x[0]), x[2])
    });
static IS_IN_GROUP: Function =
    step("is_in_group", &[U64, U64], Bool, |x, _| (x[0].to_integer() < x[1].to_integer()).into());
static FAULT_IF: Function =
    step("fault_if", &[Bool, U32], U32, |x, _| fault_unless(!x[0].to_bool(), x[1]));
static FAULT_UNLESS: Function =
    step("fault_unless", &[Bool, U32], U32, |x, _| fault_unless(x[0].to_bool(), x[1]));
static EARLIER_FAULT: Function =
    step("earlier_fault", &[U32, U32], U32, |x, _| x[usize::from(!x[0].to_bool())]);

macro_rules! report_of {
    ($own:expr; $($dtype:ident)*) => {
        match $own {
            $($dtype => {
                static REPORT: Function = step("report", &[$dtype, U32, Bool], $dtype, |x, _| x[0]).on_bits(true);
                &REPORT
            })*
        }
    };
}

fn fault_unless(is_fine: bool, code: Scalar) -> Scalar {
    if is_fine { 0.into() } else { code }
}

fn past_end(x: &[Scalar], _: DType) -> Scalar {
    fault_unless(x[0].to_integer() < x[1].to_integer(), x[2])
}

/// What the integers of an input must stay within.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bound {
    /// An axis of this extent, counted from either end.
    Indices(usize),
    /// This many groups. A negative key is no mistake: it stands for no group.
    Keys(usize),
}

impl Bound {
    pub(crate) fn admits(self, value: Scalar) -> bool {
        let value = value.to_integer();
        match self {
            Self::Indices(extent) => (-(extent as i128)..extent as i128).contains(&value),
            Self::Keys(groups) => value < groups as i128,
        }
    }

    /// The error of a call of `operation` that does not stay within the bound.
    pub(crate) fn error(self, operation: &str) -> Error {
        let operation = operation.to_owned();
        match self {
            Self::Indices(_) => Error::IndexOutOfRange { operation },
            Self::Keys(_) => Error::KeyOutOfRange { operation },
        }
    }
}

/// The kind of `take` that `node` marks, if it is a mark.
fn marked(node: &Node) -> Option<Indexing> {
    match *node {
        Node::Apply { function, .. } if *function == MARK_OF_SLICES => Some(Indexing::Slices),
        Node::Apply { function, .. } if *function == MARK_OF_ELEMENTS => Some(Indexing::Elements),
        _ => None,
    }
}

impl Input {
    /// Appends a copy of the node `position`, which asks for a check.
    pub(super) fn push_mark(&mut self, position: u32, indexing: Indexing) -> u32 {
        let mark = if indexing == Indexing::Slices { &MARK_OF_SLICES } else { &MARK_OF_ELEMENTS };
        self.program.apply(mark, &[position], U64)
    }

    /// Whether this input has a `take` that asks for a check.
    pub(crate) fn has_marks(&self) -> bool {
        self.program.nodes.iter().any(|node| marked(node).is_some())
    }

    /// Removes every request for a check. The elements stay the same.
    pub(crate) fn remove_marks(&mut self) {
        for node in self.program.nodes.iter_mut().filter(|node| marked(node).is_some()) {
            *node = Node::Cast { argument: node.arguments()[0], dtype: U64 };
        }
    }

    /// Replaces the marks by steps that find their faults. Returns, for each original node, the fault that reaches it.
    pub(crate) fn push_faults(&mut self, code_of: impl Fn(Error) -> u32) -> Vec<Option<u32>> {
        let mut faults = Vec::<Option<u32>>::new();
        for at in 0..self.program.nodes.len() {
            let node = self.program.nodes[at];
            let mut arriving: Vec<_> =
                node.arguments().iter().map(|&argument| faults[argument as usize]).collect();
            if let Some(indexing) = marked(&node) {
                let code = code_of(Error::IndexOutOfRange { operation: indexing.name().into() });
                let arguments = [node.arguments()[0], self.push_input(Operand::number(code, U32))];
                arriving.push(Some(self.program.apply(&FAULT_OF_POSITION, &arguments, U32)));
            }
            if let Node::Apply { function, arguments: [condition, ..], .. } = node
                && function.is_choice()
            {
                for (branch, guard) in [(1, &FAULT_IF), (2, &FAULT_UNLESS)] {
                    // The condition's own fault counts on either branch.
                    arriving[branch] = arriving[branch]
                        .filter(|&fault| Some(fault) != arriving[0])
                        .map(|fault| self.program.apply(guard, &[condition, fault], U32));
                }
            }
            faults.push(arriving.into_iter().flatten().reduce(|earlier, later| {
                if earlier == later {
                    earlier
                } else {
                    self.program.apply(&EARLIER_FAULT, &[earlier, later], U32)
                }
            }));
        }
        self.remove_marks();
        faults
    }

    /// Appends the fault that is `code` where the integer `node` is outside `bound`.
    pub(crate) fn push_fault_outside(&mut self, node: u32, bound: Bound, code: u32) -> u32 {
        let (of_signed, end) = match bound {
            Bound::Indices(extent) => (&FAULT_OF_SIGNED_INDEX, extent),
            Bound::Keys(groups) => (&FAULT_OF_SIGNED_KEY, groups),
        };
        let is_signed = self.program.nodes[node as usize].dtype().is_signed_integer();
        let [end, code] = [Operand::number(end as u64, U64), Operand::number(code, U32)]
            .map(|number| self.push_input(number));
        let function = if is_signed { of_signed } else { &FAULT_OF_UNSIGNED };
        self.program.apply(function, &[node, end, code], U32)
    }

    /// Appends the fault that is `fault` where none of the `conditions`, which broadcast to this shape, is zero.
    pub(crate) fn push_fault_under(&mut self, conditions: Vec<Self>, mut fault: u32) -> u32 {
        for mut condition in conditions {
            condition.remove_marks();
            let condition = self.append(&condition, condition.last_node());
            fault = self.program.apply(&FAULT_IF, &[condition, fault], U32);
        }
        fault
    }

    /// Reads these elements as keys, and gives whether each names one of the `groups`.
    pub(crate) fn within_groups(mut self, groups: usize) -> Self {
        let arguments = [self.last_node(), self.push_input(Operand::number(groups as u64, U64))];
        self.program.apply(&IS_IN_GROUP, &arguments, Bool);
        self
    }

    /// Appends a copy of the node `value`, whose computing reports `fault` in `word`.
    pub(crate) fn push_report(&mut self, value: u32, fault: u32, word: &Buffer) -> u32 {
        let storage = Storage::Faults(word.clone());
        let is_element = self.read(&Operand { storage, layout: Layout::single(), dtype: Bool });
        let dtype = self.program.nodes[value as usize].dtype();
        let report = report_of!(dtype; Bool I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64);
        self.program.apply(report, &[value, fault, is_element], dtype)
    }

    /// An expression that does nothing but report `fault`.
    pub(crate) fn only_report(&self, fault: u32, word: &Buffer) -> Self {
        let mut alone = Self { shape: self.shape.clone(), ..Self::empty() };
        let fault = alone.append(self, fault);
        alone.push_report(fault, fault, word);
        alone
    }
}
