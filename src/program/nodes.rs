//! A straight-line program over one element of each operand.

use super::{Function, MAX_ARITY, Mixed};
use crate::dtype::DType;
use smallvec::SmallVec;

/// One value of a program. Its arguments are positions of earlier nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// An element of the operand at this position.
    Input { operand: u32, dtype: DType },
    /// The argument's value, converted to `dtype`.
    Cast { argument: u32, dtype: DType },
    /// The argument's bits, read as `dtype`. The argument has the same size, and is held in its own
    /// dtype. Neither dtype is bool.
    Bitcast { argument: u32, dtype: DType },
    /// An element function of the first few `arguments`, which computes in the dtype `compute`.
    Apply {
        function: &'static Function,
        arguments: [u32; MAX_ARITY],
        compute: DType,
        /// How the arguments are passed, if one is an integer that `compute` would round and the
        /// function has a form that does not.
        mixed: Option<Mixed>,
    },
}

/// Nodes in an order that they can run in. The last is the result, unless a kernel names its roots.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    pub(crate) nodes: SmallVec<[Node; 3]>,
}

impl Node {
    pub(crate) fn arguments(&self) -> &[u32] {
        match self {
            Self::Input { .. } => &[],
            Self::Cast { argument, .. } | Self::Bitcast { argument, .. } => {
                std::slice::from_ref(argument)
            }
            Self::Apply { function, arguments, .. } => &arguments[..function.arity()],
        }
    }

    /// This node, with each argument moved to the new `position` of its old one.
    pub(crate) fn renumbered(mut self, position: impl Fn(u32) -> u32) -> Self {
        let arguments = match &mut self {
            Self::Input { .. } => &mut [],
            Self::Cast { argument, .. } | Self::Bitcast { argument, .. } => {
                std::slice::from_mut(argument)
            }
            Self::Apply { function, arguments, .. } => &mut arguments[..function.arity()],
        };
        arguments.iter_mut().for_each(|argument| *argument = position(*argument));
        self
    }

    /// The dtype that the node has when it is stored.
    pub(crate) fn dtype(&self) -> DType {
        match *self {
            Self::Input { dtype, .. } | Self::Cast { dtype, .. } | Self::Bitcast { dtype, .. } => {
                dtype
            }
            Self::Apply { function, compute, .. } => function.result_dtype(compute),
        }
    }

    /// The dtype that the node has inside a kernel, where the results of arithmetic on half floats
    /// stay f32.
    pub(crate) fn held_as(&self) -> DType {
        if matches!(self, Self::Apply { .. }) { self.dtype().arithmetic() } else { self.dtype() }
    }

    /// The node's cost and its loop passes.
    #[inline(never)]
    pub(crate) fn cost(&self) -> (u32, u32) {
        match self {
            Self::Input { .. } => (0, 0),
            Self::Cast { .. } | Self::Bitcast { .. } => (1, 0),
            Self::Apply { function, compute, mixed, .. } => {
                let plain = function.cost(*compute);
                mixed.map_or(plain, |mixed| mixed.cost(plain))
            }
        }
    }

    /// Whether the node does f64 arithmetic. Casts and mixed steps work on bits, and do none.
    pub(crate) fn computes_in_f64(&self) -> bool {
        matches!(*self, Self::Apply { function, compute: DType::F64, mixed: None, .. } if !function.is_on_bits)
    }
}

impl Program {
    /// Appends a node and returns its position.
    #[inline(never)]
    pub(crate) fn push(&mut self, node: Node) -> u32 {
        self.nodes.push(node);
        self.nodes.len() as u32 - 1
    }

    /// The node that would apply `function` to these nodes.
    pub(crate) fn applying(
        &self,
        function: &'static Function,
        given: &[u32],
        compute: DType,
    ) -> Node {
        let mut arguments = [0; MAX_ARITY];
        arguments[..given.len()].copy_from_slice(given);
        let mixed = match *given {
            [a, b] if function.mixes_exactly => {
                Mixed::of([a, b].map(|at| self.nodes[at as usize].dtype()), compute)
            }
            _ => None,
        };
        Node::Apply { function, arguments, compute, mixed }
    }

