//! Writes the SPIR-V bodies of a kernel's placeholders. Each body only calls functions that were compiled
//! from GLSL, or switches among such calls, so no arithmetic is written here.

use super::instruction::{bare, ids, labelled};
use super::linker::{Callee, Linker, Unit};
use super::{Elements, Output, Root, Shader, built_in, cast};
use crate::dtype::DType;
use crate::error::Result;
use crate::program::{MIXED, Node};
use rspirv::dr::{Block, Instruction, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{Op, SelectionControl, Word};
use rustc_hash::FxHashMap;

pub(super) static CASTS: Shader = built_in!("operand/casts");

/// A SPIR-V value: its id, and the id of its type.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub(super) id: Word,
    pub(super) kind: Word,
}

/// A value, and the dtype of the array element that it holds.
type Element = (Value, DType);

/// A case of a switch: a value of the selector, and the function to call for it.
pub(super) type Case = (u32, Callee);

/// The functions through which a program reaches its operands.
pub(super) struct Sources {
    /// For each operand, the function that gives its value at a lane, or a table's at an index.
    pub(super) values: Vec<Callee>,
    /// For each table that has [quad reads](Elements::quad_reads), the function that gives a lane of the quad at an index.
    pub(super) quads: FxHashMap<u32, Callee>,
}

/// Adds functions to the linker's module, one at a time.
pub(super) struct GlueWriter<'a> {
    pub(super) linker: &'a mut Linker,
    /// The copy of [`CASTS`] whose functions reinterpret values as `Bits` and back.
    casts: Unit,
    /// The open copy of each shader whose element functions have been called.
    libraries: FxHashMap<&'static Shader, Unit>,
    /// The id of the type `uint`.
    pub(super) uint: Word,
    /// The id of the type `Bits`.
    bits: Word,
    /// The instructions of the block that is being written.
    body: Vec<Instruction>,
}

impl<'a> GlueWriter<'a> {
    pub(super) fn new(linker: &'a mut Linker) -> Result<Self> {
        let casts = linker.open(&CASTS, &[], 0)?;
        let (uint, bits) = (linker.uint_type(), linker.bits_type());
        Ok(Self { linker, casts, libraries: FxHashMap::default(), uint, bits, body: Vec::new() })
    }

    /// Writes a function that passes its arguments to each of `callees` in turn. They have one signature,
    /// and return nothing. There must be at least one.
    pub(super) fn sequence(&mut self, callees: &[Callee]) -> Callee {
        let params = self.parameters_of(&callees[0]);
        for callee in callees {
            self.emit_call(callee, &params);
        }
        self.emit_return(None);
        self.end_function(callees[0].result, &params, Vec::new())
    }

    /// Makes `placeholder` choose a case by its first argument, and pass the other arguments on. For a
    /// selector with no case, it does nothing and returns zero.
    pub(super) fn switch(&mut self, placeholder: &'static str, cases: &[Case]) {
        let Some((_, model)) = cases.first() else { return };
        let (selector, passed) = (self.fresh(self.uint), self.parameters_of(model));
        let is_void = model.result == self.linker.type_id(Op::TypeVoid, vec![]);
        let no_case = self.linker.fresh_id();
        let (mut targets, mut blocks) = (ids(&[selector.id, no_case]), Vec::new());
        for (value, callee) in cases {
            let label = self.linker.fresh_id();
            targets.extend([LiteralBit32(*value), IdRef(label)]);
            let result = self.emit_call(callee, &passed);
            self.emit_return((!is_void).then_some(result));
            blocks.push(labelled(label, std::mem::take(&mut self.body)));
        }
        let null = Instruction::new(Op::ConstantNull, Some(model.result), None, vec![]);
        let zero = (!is_void).then(|| self.linker.merge(null, Vec::new()));
        self.emit_return(zero.map(|id| Value { id, kind: model.result }));
        blocks.push(labelled(no_case, std::mem::take(&mut self.body)));
        let merge = vec![IdRef(no_case), Operand::SelectionControl(SelectionControl::NONE)];
        self.body.extend([bare(Op::SelectionMerge, merge), bare(Op::Switch, targets)]);
        let switch = self.end_function(model.result, &[&[selector], &passed[..]].concat(), blocks);
        self.linker.define(placeholder, &switch);
    }

