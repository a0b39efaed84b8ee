//! `Input`: the elements that a call works on, as operands and a straight-line program that computes on them.

use super::Operand;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::layout::{Layout, Shape, Slice, broadcast};
use crate::program::{Float64Slowness, Function, MAX_ARITY, Node, Program, Term};
use smallvec::SmallVec;

/// The elements that a call works on: a function of operands that are broadcast to one shape. The
/// simplest is one operand as it is.
#[derive(Debug)]
pub struct Input {
    pub(crate) operands: SmallVec<[Operand; 2]>,
    /// The nodes that read the operands and compute on them. The last one gives the elements.
    pub(crate) program: Program,
    pub(crate) shape: Shape,
}

// A derived `clone` would be copied into each of its hundreds of callers.
impl Clone for Input {
    #[inline(never)]
    fn clone(&self) -> Self {
        Self {
            operands: self.operands.clone(),
            program: self.program.clone(),
            shape: self.shape.clone(),
        }
    }
}

impl Input {
    /// An input with no operands and no nodes, to build on or to stand in for one that was moved out.
    pub(crate) fn empty() -> Self {
        Self { operands: SmallVec::new(), program: Program::default(), shape: Shape::new() }
    }

    /// The arrays and numbers that the input reads. If it applies a single function, they are that function's
    /// arguments in order, except that an array given twice is listed once.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// The shape that the operands are broadcast to.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The dtype of the elements.
    #[inline(never)]
    pub fn dtype(&self) -> DType {
        self.program.result().map_or(DType::Bool, Node::dtype)
    }

    /// Whether anything has to be computed, or decoded from an image, to get the elements.
    pub(crate) fn is_computed(&self) -> bool {
        let is_plain = |operand: &Operand| operand.is_stored() && !operand.is_image();
        self.program.steps() > 0 || !self.operands.iter().all(is_plain)
    }

    /// The one operand, if this input neither computes anything from it nor broadcasts it.
    pub fn as_operand(&self) -> Option<&Operand> {
        self.only_operand().filter(|operand| operand.shape() == self.shape())
    }

    /// The value, if this input is just a host number.
    pub fn as_number(&self) -> Option<Scalar> {
        self.only_operand()?.as_number()
    }

    /// Whether computing the elements takes f64 arithmetic.
    pub(crate) fn needs_float64(&self) -> bool {
        self.program.computes_in_f64()
    }

    /// The most loop passes that computing one element takes. Some drivers limit the total of an invocation.
    pub(crate) fn loop_passes(&self) -> u32 {
        self.program.cost().1
    }

    /// The simple operations that computing one element takes, as [`max_work`](crate::Capabilities::max_work) counts them
    /// on any device. So f64 counts as if it were done in software.
    pub fn work(&self) -> u32 {
        self.program.time(Float64Slowness::WORST)
    }

    /// The elements converted to `dtype`.
    #[must_use]
    #[inline(never)]
    pub fn cast(mut self, dtype: DType) -> Self {
        self.program.push(Node::Cast { argument: self.last_node(), dtype });
        self
    }

    /// The elements' bits, read as `dtype`. If that is bool, any byte but 0 is true.
    ///
    /// # Errors
    /// The sizes of the dtypes differ.
    pub fn bitcast(mut self, dtype: DType) -> Result<Self> {
        let own = self.dtype();
        if own.size() != dtype.size() {
            let cause =
                format!("it has {} bits, and {dtype} has {}", 8 * own.size(), 8 * dtype.size());
            return Err(Error::unsupported("bitcast", own, cause));
        }
        if own == dtype || !(own.is_float() || dtype.is_float()) {
            return Ok(self.cast(dtype));
        }
        self.round_to_its_dtype();
        self.program.push(Node::Bitcast { argument: self.last_node(), dtype });
        Ok(self)
    }

    /// The elements repeated to fill `shape`, by NumPy's rules.
    ///
    /// # Errors
    /// The input's shape does not broadcast to `shape`.
    pub fn broadcast_to(self, shape: &[usize]) -> Result<Self> {
        crate::layout::check_broadcast(&self.shape, shape)?;
        Ok(Self { shape: shape.into(), ..self })
    }

    /// The elements with a new axis of extent 1, which is `axis` of the result.
    ///
    /// # Errors
    /// There is no such place, or the rank would be too high.
    pub fn unsqueeze(self, axis: isize) -> Result<Self> {
        self.viewed(|layout| layout.unsqueeze(axis))
    }