    /// Appends the node of [`Self::applying`], and returns its position.
    pub(crate) fn apply(
        &mut self,
        function: &'static Function,
        given: &[u32],
        compute: DType,
    ) -> u32 {
        self.push(self.applying(function, given, compute))
    }

    pub(crate) fn result(&self) -> Option<&Node> {
        self.nodes.last()
    }

    /// The position of a node that equals `node`, which is appended if there is none.
    pub(crate) fn find_or_push(&mut self, node: Node) -> u32 {
        let found = self.nodes.iter().position(|other| *other == node);
        found.map_or_else(|| self.push(node), |position| position as u32)
    }

    /// The positions of `roots` and of the nodes that they depend on, in rising order.
    pub(crate) fn reached_from(&self, roots: &[u32]) -> impl Iterator<Item = u32> + use<> {
        let end = roots.iter().max().map_or(0, |last| last + 1);
        let mut reached = vec![false; end as usize];
        roots.iter().for_each(|&root| reached[root as usize] = true);
        for (position, node) in self.nodes[..end as usize].iter().enumerate().rev() {
            if reached[position] {
                node.arguments().iter().for_each(|&argument| reached[argument as usize] = true);
            }
        }
        (0..end).filter(move |&position| reached[position as usize])
    }

    /// The nodes that `roots` depend on, in an order that they can run in, which takes each node's longest argument first. The
    /// short ones then wait in no temporary while that is worked out.
    pub(crate) fn longest_first(&self, roots: &[u32]) -> Vec<u32> {
        let mut lengths = Vec::<u32>::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let longest = node.arguments().iter().map(|&at| lengths[at as usize] + 1).max();
            lengths.push(longest.unwrap_or(0));
        }
        let (mut order, mut is_done) = (Vec::new(), vec![false; self.nodes.len()]);
        let mut pending = Vec::from_iter(roots.iter().rev().copied());
        while let Some(&position) = pending.last() {
            let arguments = self.nodes[position as usize].arguments().iter().rev().copied();
            let waiting = arguments.filter(|&at| !is_done[at as usize]);
            if let Some(longest) = waiting.max_by_key(|&at| lengths[at as usize]) {
                pending.push(longest);
            } else {
                let is_new = !std::mem::replace(&mut is_done[position as usize], true);
                order.extend(pending.pop().filter(|_| is_new));
            }
        }
        order
    }

    /// The cost of the steps that more than one of `roots` depend on.
    pub(crate) fn shared_cost(&self, roots: &[u32]) -> u32 {
        // For each node, the least and the greatest number of a root that depends on it.
        let mut users = vec![(usize::MAX, 0); self.nodes.len()];
        let widened = |a: (usize, usize), b: (usize, usize)| (a.0.min(b.0), a.1.max(b.1));
        for (number, &root) in roots.iter().enumerate() {
            users[root as usize] = widened(users[root as usize], (number, number));
        }
        for (position, node) in self.nodes.iter().enumerate().rev() {
            for &argument in node.arguments() {
                users[argument as usize] = widened(users[argument as usize], users[position]);
            }
        }
        let shared = self.nodes.iter().zip(users).filter(|(_, (least, most))| least < most);
        total_cost(shared.map(|(node, _)| node.cost())).0
    }

    /// The operand that is the table of `node`'s function, if that has one.
    pub(crate) fn table_of(&self, node: &Node) -> Option<u32> {
        let Node::Apply { function, .. } = node else { return None };
        match self.nodes[*node.arguments().get(function.element_arity())? as usize] {
            Node::Input { operand, .. } => Some(operand),
            _ => None,
        }
    }

    /// The cost and the loop passes of one element.
    pub(crate) fn cost(&self) -> (u32, u32) {
        total_cost(self.nodes.iter().map(Node::cost))
    }

    /// The number of nodes that compute something.
    pub(crate) fn steps(&self) -> usize {
        self.nodes.iter().filter(|node| !matches!(node, Node::Input { .. })).count()
    }

    pub(crate) fn computes_in_f64(&self) -> bool {
        self.nodes.iter().any(Node::computes_in_f64)
    }
}

/// Adds up pairs of a cost and loop passes, each half by itself.
pub(super) fn total_cost(each: impl Iterator<Item = (u32, u32)>) -> (u32, u32) {
    each.fold((0, 0), |a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)))
}
