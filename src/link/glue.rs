//! Writes the bodies of a skeleton's placeholders. Each is nothing but calls.

use super::linker::{Callee, Linker, Unit, bare};
use super::{Constants, Shader, built_in, cast};
use crate::dtype::DType;
use crate::error::Result;
use crate::program::{Node, Program};
use rspirv::dr::{Instruction, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{Op, Word};
use rustc_hash::FxHashMap;

static CASTS: Shader = built_in!("operand/casts");

/// A SPIR-V value.
#[derive(Clone, Copy)]
struct Value {
    id: Word,
    kind: Word,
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
        let uint = linker.type_id(Op::TypeInt, vec![LiteralBit32(32), LiteralBit32(0)]);
        let bits = linker.type_id(Op::TypeVector, vec![IdRef(uint), LiteralBit32(2)]);
        Ok(Self { linker, casts, libraries: FxHashMap::default(), uint, bits, body: Vec::new() })
    }

    /// Makes `placeholder` pass its arguments to each of `callees` in turn.
    pub(super) fn call_each(&mut self, placeholder: &'static str, callees: &[Callee]) {
        let Some(first) = callees.first() else { return };
        let params: Vec<_> = first.params.iter().map(|&kind| self.parameter(kind)).collect();
        for callee in callees {
            self.emit_call(callee, &params);
        }
        self.body.push(bare(Op::Return, vec![]));
        self.define(placeholder, first.result, &params);
    }

    /// Defines `vka_element`: one call per node of `program`, whose operands `inputs` give.
    pub(super) fn element(
        &mut self,
        program: &Program,
        inputs: &[Callee],
        dtype: DType,
    ) -> Result<()> {
        let lane = self.parameter(self.uint);
        let mut values = Vec::<(Value, DType)>::with_capacity(program.nodes.len());
        for node in &program.nodes {
            let value = match *node {
                Node::Input { operand, dtype } => {
                    let raw = self.emit_call(&inputs[operand as usize], &[lane]);
                    // Loads fill the upper bits with zeros.
                    if dtype.is_signed_integer() {
                        self.chain(raw, cast::wrapping(dtype))?
                    } else {
                        raw
                    }
                }
                Node::Cast { argument, dtype } => self.convert(values[argument as usize], dtype)?,
                Node::Apply { function, compute, .. } => {
                    let mut arguments = Vec::new();
                    for (position, &at) in
                        node.arguments()[..function.element_arity()].iter().enumerate()
                    {
                        let wanted = function.argument_dtype(position, compute);
                        arguments.push(self.convert(values[at as usize], wanted)?);
                    }
                    let (shader, symbol) = function.symbol(compute)?;
                    if let Some(table) = program.table_of(node) {
                        // A copy of the library of its own, whose placeholder reads this table.
                        self.linker.define("vka_table", &inputs[table as usize]);
                        self.libraries.remove(shader);
                    }
                    let result = self.call(shader, &symbol, &arguments)?;
                    self.chain(result, cast::wrapping(node.dtype()))?
                }
            };
            values.push((value, node.held_as()));
        }
        values
            .last()
            .map_or(Ok(()), |&result| self.define_conversion("vka_element", lane, result, dtype))
    }

    /// Defines `vka_encode`.
    pub(super) fn encode(&mut self, from: DType, to: DType) -> Result<()> {
        let result = self.parameter(self.bits);
        self.define_conversion("vka_encode", result, (result, from), to)
    }

    fn define_conversion(
        &mut self,
        placeholder: &'static str,
        param: Value,
        value: (Value, DType),
        to: DType,
    ) -> Result<()> {
        let converted = self.convert(value, to)?;
        let bits = self.retype(converted, self.bits, &CASTS)?;
        self.body.push(bare(Op::ReturnValue, vec![IdRef(bits.id)]));
        self.define(placeholder, self.bits, &[param]);
        Ok(())
    }

    fn convert(&mut self, (value, from): (Value, DType), to: DType) -> Result<Value> {
        self.chain(value, cast::steps(from, to))
    }

    fn chain(&mut self, value: Value, steps: Vec<String>) -> Result<Value> {
        steps.iter().try_fold(value, |value, step| self.call(&CASTS, step, &[value]))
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

    fn define(&mut self, placeholder: &'static str, result: Word, params: &[Value]) {
        let params: Vec<_> = params.iter().map(|param| (param.kind, param.id)).collect();
        let callee = self.linker.add_function(result, &params, std::mem::take(&mut self.body));
        self.linker.define(placeholder, &callee);
    }
}