    /// Part of `axis`.
    ///
    /// # Errors
    /// There is no such axis, or the step is zero.
    pub fn slice(self, axis: isize, slice: impl Into<Slice>) -> Result<Self> {
        let slice = slice.into();
        self.viewed(|layout| layout.slice(axis, slice))
    }

    /// The elements at one index of `axis`, without that axis.
    ///
    /// # Errors
    /// There is no such axis, or no such index.
    pub fn index(self, axis: isize, index: isize) -> Result<Self> {
        self.viewed(|layout| layout.index(axis, index))
    }

    /// The axes in the given order.
    ///
    /// # Errors
    /// `order` does not name each axis once.
    pub fn permute(self, order: impl AsRef<[isize]>) -> Result<Self> {
        self.viewed(|layout| layout.permute(order.as_ref()))
    }

    /// Every `step`-th run of `size` elements along `axis`, as a new last axis.
    ///
    /// # Errors
    /// As for [`Array::windows`](crate::Array::windows).
    pub fn windows(self, axis: isize, size: usize, step: usize) -> Result<Self> {
        self.viewed(|layout| layout.windows(axis, size, step))
    }

    /// A view of the elements. It runs the same program, on that view of each operand.
    pub(crate) fn viewed(self, view: impl Fn(&Layout) -> Result<Layout>) -> Result<Self> {
        self.viewed_by(&view)
    }

    /// [`Self::viewed`], compiled once for all its closures.
    fn viewed_by(mut self, view: &dyn Fn(&Layout) -> Result<Layout>) -> Result<Self> {
        let shape: Shape = view(&Layout::dense(&self.shape)?)?.shape().into();
        for operand in self.operands.iter_mut().filter(|operand| operand.layout.rank() > 0) {
            operand.layout = match operand.layout.lone_element(shape.len()) {
                Some(element) => element,
                None => view(&operand.layout.broadcast_to(&self.shape)?)?,
            };
        }
        Ok(Self { shape, ..self })
    }

    /// This vector as an input of `shape`, lying along `axis` and repeated along the other axes.
    pub(crate) fn laid_along(self, axis: usize, shape: &[usize]) -> Result<Self> {
        (axis + 1..shape.len())
            .try_fold(self, |vector, _| vector.unsqueeze(-1))?
            .broadcast_to(shape)
    }

    /// Applies `function`, with these elements as its first argument and `others` as the rest.
    ///
    /// # Errors
    /// The wrong number of arguments, or shapes or dtypes that do not go together.
    pub fn apply(self, function: &'static Function, others: &[Operand]) -> Result<Self> {
        Self::combined(function, [self].into_iter().chain(others.iter().cloned().map(Self::from)))
    }

    /// Applies `function` to `arguments`. If the function looks values up in a table, the table is the last
    /// argument, and must be a stored vector that fits one binding.
    ///
    /// # Errors
    /// As for [`Self::apply`].
    pub(crate) fn combined(
        function: &'static Function,
        arguments: impl IntoIterator<Item = Self>,
    ) -> Result<Self> {
        Self::of_function(function, arguments.into_iter().collect())
    }

    /// [`Self::combined`], compiled once for all sorts of lists.
    fn of_function(function: &'static Function, mut arguments: Vec<Self>) -> Result<Self> {
        let terms: Vec<_> = arguments.iter().map(|input| Term::Array(input.dtype())).collect();
        let compute = function.compute_dtype(&terms)?;
        if let Some(dtype) = function.table_dtype() {
            let last = &mut arguments[function.element_arity()];
            let table =
                last.as_operand().and_then(Operand::to_table).filter(|table| table.dtype == dtype);
            *last = table.ok_or_else(|| function.refusal_of_table(dtype))?.into();
        }
        let (mut all, mut roots) = (Self::empty(), [0; MAX_ARITY]);
        for (root, argument) in roots.iter_mut().zip(&arguments) {
            all.shape = broadcast(function.name(), &all.shape, argument.shape())?;
            *root = all.append(argument, argument.last_node());
        }
        all.program.apply(function, &roots[..arguments.len()], compute);
        Ok(all)
    }

