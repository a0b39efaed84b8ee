//! Replaces the instructions that compute with doubles.

use super::ARITHMETIC;
use super::types::laid_out_vector;
use crate::error::{Error, Result};
use crate::link::instruction::{bare, ids};
use crate::link::linker::{Linker, Unit};
use crate::link::shader::Index;
use rspirv::dr::{Function, Instruction, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{GlslStd450Op as Glsl, Op, Word};
use rustc_hash::FxHashMap;

/// Copies `function`, one of `unit`'s, with its doubles as pairs of words.
///
/// # Errors
/// The function does something with doubles for which there is no software, such as a subgroup's
/// sum.
pub(in crate::link) fn lower_function(
    linker: &mut Linker,
    unit: Unit,
    function: &mut Function,
) -> Result<()> {
    let typed = |value: &Instruction| value.result_id.zip(value.result_type);
    let local_types = function.all_inst_iter().filter_map(typed).collect();
    let index = &*linker.index(unit);
    let mut lowering = Lowering { linker, unit, index, local_types, body: Vec::new() };
    let labels = function.blocks.iter_mut().flat_map(|block| &mut block.label);
    for head in function.def.iter_mut().chain(&mut function.parameters).chain(labels) {
        *head = lowering.linker.copy_local(unit, head)?;
    }
    for block in &mut function.blocks {
        block.instructions.iter().try_for_each(|original| lowering.lower(original))?;
        block.instructions = std::mem::take(&mut lowering.body);
    }
    Ok(())
}

/// Rewrites one function, a block at a time.
struct Lowering<'a> {
    linker: &'a mut Linker,
    unit: Unit,
    index: &'a Index,
    /// The type of each of the function's values, by the ids that the shader has for them.
    local_types: FxHashMap<Word, Word>,
    /// The linked instructions of the current block.
    body: Vec<Instruction>,
}

