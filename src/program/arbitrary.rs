//! Generated programs, for property tests.

use super::{Function, MAX_ARITY, Node, Program, Typing};
use crate::dtype::DType;
use proptest::prelude::*;
use proptest::sample::Index;

const fn function(name: &'static str, arity: usize) -> Function {
    Function::new(name, arity, Typing::Float, &[], |arguments, _| arguments[0])
}

/// They have no code, as planning needs only their arities and costs.
static FUNCTIONS: [Function; 6] = [
    function("unary", 1),
    function("binary", 2),
    function("ternary", 3),
    function("costly", 2).costing(150),
    function("looping", 2).looping(400),
    function("pinned", 2),
];

/// Whether `function` is the one that tests may ask to run alone.
pub(crate) fn is_pinned(function: &'static Function) -> bool {
    function.name() == "pinned"
}

/// A program whose last node uses all others, some of them several times. Its `n`th input reads
/// operand `n`.
pub(crate) fn program() -> impl Strategy<Value = Program> {
    // An argument is any earlier node, or else the latest unused one, or else a new input.
    let argument = prop::option::weighted(0.15, any::<Index>());
    let step = (0..FUNCTIONS.len(), prop::array::uniform3((argument, any::<bool>())));
    prop::collection::vec(step, 1..25).prop_map(|steps| {
        let (mut program, mut unused, mut operands) = (Program::default(), Vec::new(), 0..);
        for (function, choices) in steps {
            let (function, mut arguments) = (&FUNCTIONS[function], [0; MAX_ARITY]);
            for (argument, (shared, is_new)) in
                arguments.iter_mut().zip(choices).take(function.arity())
            {
                *argument = match shared {
                    Some(index) if !program.nodes.is_empty() => {
                        index.index(program.nodes.len()) as u32
                    }
                    _ if !is_new && !unused.is_empty() => unused.pop().unwrap(),
                    _ => program
                        .push(Node::Input { operand: operands.next().unwrap(), dtype: DType::F32 }),
                };
            }
            unused.push(program.push(Node::Apply {
                function,
                arguments,
                compute: DType::F32,
                mixed: None,
            }));
        }
        while let [.., left, right] = unused[..] {
            let (function, arguments) = (&FUNCTIONS[1], [left, right, 0, 0]);
            unused.truncate(unused.len() - 2);
            unused.push(program.push(Node::Apply {
                function,
                arguments,
                compute: DType::F32,
                mixed: None,
            }));
        }
        program
    })
}
