//! Everything that decides a kernel's code, and so the key of its pipeline. Numbers, extents and
//! strides are not part of it: they are parameters.

use super::glue::GlueWriter;
use super::linker::{Callee, Linker, Unit};
use super::{Shader, built_in};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::program::Program;
use smallvec::{SmallVec, smallvec};

static PARAMS: Shader = built_in!("operand/params");
/// For any driver, and for [`Dialect::moves_doubles`].
static INPUT: [Shader; 2] = [built_in!("operand/input"), built_in!("operand/input_doubles")];
static OUTPUT: [Shader; 2] = [built_in!("operand/output"), built_in!("operand/output_doubles")];
static NUMBER: Shader = built_in!("operand/number");

/// A hash of `shaders`, and of those that every skeleton is linked with.
pub(crate) fn linked_digest(shaders: impl IntoIterator<Item = &'static Shader>) -> u64 {
    let all = [&PARAMS, &NUMBER].into_iter().chain(&INPUT).chain(&OUTPUT).chain(shaders);
    all.fold(0, |digest: u64, shader| digest.rotate_left(7) ^ shader.digest())
}

/// Values of specialization constants, by their GLSL names.
pub(crate) type Constants = SmallVec<[(&'static str, u32); 20]>;

/// What the linker has to know of the device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub(crate) float64: bool,
    pub(crate) exact_division: bool,
    pub(crate) swiftshader: bool,
    /// Whether memory is best moved as f64; `glsl/operand/units.glsl` says why.
    pub(crate) moves_doubles: bool,
    /// For f32 and for f64.
    pub(crate) preserves_specials: [bool; 2],
}

/// How a quad is read; `glsl/operand/input.glsl` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Vector,
    Shifted,
    /// With the number of lines.
    Interleaved(u8),
    Gather,
    Splat,
    Fixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OperandKind {
    Buffer(Access),
    Index(Access),
    Table,
    Number,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reading {
    pub(crate) kind: OperandKind,
    pub(crate) dtype: DType,
    /// Where its parameters start.
    pub(crate) record: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Output {
    /// The dtype of what the skeleton hands over, and the one that is stored.
    pub(crate) result: DType,
    pub(crate) dtype: DType,
    pub(crate) vector: bool,
    pub(crate) record: u32,
    pub(crate) rank: u32,
}

/// What a reduction's kernel does with the states in scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum States {
    Unbound,
    Read,
    Written,
    /// There are none: the kernel adds to ledgers there, or settles them.
    Ledgers,
}

/// Buffers are bound in the order: states, inputs, output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelSpec {
    pub(crate) shader: &'static Shader,
    pub(crate) entry: &'static str,
    pub(crate) group: u32,
    pub(crate) constants: Constants,
    pub(crate) outer_rank: u32,
    pub(crate) line_rank: u32,
    pub(crate) merges_teams: bool,
    pub(crate) states: States,
    /// With the dtype that the skeleton takes its result in.
    pub(crate) program: Option<(Program, DType)>,
    pub(crate) inputs: SmallVec<[Reading; 3]>,
    pub(crate) position: Option<Reading>,
    pub(crate) output: Option<Output>,
    pub(crate) spills_params: bool,
    /// Whether the output is in the same buffer as an input.
    pub(crate) aliased: bool,
}

/// The functions that the placeholders of the same names call, one after another.
#[derive(Default)]
struct Hooks {
    begin: Vec<Callee>,
    seek: Vec<Callee>,
    load: Vec<Callee>,
}

impl Reading {
    fn is_bound(&self) -> bool {
        matches!(self.kind, OperandKind::Buffer(_) | OperandKind::Table)
    }
}

impl KernelSpec {
    /// A kernel with no operands yet.
    pub(crate) fn new(shader: &'static Shader, entry: &'static str, group: u32) -> Self {
        Self {
            shader,
            entry,
            group,
            constants: Constants::new(),
            outer_rank: 0,
            line_rank: 0,
            merges_teams: false,
            states: States::Unbound,
            program: None,
            inputs: SmallVec::new(),
            position: None,
            output: None,
            spills_params: false,
            aliased: false,
        }
    }

    fn buffers(&self) -> u32 {
        let inputs = self.inputs.iter().filter(|input| input.is_bound());
        u32::from(self.states != States::Unbound)
            + inputs.count() as u32
            + u32::from(self.output.is_some())
    }

    pub(crate) fn link(&self, dialect: Dialect) -> Result<Vec<u32>> {
        let mut linker = Linker::new(dialect);
        let params = linker.open(&PARAMS, Constants::new(), self.buffers())?;
        if self.buffers() > 0 {
            let name = if self.spills_params { "spilled_param" } else { "pushed_param" };
            let param = linker.import(params, name)?;
            linker.define("vka_param", &param);
        }
        self.link_operands(&mut linker)?;

        let mut constants = self.constants.clone();
        constants.extend(self.ranks());
        constants.push(("VKA_GROUP", self.group));
        let skeleton = linker.open(self.shader, constants, 0)?;
        let choices = [
            (self.merges_teams, "vka_gather", "vka_tree"),
            (self.states == States::Written, "vka_keep", "vka_keep_state"),
        ];
        for (_, placeholder, definition) in choices.into_iter().filter(|choice| choice.0) {
            let callee = linker.import(skeleton, definition)?;
            linker.define(placeholder, &callee);
        }
        let entry = linker.import(skeleton, self.entry)?;
        if linker.uses_float64() && !dialect.float64 {
            return Err(Error::no_float64("a kernel"));
        }
        let cost = self.program.as_ref().map_or(0, |(program, _)| program.cost().0);
        if dialect.swiftshader && cost > super::swiftshader::MAX_UNROLLED_COST {
            linker.keep_loops();
        }
        if self.aliased {
            linker.declare_aliasing();
        }
        Ok(linker.finish(&entry, self.group))
    }

    fn link_operands(&self, linker: &mut Linker) -> Result<()> {
        let mut hooks = Hooks::default();
        let mut binding = u32::from(self.states != States::Unbound);
        let mut values = Vec::new();
        for input in &self.inputs {
            values.push(self.link_input(linker, input, binding, &mut hooks)?);
            binding += u32::from(input.is_bound());
        }
        if let Some(position) = &self.position {
            let value = self.link_input(linker, position, 0, &mut hooks)?;
            linker.define("vka_position", &value);
        }
        if let Some(output) = &self.output {
            let ranks = [("VKA_OUTER_RANK", output.rank), ("VKA_LINE_RANK", 1)];
            let shader = &OUTPUT[usize::from(linker.dialect().moves_doubles)];
            let unit = open_operand(linker, shader, output.record, ranks, binding)?;
            hooks.begin.push(linker.import(unit, "begin")?);
            let kind = if output.vector { "vector" } else { "scatter" };
            let store = linker.import(unit, &format!("{kind}_{}", 8 * output.dtype.size()))?;
            linker.define("vka_store", &store);
        }

        let mut glue = GlueWriter::new(linker)?;
        glue.call_each("vka_begin", &hooks.begin);
        glue.call_each("vka_seek", &hooks.seek);
        glue.call_each("vka_load", &hooks.load);
        if let Some((program, dtype)) = &self.program {
            glue.element(program, &values, *dtype)?;
        }
        self.output.map_or(Ok(()), |output| glue.encode(output.result, output.dtype))
    }

    /// Returns the function that gives the input's value at a lane, or a table's at an index.
    fn link_input(
        &self,
        linker: &mut Linker,
        input: &Reading,
        binding: u32,
        hooks: &mut Hooks,
    ) -> Result<Callee> {
        let shader = &INPUT[usize::from(linker.dialect().moves_doubles)];
        let (access, size) = match input.kind {
            OperandKind::Buffer(access) => (access, (8 * input.dtype.size()).to_string()),
            OperandKind::Index(access) => (access, "index".to_owned()),
            OperandKind::Table => {
                let unit = open_operand(
                    linker,
                    shader,
                    input.record,
                    self.ranks().map(|(name, _)| (name, 0)),
                    binding,
                )?;
                hooks.begin.push(linker.import(unit, "begin")?);
                return linker.import(unit, &format!("table_{}", 8 * input.dtype.size()));
            }
            OperandKind::Number => {
                let unit = open_operand(linker, &NUMBER, input.record, self.ranks(), 0)?;
                let begin = if input.dtype.size() == 8 { "begin_wide" } else { "begin_narrow" };
                hooks.begin.push(linker.import(unit, begin)?);
                return linker.import(unit, "value");
            }
        };
        let unit = open_operand(linker, shader, input.record, self.ranks(), binding)?;
        hooks.begin.push(linker.import(unit, "begin")?);
        let name = match access {
            Access::Interleaved(lines) => format!("interleaved_{lines}"),
            _ => format!("{access:?}_{size}").to_lowercase(),
        };
        let read = linker.import(unit, &name)?;
        if access == Access::Fixed {
            hooks.seek.push(read);
        } else {
            hooks.seek.push(linker.import(unit, "seek")?);
            hooks.load.push(read);
        }
        linker.import(unit, "value")
    }

    fn ranks(&self) -> [(&'static str, u32); 2] {
        [("VKA_OUTER_RANK", self.outer_rank), ("VKA_LINE_RANK", self.line_rank)]
    }
}

fn open_operand(
    linker: &mut Linker,
    shader: &'static Shader,
    record: u32,
    [outer, line]: [(&'static str, u32); 2],
    binding: u32,
) -> Result<Unit> {
    linker.open(shader, smallvec![("RECORD", record), outer, line], binding)
}
