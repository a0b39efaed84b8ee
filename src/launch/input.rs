//! A program with its operands.

use super::Operand;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::layout::{Shape, broadcast};
use crate::program::{Function, MAX_ARITY, Node, Program, Term};
use smallvec::SmallVec;

/// The elements that a call works on: a function of operands that are broadcast to one shape. The
/// simplest is one operand as it is.
#[derive(Clone, Debug)]
pub struct Input {
    pub(crate) operands: SmallVec<[Operand; 2]>,
    pub(crate) program: Program,
    pub(crate) shape: Shape,
}

impl Input {
    pub(crate) fn empty() -> Self {
        Self { operands: SmallVec::new(), program: Program::default(), shape: Shape::new() }
    }

    /// The operands, in the order of their first use. Those of a single function are its arguments,
    /// except that an array given twice is listed once.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// The shape that the operands are broadcast to.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The dtype of the elements.
    pub fn dtype(&self) -> DType {
        self.program.result().map_or(DType::Bool, Node::dtype)
    }

    /// Whether anything has to be computed to get the elements.
    pub fn is_computed(&self) -> bool {
        self.program.steps() > 0 || !self.operands.iter().all(Operand::is_stored)
    }

    /// Whether computing the elements needs a device with f64.
    pub fn needs_float64(&self) -> bool {
        self.program.computes_in_f64()
    }

    /// The elements converted to `dtype`.
    #[must_use]
    pub fn cast(mut self, dtype: DType) -> Self {
        let argument = self.last_node();
        self.program.push(Node::Cast { argument, dtype });
        self
    }

    /// `function` of these elements and then those of `others`.
    ///
    /// # Errors
    /// The wrong number of arguments, or shapes or dtypes that do not go together.
    pub fn apply(mut self, function: &'static Function, others: &[Operand]) -> Result<Self> {
        if function.table_dtype().is_some() {
            return Err(Error::invalid(
                function.name(),
                "a function with a table is applied to an `Expr`",
            ));
        }
        let dtypes = [self.dtype()].into_iter().chain(others.iter().map(Operand::dtype));
        let compute = function.compute_dtype(&dtypes.map(Term::Array).collect::<Vec<_>>())?;
        let mut arguments = [self.last_node(); MAX_ARITY];
        for (argument, other) in arguments[1..].iter_mut().zip(others) {
            self.shape = broadcast(function.name(), &self.shape, other.shape())?;
            *argument = self.push_input(other.clone());
        }
        self.program.push(Node::Apply { function, arguments, compute });
        Ok(self)
    }

    fn last_node(&self) -> u32 {
        self.program.nodes.len().saturating_sub(1) as u32
    }

    /// Appends a node that reads `operand`, and returns its position.
    pub(crate) fn push_input(&mut self, operand: Operand) -> u32 {
        let node = Node::Input { operand: self.operands.len() as u32, dtype: operand.dtype };
        self.operands.push(operand);
        self.program.push(node)
    }
}

impl From<Operand> for Input {
    fn from(operand: Operand) -> Self {
        let mut expression = Self { shape: operand.shape().into(), ..Self::empty() };
        expression.push_input(operand);
        expression
    }
}
