//! Copies functions out of shaders into one module, with only what they reach.
//!
//! Ids are renumbered, equal types and constants are merged, specialization constants are fixed,
//! and calls to a placeholder go to its definition. A shader can be opened as several units, each
//! with its own variables, constants and binding: that is how one `input.glsl` serves every input.

use super::constants::{self, Values};
use super::instruction::{bare, is_variable};
use super::shader::{Index, Shader};
use super::{
    Constant, Dialect, Needs, dead_code, images, inline, math, preamble, products, soft_float64,
    survey, swiftshader,
};
use crate::device::Feature;
use crate::error::Result;
use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{self, Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A handle to one opened copy of a shader.
#[derive(Clone, Copy)]
pub(super) struct Unit(usize);

/// The state of a [`Unit`].
struct Opened {
    shader: Shader,
    index: Arc<Index>,
    constants: Vec<Constant>,
    /// The constants whose values are known, by which dead branches are found.
    values: Values,
    first_binding: u32,
    /// The linked id of each of the shader's ids that has been copied.
    ids: FxHashMap<Word, Word>,
}

/// A function of the linked module: its id, and the ids of its result type and its parameter types.
#[derive(Clone)]
pub(super) struct Callee {
    pub(super) id: Word,
    pub(super) result: Word,
    pub(super) params: Vec<Word>,
}

/// A finished module, with what it needs of a device.
#[derive(Debug)]
pub(crate) struct Linked {
    pub(crate) spirv: Vec<u32>,
    pub(crate) needs: Needs,
}

/// One kernel's module under construction.
#[derive(Default)]
pub(super) struct Linker {
    pub(super) dialect: Dialect,
    pub(super) module: dr::Module,
    /// Functions with no arguments, which each invocation calls before the kernel's entry point.
    pub(super) prologue: Vec<Callee>,
    /// Functions with no arguments, which each invocation calls after the entry point.
    pub(super) epilogue: Vec<Callee>,
    /// The shaders that the linker has opened by itself: those behind `<vkarray/math.glsl>`, and
    /// f64 in software.
    pub(super) libraries: FxHashMap<&'static Shader, Unit>,
    /// The id of the function that each placeholder now stands for, by the placeholder's name.
    pub(super) placeholders: FxHashMap<&'static str, Word>,
    /// The variables of the cooperative matrices, once a placeholder has used them.
    pub(super) accumulators: Option<products::Accumulators>,
    last_id: Word,
    units: Vec<Opened>,
    /// The id of each type, constant and built-in variable, by its definition and decorations.
    merged: FxHashMap<(Instruction, Vec<Instruction>), Word>,
    callees: FxHashMap<Word, Callee>,
}

impl Linker {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }

    /// Opens a new copy of `shader`, with these values for its specialization constants. Its
    /// binding 0 becomes `first_binding`. Nothing is copied until it is imported.
    pub(super) fn open(
        &mut self,
        shader: &Shader,
        constants: &[Constant],
        first_binding: u32,
    ) -> Result<Unit> {
        let (index, ids) = (shader.index()?.clone(), FxHashMap::default());
        let mut constants = constants.to_vec();
        let Dialect { exact_division, soft_float64, quirks, .. } = self.dialect;
        constants.push(("VKA_EXACT_DIVISION_F32", exact_division.into()));
        constants.push(("VKA_EXACT_DIVISION_F64", (exact_division || soft_float64).into()));
        // No plan counts the passes of a series' loop, so a driver that limits passes has the terms written out.
        let loops_over_terms = soft_float64 && quirks.max_loop_passes.is_none();
        constants.push(("VKA_LOOPS_OVER_TERMS", loops_over_terms.into()));
        constants.push(("VKA_WANTS_SHORT_BLOCKS", quirks.slow_to_compile_long_kernels.into()));
        constants.push(("VKA_FLAT_GROUP", quirks.divides_for_local_ids.into()));
        // The library's own constants stay unknown unless they are given. A shader's needs are read
        // before a launch has set them, so their defaults must not rule any code out.
        let values = Values::of(&index.module, |id, default| {
            let name = index.names.get(&id)?;
            given(&constants, name).or((!name.starts_with("VKA_")).then_some(default))
        });

        self.units.push(Opened {
            shader: shader.clone(),
            index,
            constants,
            values,
            first_binding,
            ids,
        });
        Ok(Unit(self.units.len() - 1))
    }

    /// Copies the function `name` of `unit` into the module, with everything that it uses.
    pub(super) fn import(&mut self, unit: Unit, name: &str) -> Result<Callee> {
        let (shader, index) = (self.units[unit.0].shader.clone(), self.index(unit));
        let missing = || shader.invalid(format!("it has no function `{name}`"));
        let id = self.translate(unit, index.function(name).ok_or_else(missing)?)?;
        self.callees.get(&id).cloned().ok_or_else(missing)
    }

    /// Makes `placeholder` stand for `callee`. Only functions that are imported after this are
    /// affected.
    pub(super) fn define(&mut self, placeholder: &'static str, callee: &Callee) {
        self.placeholders.insert(placeholder, callee.id);
    }

    /// Imports the function `name` of `unit`, and [defines](Self::define) `placeholder` as it.
    pub(super) fn forward(
        &mut self,
        placeholder: &'static str,
        unit: Unit,
        name: &str,
    ) -> Result<()> {
        let callee = self.import(unit, name)?;
        self.define(placeholder, &callee);
        Ok(())
    }

    /// The value that the constant `name` has in `unit`.
    pub(super) fn value_in(&self, unit: Unit, name: &str) -> Option<u32> {
        let Opened { index, values, .. } = &self.units[unit.0];
        index
            .names
            .iter()
            .filter(|(_, own)| own.as_str() == name)
            .find_map(|(&id, _)| values.get(&IdRef(id)))
    }

    pub(super) fn fresh_id(&mut self) -> Word {
        self.last_id += 1;
        self.last_id
    }

    /// The id of an undecorated type.
    pub(super) fn type_id(&mut self, opcode: Op, operands: Vec<Operand>) -> Word {
        self.merge(bare(opcode, operands), Vec::new())
    }

    pub(super) fn uint_type(&mut self) -> Word {
        self.type_id(Op::TypeInt, vec![LiteralBit32(32), LiteralBit32(0)])
    }

    /// The id of the type `uvec2`, which the library's GLSL calls `Bits`.
    pub(super) fn bits_type(&mut self) -> Word {
        let uint = self.uint_type();
        self.type_id(Op::TypeVector, vec![IdRef(uint), LiteralBit32(2)])
    }

    /// The id of the `uint` constant of this value.
    pub(super) fn uint(&mut self, value: u32) -> Word {
        let kind = Some(self.uint_type());
        self.merge(Instruction::new(Op::Constant, kind, None, vec![LiteralBit32(value)]), vec![])
    }

    /// Adds a function of these `blocks`. Each of `params` is an id and its type.
    pub(super) fn add_function(
        &mut self,
        result: Word,
        params: &[(Word, Word)],
        blocks: Vec<dr::Block>,
    ) -> Callee {
        let types = Vec::from_iter(params.iter().map(|&(_, kind)| kind));
        let signature = self
            .type_id(Op::TypeFunction, [result].iter().chain(&types).copied().map(IdRef).collect());
        let id = self.fresh_id();
        let head = vec![spirv::FunctionControl::NONE.into(), IdRef(signature)];
        let declare = |&(id, kind): &(Word, Word)| {
            Instruction::new(Op::FunctionParameter, Some(kind), Some(id), vec![])
        };
        self.module.functions.push(dr::Function {
            def: Some(Instruction::new(Op::Function, Some(result), Some(id), head)),
            end: Some(bare(Op::FunctionEnd, vec![])),
            parameters: params.iter().map(declare).collect(),
            blocks,
        });
        Callee { id, result, params: types }
    }

    /// Finishes the module, with `entry` as its `main` and workgroups of the extents `group`.
    pub(super) fn finish(mut self, entry: &Callee, group: [u32; 3]) -> Linked {
        let needs = survey::needs_of(&self.module);
        if needs.includes(Feature::CooperativeMatrix) {
            products::adopt_memory_model(&mut self);
        }
        if self.dialect.quirks.ignores_unrolling {
            super::unroll::unroll_loops(&mut self.module, &mut self.last_id);
        }
        if self.dialect.quirks.fragile_compiler {
            constants::fold(&mut self.module);
            inline::inline_calls(&mut self.module, entry.id, &mut self.last_id);
        }
        preamble::declare(&mut self.module, entry.id, group, needs, self.dialect);
        let mut header = dr::ModuleHeader::new(self.last_id + 1);
        header.set_version(1, 3);
        self.module.header = Some(header);
        Linked { spirv: self.module.assemble(), needs }
    }

    /// Gives every storage buffer a `decoration`.
    pub(super) fn mark_buffers(&mut self, decoration: Decoration) {
        let globals = self.module.types_global_values.iter();
        let buffers = globals.filter(|global| is_variable(global, StorageClass::StorageBuffer));
        let marks = buffers.filter_map(|buffer| mark(buffer, decoration));
        self.module.annotations.extend(marks);
    }

    /// The parsed module of the shader that `unit` opens.
    pub(super) fn index(&self, unit: Unit) -> Arc<Index> {
        self.units[unit.0].index.clone()
    }

    /// Imports the function `name` of `shader`, which is opened only once for the whole module.
    pub(super) fn import_library(&mut self, shader: &'static Shader, name: &str) -> Result<Callee> {
        let unit = match self.libraries.get(shader) {
            Some(&unit) => unit,
            None => self.open(shader, &[], 0)?,
        };
        self.libraries.insert(shader, unit);
        self.import(unit, name)
    }

    /// The linked id for the id `id` of `unit`. If that is a global or a function, its definition
    /// is copied first, unless it is a placeholder that has been defined.
    pub(super) fn translate(&mut self, unit: Unit, id: Word) -> Result<Word> {
        if let Some(&known) = self.units[unit.0].ids.get(&id) {
            return Ok(known);
        }
        let index = self.index(unit);
        let name = index.name(id);
        let linked = if let Some(global) = index.globals.get(&id) {
            self.copy_global(unit, id, global)?
        } else if let Some(&position) = index.functions.get(&id) {
            if let Some(&definition) = self.placeholders.get(name) {
                definition
            } else if products::is_placeholder(name) {
                products::define(self, unit, name, &index.module.functions[position])?
            } else if let Some((library, function)) = math::definition_of(name) {
                self.import_library(library, function)?.id
            } else {
                return self.copy_function(unit, id, &index.module.functions[position]);
            }
        } else if let Some(set) =
            index.module.ext_inst_imports.iter().find(|i| i.result_id == Some(id))
        {
            self.merge(Instruction { result_id: None, ..set.clone() }, Vec::new())
        } else {
            let local = self.fresh_id();
            self.decorate(local, index.decorations_of(id).to_vec());
            local
        };
        self.units[unit.0].ids.insert(id, linked);
        Ok(linked)
    }

    /// The linked id for a local value of `unit`, without the value's decorations. They would not
    /// apply to the instructions that now compute it.
    pub(super) fn translate_undecorated(&mut self, unit: Unit, id: Word) -> Word {
        let fresh = self.fresh_id();
        *self.units[unit.0].ids.entry(id).or_insert(fresh)
    }

    /// Copies an instruction of a function's body, and keeps drivers from rewriting it if it is
    /// float arithmetic.
    pub(super) fn copy_local(&mut self, unit: Unit, original: &Instruction) -> Result<Instruction> {
        let copy = self.renumber(unit, original.clone())?;
        if !self.dialect.quirks.slow_when_precise {
            self.forbid_rewriting(&copy);
        }
        Ok(copy)
    }

    /// Replaces each id of `unit` in `copy` by its linked id.
    pub(super) fn renumber(&mut self, unit: Unit, mut copy: Instruction) -> Result<Instruction> {
        let operands = copy.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        for id in copy.result_type.iter_mut().chain(&mut copy.result_id).chain(operands) {
            *id = self.translate(unit, *id)?;
        }
        Ok(copy)
    }

    /// Copies a type, a constant or a variable of `unit`, and returns its linked id. A
    /// specialization constant becomes a plain one. Each unit gets its own variables, except for
    /// the built-in inputs.
    fn copy_global(&mut self, unit: Unit, id: Word, original: &Instruction) -> Result<Word> {
        let mut global =
            self.renumber(unit, Instruction { result_id: None, ..original.clone() })?;
        let opened = &self.units[unit.0];
        let mut decorations = opened.index.decorations_of(id).to_vec();
        // `gl_WorkGroupSize` stays as a plain constant, or it would override the size that `finish` is given.
        let dropped = [Decoration::SpecId.into(), spirv::BuiltIn::WorkgroupSize.into()];
        decorations.retain(|d| !d.operands.iter().any(|operand| dropped.contains(operand)));
        for decoration in &mut decorations {
            decoration.operands[0] = IdRef(0);
            if let [_, Operand::Decoration(Decoration::Binding), LiteralBit32(binding)] =
                &mut decoration.operands[..]
            {
                *binding += opened.first_binding;
            }
        }

        images::retype(&mut global, &opened.constants);
        let given = given(&opened.constants, opened.index.name(id));
        let fixed = |opcode, operands| Instruction::new(opcode, global.result_type, None, operands);
        match (global.class.opcode, global.operands.first()) {
            (Op::SpecConstant, _) => {
                let value = given.map_or(global.operands.clone(), |v| vec![LiteralBit32(v)]);
                global = fixed(Op::Constant, value);
            }
            (opcode @ (Op::SpecConstantTrue | Op::SpecConstantFalse), _) => {
                let value = given.map_or(opcode == Op::SpecConstantTrue, |value| value != 0);
                global = fixed(if value { Op::ConstantTrue } else { Op::ConstantFalse }, vec![]);
            }

            (Op::Variable, Some(Operand::StorageClass(class))) if *class != StorageClass::Input => {
                return Ok(self.add_global(global, decorations));
            }
            _ => {}
        }
        if self.dialect.soft_float64 {
            soft_float64::lower_global(self, unit, original, &mut global)?;
        }

        Ok(self.merge(global, decorations))
    }

    /// Copies a function of `unit` without its dead branches, in the form that the dialect needs,
    /// and returns its linked id.
    fn copy_function(&mut self, unit: Unit, id: Word, original: &dr::Function) -> Result<Word> {
        let linked = self.fresh_id();
        self.units[unit.0].ids.insert(id, linked);
        let mut function = original.clone();
        dead_code::empty_dead_blocks(&mut function, &self.units[unit.0].values);
        if self.dialect.soft_float64 {
            soft_float64::lower_function(self, unit, &mut function)?;
        } else {
            for instruction in function.all_inst_iter_mut() {
                *instruction = self.copy_local(unit, instruction)?;
            }
        }
        if self.dialect.quirks.slow_to_compile_branches {
            swiftshader::split_two_armed(&mut function, || self.fresh_id());
        }
        let result = function.def.as_ref().and_then(|def| def.result_type).unwrap_or_default();
        let params = function.parameters.iter().filter_map(|param| param.result_type).collect();
        self.callees.insert(linked, Callee { id: linked, result, params });
        self.module.functions.push(function);
        Ok(linked)
    }

    /// Decorates float arithmetic with `NoContraction`, which is GLSL's `precise`.
    ///
    /// Drivers delete the correction of a compensated sum unless it is `precise`, and `precise`
    /// does not reach into called functions. Marking all float arithmetic also makes a fused
    /// expression give the same bits as its functions run one by one.
    fn forbid_rewriting(&mut self, instruction: &Instruction) {
        let arithmetic =
            [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::FNegate, Op::VectorTimesScalar];
        // If the source said `precise`, that decoration was copied just before.
        if arithmetic.contains(&instruction.class.opcode)
            && let Some(mark) = mark(instruction, Decoration::NoContraction)
            && !self.module.annotations.iter().rev().take(4).any(|earlier| *earlier == mark)
        {
            self.module.annotations.push(mark);
        }
    }

    /// The id of the type, constant or built-in variable with this definition, which is added only once.
    pub(super) fn merge(&mut self, global: Instruction, decorations: Vec<Instruction>) -> Word {
        let key = (global, decorations);
        if let Some(&id) = self.merged.get(&key) {
            return id;
        }
        let id = self.add_global(key.0.clone(), key.1.clone());

        self.merged.insert(key, id);
        id
    }

    pub(super) fn add_global(
        &mut self,
        mut global: Instruction,
        decorations: Vec<Instruction>,
    ) -> Word {
        let id = self.fresh_id();
        global.result_id = Some(id);
        match global.class.opcode {
            Op::ExtInstImport => self.module.ext_inst_imports.push(global),
            _ => self.module.types_global_values.push(global),
        }
        self.decorate(id, decorations);
        id
    }

    fn decorate(&mut self, id: Word, mut decorations: Vec<Instruction>) {
        for decoration in &mut decorations {
            decoration.operands[0] = IdRef(id);
        }
        self.module.annotations.append(&mut decorations);
    }
}

/// The value that `constants` give to the one named `wanted`.
pub(super) fn given(constants: &[Constant], wanted: &str) -> Option<u32> {
    constants.iter().find(|&&(name, _)| name == wanted).map(|&(_, value)| value)
}

/// The instruction that gives the result of `instruction` a `decoration` with no arguments.
fn mark(instruction: &Instruction, decoration: Decoration) -> Option<Instruction> {
    Some(bare(Op::Decorate, vec![IdRef(instruction.result_id?), Operand::Decoration(decoration)]))
}