impl Lowering<'_> {
    /// Appends the linked instructions that do what `original` does.
    fn lower(&mut self, original: &Instruction) -> Result<()> {
        let values: Vec<_> = original.operands.iter().filter_map(Operand::id_ref_any).collect();
        let result = original.result_type.unwrap_or_default();
        let vector = self.index.doubles_in(result);
        let mut kinds = values.iter().map(|&value| self.type_of(value)).chain([result]);
        if !kinds.any(|kind| self.index.is_double(kind) || self.index.doubles_in(kind).is_some()) {
            return self.copy(original);
        }
        let name = original.class.opname;
        let unsupported = || Error::no_float64(&format!("the instruction Op{name} on doubles"));
        match (original.class.opcode, &original.operands[..], vector) {
            (Op::Load | Op::CompositeExtract, [IdRef(source), indices @ ..], Some(count))
                if self.index.is_laid_out(self.container(*source, original, indices)) =>
            {
                let unnamed = Instruction { result_id: None, ..original.clone() };
                let copy = self.linker.renumber(self.unit, unnamed)?;
                let kind = laid_out_vector(self.linker, count);
                let stored = self.emit(copy.class.opcode, kind, copy.operands);
                let component = self.linker.bits_type();
                let lanes = self.lanes_of(stored, component, count);
                self.construct(result, &lanes)?;
            }
            (Op::Store, &[IdRef(pointer), IdRef(value), ..], _)
                if self.index.is_laid_out(self.type_of(pointer))
                    && !self.index.is_double(self.type_of(value)) =>
            {
                let lanes = self.lanes(value)?;
                let kind = laid_out_vector(self.linker, lanes.len() as u32);
                let stored = self.emit(Op::CompositeConstruct, kind, ids(&lanes));
                let pointer = self.linker.translate(self.unit, pointer)?;
                self.body.push(bare(Op::Store, ids(&[pointer, stored])));
            }
            (Op::CompositeConstruct, _, Some(_)) => {
                let lanes = self.all_lanes(&values)?;
                self.construct(result, &lanes)?;
            }
            (Op::VectorShuffle, [_, _, picks @ ..], _) => {
                let lanes = self.all_lanes(&values)?;
                let pick = |pick: &Operand| match pick {
                    LiteralBit32(at) => lanes.get(*at as usize).copied(),
                    _ => None,
                };
                let picked: Option<Vec<_>> = picks.iter().map(pick).collect();
                self.construct(result, &picked.ok_or_else(unsupported)?)?;
            }
            (Op::VectorExtractDynamic, &[IdRef(vector), IdRef(at)], _) => self.pick(vector, at)?,
            (Op::Dot, &[IdRef(left), IdRef(right)], _) => self.dot(left, right)?,
            (Op::ExtInst, &[_, Operand::LiteralExtInstInteger(number), IdRef(first), ..], _) => {
                match Glsl::from_u32(number).ok_or_else(unsupported)? {
                    Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32 => {
                        let words = self.linker.translate(self.unit, first)?;
                        let kind = self.linker.bits_type();
                        self.emit(Op::CopyObject, kind, ids(&[words]));
                    }
                    function => {
                        let name = software_for_glsl(function).ok_or_else(unsupported)?;
                        self.for_each_lane(name, result, &values[1..])?;
                    }
                }
            }
            (opcode, ..) if only_moves(opcode, vector.is_some()) => return self.copy(original),
            (opcode, ..) => {
                let component = self.index.components(result).map_or(result, |(kind, _)| kind);
                let name = software_for(opcode, self.index.is_double(component));
                self.for_each_lane(name.ok_or_else(unsupported)?, result, &values)?;
            }
        }
        // The last of the new instructions gives the old one's value.
        if let Some((id, last)) = original.result_id.zip(self.body.last_mut()) {
            last.result_id = Some(self.linker.translate_undecorated(self.unit, id));
        }
        Ok(())
    }

    fn copy(&mut self, original: &Instruction) -> Result<()> {
        let copy = self.linker.copy_local(self.unit, original)?;
        self.body.push(copy);
        Ok(())
    }

    /// The type that the shader gives `value`.
    fn type_of(&self, value: Word) -> Word {
        let global = || self.index.globals.get(&value)?.result_type;
        self.local_types.get(&value).copied().or_else(global).unwrap_or_default()
    }

    /// The type that decides whether a vector which `reader` takes from `source` has a layout. For
    /// a load, that is the pointer's type. For an extraction, it is the type of the composite that
    /// directly holds the vector.
    fn container(&self, source: Word, reader: &Instruction, indices: &[Operand]) -> Word {
        let is_load = reader.class.opcode == Op::Load;
        let outer = indices.split_last().filter(|_| !is_load).map_or(&[][..], |(_, outer)| outer);
        let member = |kind, index: &Operand| {
            let member = match (self.index.global(kind), index) {
                (Some((Op::TypeStruct, members)), LiteralBit32(at)) => members.get(*at as usize),
                (definition, _) => definition.and_then(|(_, element)| element.first()),
            };
            member.and_then(Operand::id_ref_any).unwrap_or_default()
        };
        outer.iter().fold(self.type_of(source), member)
    }

    /// Calls the function `name` for each component of the result. A scalar argument goes to every call.
    fn for_each_lane(&mut self, name: &str, result: Word, arguments: &[Word]) -> Result<()> {
        let arguments: Vec<_> =
            arguments.iter().map(|&argument| self.lanes(argument)).collect::<Result<_>>()?;
        let vector = self.index.components(result);
        let mut lanes = Vec::new();
        for lane in 0..vector.map_or(1, |(_, count)| count as usize) {
            let own = arguments.iter().filter_map(|lanes| lanes.get(lane).or(lanes.first()));
            lanes.push(self.call(name, &own.copied().collect::<Vec<_>>())?);
        }
        if vector.is_some() { self.construct(result, &lanes) } else { Ok(()) }
    }

    /// Computes a dot product, as a chain of multiplications and additions.
    fn dot(&mut self, left: Word, right: Word) -> Result<()> {
        let mut sum = None;
        for (a, b) in self.lanes(left)?.into_iter().zip(self.lanes(right)?) {
            sum = Some(match sum {
                Some(sum) => self.call("multiply_add", &[a, b, sum])?,
                None => self.call("multiply", &[a, b])?,
            });
        }
        Ok(())
    }

    /// Picks the component of `vector` at an index that is known only at run time, by a chain of
    /// selections.
    fn pick(&mut self, vector: Word, at: Word) -> Result<()> {
        let (lanes, at) = (self.lanes(vector)?, self.linker.translate(self.unit, at)?);
        let (truth, mut picked) = (self.linker.type_id(Op::TypeBool, vec![]), lanes[0]);
        for (number, &lane) in (0..).zip(&lanes).skip(1) {
            let number = self.linker.uint(number);
            let is_this = self.emit(Op::IEqual, truth, ids(&[at, number]));
            picked = self.call("select", &[is_this, lane, picked])?;
        }
        Ok(())
    }

    /// The linked ids of the components of the shader's `value`, or of the value itself if it is no
    /// vector.
    fn lanes(&mut self, value: Word) -> Result<Vec<Word>> {
        let linked = self.linker.translate(self.unit, value)?;
        let Some((component, count)) = self.index.components(self.type_of(value)) else {
            return Ok(vec![linked]);
        };
        let component = self.linker.translate(self.unit, component)?;
        Ok(self.lanes_of(linked, component, count))
    }

    /// The components of each of `values`, one value after another.
    fn all_lanes(&mut self, values: &[Word]) -> Result<Vec<Word>> {
        let each = values.iter().map(|&value| self.lanes(value));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Extracts the `count` components, of the linked type `component`, from a linked composite.
    fn lanes_of(&mut self, linked: Word, component: Word, count: u32) -> Vec<Word> {
        let lane =
            |at| self.emit(Op::CompositeExtract, component, vec![IdRef(linked), LiteralBit32(at)]);
        (0..count).map(lane).collect()
    }

    /// Builds a value of the shader's type `kind` from linked components.
    fn construct(&mut self, kind: Word, lanes: &[Word]) -> Result<()> {
        let kind = self.linker.translate(self.unit, kind)?;
        self.emit(Op::CompositeConstruct, kind, ids(lanes));
        Ok(())
    }

    /// Calls the function `name` of `soft_float64.comp`, and returns the id of its result.
    fn call(&mut self, name: &str, arguments: &[Word]) -> Result<Word> {
        let callee = self.linker.import_library(&ARITHMETIC, name)?;
        Ok(self.emit(Op::FunctionCall, callee.result, ids(&[&[callee.id], arguments].concat())))
    }

    fn emit(&mut self, opcode: Op, kind: Word, operands: Vec<Operand>) -> Word {
        let id = self.linker.fresh_id();
        self.body.push(Instruction::new(opcode, Some(kind), Some(id), operands));
        id
    }
}

