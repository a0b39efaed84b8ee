//! Writes the bodies of a kernel's placeholders. Each is nothing but calls, or a choice among calls.

use super::linker::{Callee, Linker, Unit, bare};
use super::{Constants, Elements, Root, Shader, built_in, cast};
use crate::dtype::DType;
use crate::error::Result;
use crate::program::{MIXED, Node, Program};
use rspirv::dr::{Block, Instruction, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{Op, SelectionControl, Word};
use rustc_hash::FxHashMap;

static CASTS: Shader = built_in!("operand/casts");

/// A SPIR-V value.
#[derive(Clone, Copy)]
struct Value {
    id: Word,
    kind: Word,
}

/// The function to call where a switch meets `value`.
pub(super) struct Case {
    pub(super) value: u32,
    pub(super) callee: Callee,
}

pub(super) struct GlueWriter<'a> {
    linker: &'a mut Linker,
    casts: Unit,
    libraries: FxHashMap<&'static Shader, Unit>,
    uint: Word,
    bits: Word,
    body: Vec<Instruction>,
}

impl<'a> GlueWriter<'a> {
    pub(super) fn new(linker: &'a mut Linker) -> Result<Self> {
        let casts = linker.open(&CASTS, Constants::new(), 0)?;
        let (uint, bits) = (linker.uint_type(), linker.bits_type());
        Ok(Self { linker, casts, libraries: FxHashMap::default(), uint, bits, body: Vec::new() })
    }

    /// Makes `placeholder` pass its arguments to each of `callees` in turn.
    pub(super) fn call_each(&mut self, placeholder: &'static str, callees: &[Callee]) {
        let Some(first) = callees.first() else { return self.linker.undefine(placeholder) };
        let sequence = self.sequence(first, callees);
        self.linker.define(placeholder, &sequence);
    }

    /// A function like `model`, which returns nothing, that calls each of `callees` in turn.
    pub(super) fn sequence(&mut self, model: &Callee, callees: &[Callee]) -> Callee {
        let params = self.parameters_of(model);
        for callee in callees {
            self.emit_call(callee, &params);
        }
        self.body.push(bare(Op::Return, vec![]));
        self.end_function(model.result, &params, Vec::new())
    }

    /// Makes `placeholder` choose a case by its first argument, and pass the others on. For any other
    /// value it does nothing, and gives zero.
    pub(super) fn switch(&mut self, placeholder: &'static str, cases: &[Case]) {
        let Some(Case { callee: model, .. }) = cases.first() else { return };
        let (selector, passed) = (self.parameter(self.uint), self.parameters_of(model));
        let is_void = model.result == self.linker.type_id(Op::TypeVoid, vec![]);
        let no_case = self.linker.fresh_id();
        let (mut targets, mut blocks) = (vec![IdRef(selector.id), IdRef(no_case)], Vec::new());
        for case in cases {
            let label = self.linker.fresh_id();
            targets.extend([LiteralBit32(case.value), IdRef(label)]);
            let result = self.emit_call(&case.callee, &passed);
            self.emit_return((!is_void).then_some(result.id));
            blocks.push(self.end_block(label));
        }
        let zero = (!is_void).then(|| self.linker.zero(model.result));
        self.emit_return(zero);
        blocks.push(self.end_block(no_case));

        let merge = vec![IdRef(no_case), Operand::SelectionControl(SelectionControl::NONE)];
        self.body.extend([bare(Op::SelectionMerge, merge), bare(Op::Switch, targets)]);
        let switch = self.end_function(model.result, &[&[selector], &passed[..]].concat(), blocks);
        self.linker.define(placeholder, &switch);
    }

    /// Defines `vka_element` as the first root, and `vka_later_element` as the others. `inputs` give the
    /// program's operands.
    pub(super) fn elements(&mut self, elements: &Elements, inputs: &[Callee]) -> Result<()> {
        let mut cases = Vec::new();
        for (value, &root) in (0..).zip(&elements.roots) {
            cases.push(Case { value, callee: self.root(&elements.program, root, inputs)? });
        }
        if let Some(first) = cases.first() {
            self.linker.define("vka_element", &first.callee);
        }
        if cases.len() > 1 {
            self.switch("vka_later_element", &cases[1..]);
        }
        Ok(())
    }