    /// Defines `vka_element` as the program's first root, and `vka_later_element` as a switch among the
    /// others.
    pub(super) fn elements(&mut self, elements: &Elements, inputs: &Sources) -> Result<()> {
        let mut cases = Vec::new();
        for (number, &root) in (0..).zip(&elements.roots) {
            cases.push((number, self.root(elements, root, inputs)?));
        }
        if let [(_, first), later @ ..] = &cases[..] {
            self.linker.define("vka_element", first);
            self.switch("vka_later_element", later);
        }
        Ok(())
    }

    /// Defines `vka_element` as a function that computes every root, and what they share once. It returns the first, and
    /// hands each later one to its function among `keepers`.
    pub(super) fn elements_at_once(
        &mut self,
        elements @ Elements { roots, .. }: &Elements,
        inputs: &Sources,
        keepers: &[Callee],
    ) -> Result<()> {
        let (lane, nodes) =
            (self.fresh(self.uint), Vec::from_iter(roots.iter().map(|root| root.node)));
        let values = self.values(elements, &nodes, lane, inputs)?;
        for (root, keeper) in roots[1..].iter().zip(keepers) {
            let bits = self.converted_bits(values[&root.node], root.dtype)?;
            self.emit_call(keeper, &[lane, bits]);
        }
        let first = self.return_converted(lane, values[&roots[0].node], roots[0].dtype)?;
        self.linker.define("vka_element", &first);
        Ok(())
    }

    /// Writes the function that computes `root` at a lane.
    fn root(&mut self, elements: &Elements, root: Root, inputs: &Sources) -> Result<Callee> {
        let lane = self.fresh(self.uint);
        let values = self.values(elements, &[root.node], lane, inputs)?;
        self.return_converted(lane, values[&root.node], root.dtype)
    }

    /// Emits a call for each of `roots` and each node that they depend on, and returns their values at `lane`.
    fn values(
        &mut self,
        elements @ Elements { program, quad_reads, .. }: &Elements,
        roots: &[u32],
        lane: Value,
        inputs: &Sources,
    ) -> Result<FxHashMap<u32, Element>> {
        let mut values = FxHashMap::<u32, Element>::default();
        for position in program.reached_from(roots) {
            let node = &program.nodes[position as usize];
            let value = match *node {
                Node::Input { operand, dtype } => {
                    let raw = self.emit_call(&inputs.values[operand as usize], &[lane]);
                    self.extend_sign(raw, dtype)?
                }
                Node::Apply { arguments: [place, ..], compute, .. }
                    if quad_reads.contains(&position) =>
                {
                    // Every lane asks for the quad at the first lane's place, so the compiler loads it once.
                    let first_lane = Value { id: self.linker.uint(0), ..lane };
                    let (first, _) = self.values(elements, &[place], first_lane, inputs)?[&place];
                    let first = self.retype(first, self.uint, &CASTS)?;
                    let table = program.table_of(node).unwrap_or_default();
                    let raw = self.emit_call(&inputs.quads[&table], &[first, lane]);
                    let stored = self.extend_sign(raw, compute)?;
                    self.convert((stored, compute), node.held_as())?
                }
                Node::Cast { argument, dtype } => self.convert(values[&argument], dtype)?,
                Node::Bitcast { argument, dtype } => {
                    let raw = self.chain(values[&argument].0, cast::zero_extending(dtype))?;
                    self.extend_sign(raw, dtype)?
                }
                Node::Apply { function, arguments, compute, mixed: Some(mixed) } => {
                    let first = self.convert(values[&arguments[0]], mixed.0[0])?;
                    let second = self.convert(values[&arguments[1]], mixed.0[1])?;
                    let unit = self.linker.open(&MIXED, &mixed.constants(compute), 0)?;
                    self.libraries.insert(&MIXED, unit);
                    self.call(&MIXED, &format!("{}_mixed", function.name()), &[first, second])?
                }
                Node::Apply { function, arguments: given, compute, .. } => {
                    let (mut arguments, mut any_kept) = (Vec::new(), None);
                    for (position, at) in given[..function.element_arity()].iter().enumerate() {
                        let kept = function.kept_integer(position, values[at].1, compute);
                        any_kept = any_kept.or(kept);
                        let wanted = kept.unwrap_or(function.argument_dtype(position, compute));
                        arguments.push(self.convert(values[at], wanted)?);
                    }
                    let (shader, symbol) = function.symbol(compute, any_kept)?;
                    if let Some(table) = program.table_of(node) {
                        // The function gets a new copy of its shader, in which `vka_table` reads this table.
                        self.linker.define("vka_table", &inputs.values[table as usize]);
                        self.libraries.remove(shader);
                    }
                    let result = self.call(shader, &symbol, &arguments)?;
                    self.chain(result, cast::wrapping(node.dtype()))?
                }
            };
            values.insert(position, (value, node.held_as()));
        }
        Ok(values)
    }