/// Whether `opcode` only moves its value, and so can be copied as it is: it works on two words as
/// on a double, and on an array as on a vector.
fn only_moves(opcode: Op, gives_vector: bool) -> bool {
    match opcode {
        Op::Load | Op::Store | Op::Variable | Op::CopyObject | Op::Phi | Op::Undef => true,
        Op::CompositeConstruct | Op::CompositeExtract | Op::CompositeInsert => true,
        Op::FunctionCall | Op::ReturnValue => true,
        Op::GroupNonUniformBroadcast
        | Op::GroupNonUniformBroadcastFirst
        | Op::GroupNonUniformShuffle
        | Op::GroupNonUniformShuffleXor
        | Op::GroupNonUniformShuffleUp
        | Op::GroupNonUniformShuffleDown => !gives_vector,
        _ => false,
    }
}

/// The function of `soft_float64.comp` that stands in for an instruction.
fn software_for(opcode: Op, gives_doubles: bool) -> Option<&'static str> {
    Some(match opcode {
        Op::FAdd => "add",
        Op::FSub => "subtract",
        Op::FMul | Op::VectorTimesScalar => "multiply",
        Op::FDiv => "divide",
        Op::FMod => "modulo",
        Op::FNegate => "negate",
        Op::Select => "select",
        Op::IsNan => "is_nan",
        Op::IsInf => "is_infinite",
        Op::FOrdEqual => "equal_to",
        Op::FUnordNotEqual => "unequal_to",
        Op::FOrdNotEqual => "less_or_greater",
        Op::FOrdLessThan => "less_than",
        Op::FOrdGreaterThan => "greater_than",
        Op::FOrdLessThanEqual => "at_most",
        Op::FOrdGreaterThanEqual => "at_least",
        Op::ConvertSToF => "from_int",
        Op::ConvertUToF => "from_uint",
        Op::ConvertFToS => "to_int",
        Op::ConvertFToU => "to_uint",
        Op::FConvert if gives_doubles => "from_float",
        Op::FConvert => "to_float",
        _ => return None,
    })
}

/// The function of `soft_float64.comp` that stands in for an extended instruction of GLSL.
fn software_for_glsl(function: Glsl) -> Option<&'static str> {
    Some(match function {
        Glsl::FAbs => "absolute",
        Glsl::FSign => "sign_of",
        Glsl::Trunc => "round_to_zero",
        Glsl::Floor => "round_down",
        Glsl::Ceil => "round_up",
        Glsl::Round | Glsl::RoundEven => "round_to_even",
        Glsl::Fract => "fraction",
        Glsl::Sqrt => "root",
        Glsl::InverseSqrt => "inverse_root",
        Glsl::Fma => "multiply_add",
        Glsl::FMin => "lesser",
        Glsl::FMax => "greater",
        Glsl::FClamp => "clamped",
        Glsl::FMix => "blend",
        Glsl::Step => "step_at",
        _ => return None,
    })
}