    /// A function of a lane, with one call for each node that `root` depends on.
    fn root(&mut self, program: &Program, root: Root, inputs: &[Callee]) -> Result<Callee> {
        let lane = self.parameter(self.uint);
        let mut values = FxHashMap::<u32, (Value, DType)>::default();
        for position in program.reached_from(root.node) {
            let node = &program.nodes[position as usize];
            let value = match *node {
                Node::Input { operand, dtype } => {
                    let raw = self.emit_call(&inputs[operand as usize], &[lane]);
                    self.extend_sign(raw, dtype)?
                }
                Node::Cast { argument, dtype } => self.convert(values[&argument], dtype)?,
                Node::Bitcast { argument, dtype } => {
                    let raw = self.chain(values[&argument].0, cast::zero_extending(dtype))?;
                    self.extend_sign(raw, dtype)?
                }
                Node::Apply { function, arguments, compute, mixed: Some(mixed) } => {
                    let [first, second] =
                        [0, 1].map(|at| self.convert(values[&arguments[at]], mixed.0[at]));
                    let unit = self.linker.open(
                        &MIXED,
                        mixed.constants(compute).into_iter().collect(),
                        0,
                    )?;
                    self.libraries.insert(&MIXED, unit);
                    self.call(&MIXED, &format!("{}_mixed", function.name()), &[first?, second?])?
                }
                Node::Apply { function, compute, .. } => {
                    let (mut arguments, mut any_kept) = (Vec::new(), None);
                    for (position, &at) in
                        node.arguments()[..function.element_arity()].iter().enumerate()
                    {
                        let kept = function.kept_integer(position, values[&at].1, compute);
                        any_kept = any_kept.or(kept);
                        let wanted = kept.unwrap_or(function.argument_dtype(position, compute));
                        arguments.push(self.convert(values[&at], wanted)?);
                    }
                    let (shader, symbol) = function.symbol(compute, any_kept)?;
                    if let Some(table) = program.table_of(node) {
                        // A copy of the library of its own, whose placeholder reads this table.
                        self.linker.define("vka_table", &inputs[table as usize]);
                        self.libraries.remove(shader);
                    }
                    let result = self.call(shader, &symbol, &arguments)?;
                    self.chain(result, cast::wrapping(node.dtype()))?
                }
            };
            values.insert(position, (value, node.held_as()));
        }
        self.return_converted(lane, values[&root.node], root.dtype)
    }

    /// Makes `placeholder` convert its argument.
    pub(super) fn conversion(
        &mut self,
        placeholder: &'static str,
        from: DType,
        to: DType,
    ) -> Result<()> {
        let argument = self.parameter(self.bits);
        let conversion = self.return_converted(argument, (argument, from), to)?;
        self.linker.define(placeholder, &conversion);
        Ok(())
    }

    /// The same for an argument that comes straight from memory.
    pub(super) fn conversion_of_loaded(
        &mut self,
        placeholder: &'static str,
        from: DType,
        to: DType,
    ) -> Result<()> {
        let raw = self.parameter(self.bits);
        let value = self.extend_sign(raw, from)?;
        let conversion = self.return_converted(raw, (value, from), to)?;
        self.linker.define(placeholder, &conversion);
        Ok(())
    }

    /// Loads fill the upper bits with zeros.
    fn extend_sign(&mut self, raw: Value, dtype: DType) -> Result<Value> {
        if dtype.is_signed_integer() { self.chain(raw, cast::wrapping(dtype)) } else { Ok(raw) }
    }

    /// Ends a function of `param`, which gives `value` as the bits of a `to`.
    fn return_converted(
        &mut self,
        param: Value,
        value: (Value, DType),
        to: DType,
    ) -> Result<Callee> {
        let converted = self.convert(value, to)?;
        let bits = self.retype(converted, self.bits, &CASTS)?;
        self.emit_return(Some(bits.id));
        Ok(self.end_function(self.bits, &[param], Vec::new()))
    }

    fn convert(&mut self, (value, from): (Value, DType), to: DType) -> Result<Value> {
        self.chain(value, cast::functions(from, to))
    }