    /// Defines `vka_encode`, which converts a kernel's result to the dtype that `output` stores. If the
    /// kernel can read the output, also defines `vka_decode`, which converts back.
    pub(super) fn conversions(&mut self, output: &Output) -> Result<()> {
        let result = self.fresh(self.bits);
        let encode = self.return_converted(result, (result, output.result), output.dtype)?;
        self.linker.define("vka_encode", &encode);
        if output.store.is_readable() {
            let raw = self.fresh(self.bits);
            let stored = self.extend_sign(raw, output.dtype)?;
            let decode = self.return_converted(raw, (stored, output.dtype), output.result)?;
            self.linker.define("vka_decode", &decode);
        }
        Ok(())
    }

    /// Extends the sign of a small signed integer, since a load fills the upper bits with zeros.
    fn extend_sign(&mut self, raw: Value, dtype: DType) -> Result<Value> {
        if dtype.is_signed_integer() { self.chain(raw, cast::wrapping(dtype)) } else { Ok(raw) }
    }

    /// Ends a function of `param` that returns `element`, converted to `to`, as `Bits`.
    fn return_converted(&mut self, param: Value, element: Element, to: DType) -> Result<Callee> {
        let bits = self.converted_bits(element, to)?;
        self.emit_return(Some(bits));
        Ok(self.end_function(self.bits, &[param], Vec::new()))
    }

    fn converted_bits(&mut self, element: Element, to: DType) -> Result<Value> {
        let converted = self.convert(element, to)?;
        self.retype(converted, self.bits, &CASTS)
    }

    fn convert(&mut self, (value, from): Element, to: DType) -> Result<Value> {
        self.chain(value, cast::functions(from, to))
    }

    /// Passes `value` through the functions of [`CASTS`] with these names, in order.
    fn chain(&mut self, value: Value, casts: Vec<String>) -> Result<Value> {
        casts.iter().try_fold(value, |value, cast| self.call(&CASTS, cast, &[value]))
    }

    /// Calls the function `name` of `shader`, reinterpreting each argument as the type that it declares.
    fn call(&mut self, shader: &'static Shader, name: &str, arguments: &[Value]) -> Result<Value> {
        if !self.libraries.contains_key(shader) {
            self.libraries.insert(shader, self.linker.open(shader, &[], 0)?);
        }
        let (callee, arity) = (self.linker.import(self.libraries[shader], name)?, arguments.len());
        if callee.params.len() != arity {
            return Err(shader.invalid(format!("`{name}` must take {arity} parameters")));
        }
        let mut retyped = Vec::new();
        for (&argument, &kind) in arguments.iter().zip(&callee.params) {
            retyped.push(self.retype(argument, kind, shader)?);
        }
        self.type_name(callee.result, shader)?;
        Ok(self.emit_call(&callee, &retyped))
    }

