//! Copies functions out of shaders into one module, with only what they reach.
//!
//! Ids are renumbered, equal types and constants are merged, specialization constants are fixed,
//! and calls to a placeholder go to its definition. A shader can be opened as several units, each
//! with its own variables, constants and binding: that is how one `input.glsl` serves every input.

use super::constants::{self, Values};
use super::shader::{Index, Shader};
use super::{
    Constants, Dialect, Needs, dead_code, inline, math, soft_float64, survey, swiftshader,
};
use crate::error::Result;
use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{self, Capability, Decoration, ExecutionMode, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

/// One opening of a shader.
#[derive(Clone, Copy)]
pub(super) struct Unit(usize);

struct Opened {
    shader: &'static Shader,
    index: &'static Index,
    constants: Constants,
    values: Values,
    first_binding: u32,
    ids: FxHashMap<Word, Word>,
}

/// A function of the linked module, with its types.
#[derive(Clone)]
pub(super) struct Callee {
    pub(super) id: Word,
    pub(super) result: Word,
    pub(super) params: Vec<Word>,
}

/// A finished module.
#[derive(Debug)]
pub(crate) struct Linked {
    pub(crate) spirv: Vec<u32>,
    pub(crate) needs: Needs,
}

pub(super) struct Linker {
    dialect: Dialect,
    module: dr::Module,
    last_id: Word,
    units: Vec<Opened>,
    /// Types, constants and built-in variables, by their definition and decorations.
    merged: FxHashMap<(Instruction, Vec<Instruction>), Word>,
    callees: FxHashMap<Word, Callee>,
    placeholders: FxHashMap<&'static str, Word>,
    /// The shaders that the linker has opened by itself: for `<vkarray/math.glsl>`, and for f64 in software.
    libraries: FxHashMap<&'static Shader, Unit>,
    built_ins: Vec<Word>,
    float_widths: FxHashSet<u32>,
}

impl Linker {
    pub(super) fn new(dialect: Dialect) -> Self {
        let (module, units, merged, callees, placeholders, libraries, built_ins, float_widths) =
            Default::default();
        Self {
            dialect,
            module,
            last_id: 0,
            units,
            merged,
            callees,
            placeholders,
            libraries,
            built_ins,
            float_widths,
        }
    }

    /// The shader's binding 0 becomes `first_binding`.
    pub(super) fn open(
        &mut self,
        shader: &'static Shader,
        mut constants: Constants,
        first_binding: u32,
    ) -> Result<Unit> {
        let (index, ids) = (shader.index()?, FxHashMap::default());
        let Dialect { exact_division, soft_float64, quirks, .. } = self.dialect;
        constants.push(("VKA_EXACT_DIVISION_F32", exact_division.into()));
        constants.push(("VKA_EXACT_DIVISION_F64", (exact_division || soft_float64).into()));
        constants.push(("VKA_WANTS_SHORT_BLOCKS", quirks.slow_to_compile_long_kernels.into()));
        // A shader's needs are read before a launch or a device has set the library's constants, so
        // their defaults rule nothing out.
        let values = Values::of(&index.module.types_global_values, |id, default| {
            let name = index.names.get(&id)?;
            given(&constants, name).or((!name.starts_with("VKA_")).then_some(default))
        });

        self.units.push(Opened { shader, index, constants, values, first_binding, ids });
        Ok(Unit(self.units.len() - 1))
    }

    pub(super) fn import(&mut self, unit: Unit, name: &str) -> Result<Callee> {
        let Opened { shader, index, .. } = self.units[unit.0];
        let missing = || shader.invalid(format!("it has no function `{name}`"));
        let id = self.translate(unit, index.function(name).ok_or_else(missing)?)?;
        self.callees.get(&id).cloned().ok_or_else(missing)
    }

    /// Sends calls to `placeholder`, from whatever is imported after this, to `callee`.
    pub(super) fn define(&mut self, placeholder: &'static str, callee: &Callee) {
        self.placeholders.insert(placeholder, callee.id);
    }

    /// Leaves `placeholder` its own body again.
    pub(super) fn undefine(&mut self, placeholder: &str) {
        self.placeholders.remove(placeholder);
    }

    pub(super) fn fresh_id(&mut self) -> Word {
        self.last_id += 1;
        self.last_id
    }

    /// The id of an undecorated type.
    pub(super) fn type_id(&mut self, opcode: Op, operands: Vec<Operand>) -> Word {
        self.merge(Instruction::new(opcode, None, None, operands), Vec::new())
    }

    pub(super) fn uint_type(&mut self) -> Word {
        self.type_id(Op::TypeInt, vec![LiteralBit32(32), LiteralBit32(0)])
    }

    /// The id of GLSL's `Bits`.
    pub(super) fn bits_type(&mut self) -> Word {
        let uint = self.uint_type();
        self.type_id(Op::TypeVector, vec![IdRef(uint), LiteralBit32(2)])
    }

    /// The id of the `uint` constant of this value.
    pub(super) fn uint(&mut self, value: u32) -> Word {
        let kind = Some(self.uint_type());
        self.merge(Instruction::new(Op::Constant, kind, None, vec![LiteralBit32(value)]), vec![])
    }

    /// The id of the constant of this type whose bits are all zero.
    pub(super) fn zero(&mut self, kind: Word) -> Word {
        self.merge(Instruction::new(Op::ConstantNull, Some(kind), None, vec![]), Vec::new())
    }

    /// The type, constant or variable with this id.
    pub(super) fn definition(&self, id: Word) -> Option<&Instruction> {
        self.module.types_global_values.iter().find(|global| global.result_id == Some(id))
    }

    /// The value of the integer constant with this id.
    pub(super) fn constant(&self, id: Word) -> Option<u32> {
        Values::of(&self.module.types_global_values, |_, default| Some(default)).get(&IdRef(id))
    }

    /// Adds a function. `params` are (type, id).
    pub(super) fn add_function(
        &mut self,
        result: Word,
        params: &[(Word, Word)],
        blocks: Vec<dr::Block>,
    ) -> Callee {
        let types: Vec<_> = params.iter().map(|&(kind, _)| kind).collect();
        let signature = [result].iter().chain(&types).map(|&kind| IdRef(kind)).collect();
        let signature = self.type_id(Op::TypeFunction, signature);
        let id = self.fresh_id();
        let head = vec![Operand::FunctionControl(spirv::FunctionControl::NONE), IdRef(signature)];
        let parameter =
            |&(kind, id)| Instruction::new(Op::FunctionParameter, Some(kind), Some(id), vec![]);
        self.module.functions.push(dr::Function {
            def: Some(Instruction::new(Op::Function, Some(result), Some(id), head)),
            end: Some(bare(Op::FunctionEnd, vec![])),
            parameters: params.iter().map(parameter).collect(),
            blocks,
        });
        Callee { id, result, params: types }
    }

    /// The finished module, with `entry` as its `main`.
    pub(super) fn finish(mut self, entry: &Callee, group: u32) -> Linked {
        let needs = self.needs();
        if self.dialect.quirks.fragile_compiler {
            constants::fold(&mut self.module.types_global_values);
            inline::inline_calls(&mut self.module, entry.id, &mut self.last_id);
        }
        let mode = |mode, values: &[u32]| {
            let head = [IdRef(entry.id), Operand::ExecutionMode(mode)];
            bare(
                Op::ExecutionMode,
                head.into_iter().chain(values.iter().map(|&v| LiteralBit32(v))).collect(),
            )
        };
        self.module.execution_modes.push(mode(ExecutionMode::LocalSize, &[group, 1, 1]));
        for (control, capability, offered) in self.dialect.float_modes() {
            for (width, is_offered) in [32, 64].into_iter().zip(offered) {
                if is_offered && self.float_widths.contains(&width) {
                    self.module.execution_modes.push(mode(control, &[width]));
                    self.require(capability);
                    let extension = Operand::LiteralString("SPV_KHR_float_controls".to_owned());
                    self.module.extensions = vec![bare(Op::Extension, vec![extension])];
                }
            }
        }
        self.require(Capability::Shader);
        for (capability, feature) in survey::CAPABILITIES {
            if needs.includes(feature) {
                self.require(capability);
            }
        }

        let model = Operand::ExecutionModel(spirv::ExecutionModel::GLCompute);
        let mut entry = vec![model, IdRef(entry.id), Operand::LiteralString("main".to_owned())];
        entry.extend(self.built_ins.iter().map(|&id| IdRef(id)));
        self.module.entry_points.push(bare(Op::EntryPoint, entry));
        let addressing = Operand::AddressingModel(spirv::AddressingModel::Logical);
        let memory = Operand::MemoryModel(spirv::MemoryModel::GLSL450);
        self.module.memory_model = Some(bare(Op::MemoryModel, vec![addressing, memory]));
        let mut header = dr::ModuleHeader::new(self.last_id + 1);
        header.set_version(1, 3);
        self.module.header = Some(header);
        Linked { spirv: self.module.assemble(), needs }
    }

    /// Without this, a driver may move a load past a store to the same memory, and NVIDIA's does.
    pub(super) fn declare_aliasing(&mut self) {
        let buffer = [Operand::StorageClass(StorageClass::StorageBuffer)];
        let globals = self.module.types_global_values.iter();
        let buffers = globals
            .filter(|global| global.class.opcode == Op::Variable && global.operands == buffer);
        let mark =
            |id| bare(Op::Decorate, vec![IdRef(id), Operand::Decoration(Decoration::Aliased)]);
        self.module.annotations.extend(buffers.filter_map(|buffer| buffer.result_id).map(mark));
    }

    /// Drops every request to unroll a loop.
    pub(super) fn keep_loops(&mut self) {
        self.module.functions.iter_mut().for_each(swiftshader::keep_loops);
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Those of all that has been imported.
    pub(super) fn needs(&self) -> Needs {
        survey::needs_of(&self.module)
    }

    pub(super) fn uses_libraries(&self) -> bool {
        !self.libraries.is_empty()
    }

    pub(super) fn uses_soft_float64(&self) -> bool {
        self.libraries.contains_key(&soft_float64::ARITHMETIC)
    }

    pub(super) fn index(&self, unit: Unit) -> &'static Index {
        self.units[unit.0].index
    }

    pub(super) fn import_library(&mut self, shader: &'static Shader, name: &str) -> Result<Callee> {
        let unit = match self.libraries.get(shader) {
            Some(&unit) => unit,
            None => self.open(shader, Constants::new(), 0)?,
        };
        self.libraries.insert(shader, unit);
        self.import(unit, name)
    }

    fn require(&mut self, capability: Capability) {
        let instruction = bare(Op::Capability, vec![Operand::Capability(capability)]);
        if !self.module.capabilities.contains(&instruction) {
            self.module.capabilities.push(instruction);
        }
    }

    /// The linked id of `id`, copying its definition first if it is a global or a function.
    pub(super) fn translate(&mut self, unit: Unit, id: Word) -> Result<Word> {
        let Opened { index, ref ids, .. } = self.units[unit.0];
        if let Some(&known) = ids.get(&id) {
            return Ok(known);
        }
        let name = index.names.get(&id).map_or("", String::as_str);
        let linked = if let Some(global) = index.globals.get(&id) {
            self.copy_global(unit, id, name, global)?
        } else if let Some(&position) = index.functions.get(&id) {
            if let Some(&definition) = self.placeholders.get(name) {
                definition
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

    /// The linked id of a value that other instructions now compute, to which its decorations would not apply.
    pub(super) fn translate_undecorated(&mut self, unit: Unit, id: Word) -> Word {
        let fresh = self.fresh_id();
        *self.units[unit.0].ids.entry(id).or_insert(fresh)
    }

    /// Copies an instruction of a function's body.
    pub(super) fn copy_local(&mut self, unit: Unit, original: &Instruction) -> Result<Instruction> {
        let copy = self.copy_instruction(unit, original, true)?;
        if !self.dialect.quirks.slow_when_precise {
            self.forbid_rewriting(&copy);
        }
        Ok(copy)
    }

    pub(super) fn copy_instruction(
        &mut self,
        unit: Unit,
        original: &Instruction,
        with_result: bool,
    ) -> Result<Instruction> {
        let mut copy = original.clone();
        copy.result_id = copy.result_id.filter(|_| with_result);
        let operands = copy.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        for id in copy.result_type.iter_mut().chain(&mut copy.result_id).chain(operands) {
            *id = self.translate(unit, *id)?;
        }
        Ok(copy)
    }

    fn copy_global(
        &mut self,
        unit: Unit,
        id: Word,
        name: &str,
        original: &Instruction,
    ) -> Result<Word> {
        let mut global = self.copy_instruction(unit, original, false)?;
        let opened = &self.units[unit.0];
        let mut decorations = opened.index.decorations_of(id).to_vec();
        decorations.retain(|d| !d.operands.contains(&Operand::Decoration(Decoration::SpecId)));
        for decoration in &mut decorations {
            decoration.operands[0] = IdRef(0);
            if let [_, Operand::Decoration(Decoration::Binding), LiteralBit32(binding)] =
                &mut decoration.operands[..]
            {
                *binding += opened.first_binding;
            }
        }

        let given = given(&opened.constants, name);
        let fixed = |opcode, operands| Instruction::new(opcode, global.result_type, None, operands);
        match (global.class.opcode, global.operands.first()) {
            (Op::SpecConstant, _) => {
                global = fixed(
                    Op::Constant,
                    given.map_or(global.operands.clone(), |v| vec![LiteralBit32(v)]),
                );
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
            soft_float64::lower_global(self, (unit, id), &mut global)?;
        }
        if let (Op::TypeFloat, &[LiteralBit32(width), ..]) =
            (global.class.opcode, &global.operands[..])
        {
            self.float_widths.insert(width);
        }
        Ok(self.merge(global, decorations))
    }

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

    /// Drivers delete the correction of a compensated sum unless it is `precise`, and that does not
    /// reach into called functions. Marking all float arithmetic also makes a fused expression give
    /// the same bits as its functions run one by one.
    fn forbid_rewriting(&mut self, instruction: &Instruction) {
        let rewritable =
            [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::FNegate, Op::VectorTimesScalar];
        if let Some(id) =
            instruction.result_id.filter(|_| rewritable.contains(&instruction.class.opcode))
        {
            let mark =
                bare(Op::Decorate, vec![IdRef(id), Operand::Decoration(Decoration::NoContraction)]);
            // Its own `precise` was copied just before, if it has one.
            if !self.module.annotations.iter().rev().take(4).any(|earlier| *earlier == mark) {
                self.module.annotations.push(mark);
            }
        }
    }

    pub(super) fn merge(&mut self, global: Instruction, decorations: Vec<Instruction>) -> Word {
        let key = (global, decorations);
        if let Some(&id) = self.merged.get(&key) {
            return id;
        }
        let id = self.add_global(key.0.clone(), key.1.clone());
        if key.0.class.opcode == Op::Variable {
            self.built_ins.push(id);
        }
        self.merged.insert(key, id);
        id
    }

    fn add_global(&mut self, mut global: Instruction, decorations: Vec<Instruction>) -> Word {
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

fn given(constants: &Constants, wanted: &str) -> Option<u32> {
    constants.iter().find(|&&(name, _)| name == wanted).map(|&(_, value)| value)
}

/// An instruction with no result.
pub(super) fn bare(opcode: Op, operands: Vec<Operand>) -> Instruction {
    Instruction::new(opcode, None, None, operands)
}