    fn chain(&mut self, value: Value, casts: Vec<String>) -> Result<Value> {
        casts.iter().try_fold(value, |value, cast| self.call(&CASTS, cast, &[value]))
    }

    /// Calls a library function, reinterpreting each argument as the type that it declares.
    fn call(&mut self, shader: &'static Shader, name: &str, arguments: &[Value]) -> Result<Value> {
        let unit = match self.libraries.get(shader) {
            Some(&unit) => unit,
            None => self.linker.open(shader, Constants::new(), 0)?,
        };
        self.libraries.insert(shader, unit);
        let callee = self.linker.import(unit, name)?;
        if callee.params.len() != arguments.len() {
            return Err(
                shader.invalid(format!("`{name}` must take {} parameters", arguments.len()))
            );
        }
        let retyped =
            arguments.iter().zip(&callee.params).map(|(&a, &kind)| self.retype(a, kind, shader));
        let retyped = retyped.collect::<Result<Vec<_>>>()?;
        self.type_name(callee.result, shader)?;
        Ok(self.emit_call(&callee, &retyped))
    }

    fn retype(&mut self, mut value: Value, kind: Word, shader: &Shader) -> Result<Value> {
        if value.kind != kind && value.kind != self.bits {
            let name = format!("bits_from_{}", self.type_name(value.kind, shader)?);
            let pack = self.linker.import(self.casts, &name)?;
            value = self.emit_call(&pack, &[value]);
        }
        if value.kind != kind {
            let name = format!("{}_from_bits", self.type_name(kind, shader)?);
            let unpack = self.linker.import(self.casts, &name)?;
            value = self.emit_call(&unpack, &[value]);
        }
        Ok(value)
    }

    fn type_name(&self, kind: Word, shader: &Shader) -> Result<&'static str> {
        let definition = self.linker.definition(kind);
        match definition.map(|found| (found.class.opcode, &found.operands[..])) {
            _ if kind == self.bits => Ok("bits"),
            Some((Op::TypeBool, _)) => Ok("bool"),
            Some((Op::TypeInt, [_, LiteralBit32(0)])) => Ok("uint"),
            Some((Op::TypeInt, _)) => Ok("int"),
            Some((Op::TypeFloat, [LiteralBit32(32), ..])) => Ok("float"),
            Some((Op::TypeFloat, _)) => Ok("double"),
            _ => Err(shader
                .invalid("an element function takes `const` scalars or `Bits`, and returns one")),
        }
    }

    fn parameter(&mut self, kind: Word) -> Value {
        Value { id: self.linker.fresh_id(), kind }
    }

    fn emit_call(&mut self, callee: &Callee, arguments: &[Value]) -> Value {
        let result = self.parameter(callee.result);
        let operands = [callee.id].into_iter().chain(arguments.iter().map(|value| value.id));
        let operands = operands.map(IdRef).collect();
        self.body.push(Instruction::new(
            Op::FunctionCall,
            Some(result.kind),
            Some(result.id),
            operands,
        ));
        result
    }

    fn parameters_of(&mut self, model: &Callee) -> Vec<Value> {
        model.params.iter().map(|&kind| self.parameter(kind)).collect()
    }

    fn emit_return(&mut self, value: Option<Word>) {
        self.body.push(match value {
            Some(value) => bare(Op::ReturnValue, vec![IdRef(value)]),
            None => bare(Op::Return, vec![]),
        });
    }

    fn end_block(&mut self, label: Word) -> Block {
        let label = Some(Instruction::new(Op::Label, None, Some(label), vec![]));
        Block { label, instructions: std::mem::take(&mut self.body) }
    }

    /// What has been emitted becomes the function's first block, which `later_blocks` follow.
    fn end_function(&mut self, result: Word, params: &[Value], later_blocks: Vec<Block>) -> Callee {
        let label = self.linker.fresh_id();
        let blocks = [self.end_block(label)].into_iter().chain(later_blocks).collect();
        let params: Vec<_> = params.iter().map(|param| (param.kind, param.id)).collect();
        self.linker.add_function(result, &params, blocks)
    }
}