    /// Reinterprets `value` as the type `kind`, by way of `Bits`. An error blames `shader`.
    fn retype(&mut self, mut value: Value, kind: Word, shader: &Shader) -> Result<Value> {
        if value.kind != kind && value.kind != self.bits {
            let name = format!("bits_from_{}", self.type_name(value.kind, shader)?);
            value = self.call_in(self.casts, &name, &[value])?;
        }
        if value.kind != kind {
            let name = format!("{}_from_bits", self.type_name(kind, shader)?);
            value = self.call_in(self.casts, &name, &[value])?;
        }
        Ok(value)
    }

    /// The name of the type `kind`, if an element function of `shader` may take or return it.
    fn type_name(&self, kind: Word, shader: &Shader) -> Result<&'static str> {
        let name = if kind == self.bits { Some("bits") } else { self.scalar_name(kind) };
        let rule = "an element function takes `const` scalars or `Bits`, and returns one";
        name.ok_or_else(|| shader.invalid(rule))
    }

    /// GLSL's name for the type `kind`, if that is a scalar.
    pub(super) fn scalar_name(&self, kind: Word) -> Option<&'static str> {
        match self.definition(kind)? {
            (Op::TypeBool, _) => Some("bool"),
            (Op::TypeInt, [_, LiteralBit32(0)]) => Some("uint"),
            (Op::TypeInt, _) => Some("int"),
            (Op::TypeFloat, [LiteralBit32(32), ..]) => Some("float"),
            (Op::TypeFloat, _) => Some("double"),
            _ => None,
        }
    }

    /// The opcode and the operands that define the linked type `kind`.
    pub(super) fn definition(&self, kind: Word) -> Option<(Op, &[Operand])> {
        let globals = &self.linker.module.types_global_values;
        let found = globals.iter().find(|global| global.result_id == Some(kind))?;
        Some((found.class.opcode, &found.operands))
    }

    /// A new id for a value of the type `kind`, such as a parameter.
    pub(super) fn fresh(&mut self, kind: Word) -> Value {
        Value { id: self.linker.fresh_id(), kind }
    }

    /// Appends an instruction to the current block, and returns its result, whose type is `kind`.
    pub(super) fn emit(&mut self, opcode: Op, kind: Word, operands: Vec<Operand>) -> Value {
        let result = self.fresh(kind);
        self.body.push(Instruction::new(opcode, Some(kind), Some(result.id), operands));
        result
    }

    /// Imports the function `name` of `unit`, and calls it with `arguments` as they are.
    pub(super) fn call_in(&mut self, unit: Unit, name: &str, arguments: &[Value]) -> Result<Value> {
        let callee = self.linker.import(unit, name)?;
        Ok(self.emit_call(&callee, arguments))
    }

    fn emit_call(&mut self, callee: &Callee, arguments: &[Value]) -> Value {
        let operands = [callee.id].into_iter().chain(arguments.iter().map(|value| value.id));
        self.emit(Op::FunctionCall, callee.result, operands.map(IdRef).collect())
    }

    /// New parameters, of the types that `model` takes.
    fn parameters_of(&mut self, model: &Callee) -> Vec<Value> {
        model.params.iter().map(|&kind| self.fresh(kind)).collect()
    }

    pub(super) fn emit_return(&mut self, value: Option<Value>) {
        self.body.push(match value {
            Some(value) => bare(Op::ReturnValue, vec![IdRef(value.id)]),
            None => bare(Op::Return, vec![]),
        });
    }

    /// Adds a function to the module. What has been emitted is its first block, and `rest` are the others.
    pub(super) fn end_function(
        &mut self,
        result: Word,
        params: &[Value],
        rest: Vec<Block>,
    ) -> Callee {
        let first = labelled(self.linker.fresh_id(), std::mem::take(&mut self.body));
        let params = Vec::from_iter(params.iter().map(|param| (param.id, param.kind)));
        self.linker.add_function(result, &params, [first].into_iter().chain(rest).collect())
    }
}