    /// The arguments of the program's last step, each with the shape of its own operands.
    pub(crate) fn arguments(&self) -> Vec<Self> {
        let argument = |&root: &u32| {
            let mut part = Self::empty();
            part.append(self, root);
            // Operands that broadcast together do so in any subset too.
            let widen = |shape: Shape, operand: &Operand| {
                broadcast("map", &shape, operand.shape()).unwrap_or(shape)
            };
            Self { shape: part.operands.iter().fold(Shape::new(), widen), ..part }
        };
        self.program.result().map_or(&[][..], Node::arguments).iter().map(argument).collect()
    }

    /// Copies in the nodes of `other` that `root` depends on, and returns the position of the copy of `root`.
    pub(crate) fn append(&mut self, other: &Self, root: u32) -> u32 {
        let mut landed = vec![0; root as usize + 1];
        let roots = if other.program.nodes.is_empty() { &[][..] } else { &[root] };
        for at in other.program.reached_from(roots) {
            landed[at as usize] = match other.program.nodes[at as usize] {
                Node::Input { operand, .. } => self.read(&other.operands[operand as usize]),
                step => self.program.push(step.renumbered(|old| landed[old as usize])),
            };
        }
        landed[root as usize]
    }

    /// The node that reads the operand `read`. One is added only if no node reads the same view yet.
    pub(crate) fn read(&mut self, read: &Operand) -> u32 {
        let reads_it = |node: &Node| matches!(*node, Node::Input { operand, .. } if self.operands[operand as usize].is_same_view(read));
        match self.program.nodes.iter().position(reads_it) {
            Some(node) => node as u32,
            None => self.push_input(read.clone()),
        }
    }

    /// The one operand, if the program does nothing but read it. It may still be broadcast to the input's
    /// shape.
    fn only_operand(&self) -> Option<&Operand> {
        self.operands.first().filter(|_| self.program.nodes.len() == 1 && self.operands.len() == 1)
    }

    /// The number of buffers that a kernel binds to read this input.
    pub(crate) fn bindings(&self) -> usize {
        self.operands.iter().filter(|operand| operand.is_stored()).count()
    }

    /// The function that the program applies, if that is its only step.
    pub(crate) fn only_function(&self) -> Option<&'static Function> {
        match self.program.result()? {
            Node::Apply { function, .. } if self.program.steps() == 1 => Some(function),
            _ => None,
        }
    }

    /// The function that the program ends in, ignoring any casts after it.
    pub(crate) fn last_function(&self) -> Option<&'static Function> {
        let mut node = self.program.result()?;
        while let Node::Cast { argument, .. } = node {
            node = &self.program.nodes[*argument as usize];
        }
        if let Node::Apply { function, .. } = node { Some(function) } else { None }
    }

    /// Adds a step that rounds the elements to their dtype, if they are half floats. Those are computed in
    /// f32, and would otherwise be rounded only when stored.
    pub(crate) fn round_to_its_dtype(&mut self) {
        let (argument, dtype) = (self.last_node(), self.dtype());
        if self.program.result().is_some_and(|node| node.held_as() != dtype) {
            self.program.push(Node::Cast { argument, dtype });
        }
    }

    /// If the program applies a single function, lists the operands in the order of its arguments.
    /// `graph/lower.rs` lists an array before a number, even if the number is the earlier argument.
    pub(crate) fn put_operands_in_argument_order(&mut self) {
        if self.operands.len() < 2 || self.only_function().is_none() {
            return;
        }
        let Some((step, reads)) = self.program.nodes.split_last_mut() else { return };
        let (mut order, arguments) = (SmallVec::<[u32; MAX_ARITY]>::new(), step.arguments());
        for &argument in arguments {
            if let Node::Input { operand, .. } = reads[argument as usize]
                && !order.contains(&operand)
            {
                order.push(operand);
            }
        }
        if order.is_sorted() {
            return;
        }
        for read in reads {
            if let Node::Input { operand, .. } = read {
                *operand = order.iter().position(|old| old == operand).unwrap_or(0) as u32;
            }
        }
        self.operands = order.iter().map(|&old| self.operands[old as usize].clone()).collect();
    }

    /// The position of the program's last node, which gives the elements.
    pub(crate) fn last_node(&self) -> u32 {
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
    #[inline(never)]
    fn from(operand: Operand) -> Self {
        let mut expression = Self { shape: operand.shape().into(), ..Self::empty() };
        expression.push_input(operand);
        expression
    }
}
