//! Links the loads, the element function and the store that stand behind a kernel's placeholders.

use super::glue::{Case, GlueWriter};
use super::linker::{Callee, Linker, Unit};
use super::{Shader, built_in};
use crate::dtype::{DType, Texel};
use crate::error::Result;
use crate::program::Program;
use smallvec::{SmallVec, smallvec};

/// For any driver, and for one that moves doubles.
static INPUT: [Shader; 2] = [built_in!("operand/input"), built_in!("operand/input_doubles")];
static OUTPUT: [Shader; 2] = [built_in!("operand/output"), built_in!("operand/output_doubles")];
/// For floats, and for integers.
static IMAGE: [Shader; 2] =
    [built_in!("operand/image_floats"), built_in!("operand/image_integers")];
static FAULTS: Shader = built_in!("operand/faults");
static NUMBER: Shader = built_in!("operand/number");
static ROW_RESULT: Shader = built_in!("operand/row_result");

pub(super) fn shaders() -> impl Iterator<Item = &'static Shader> {
    [&NUMBER, &ROW_RESULT].into_iter().chain(&INPUT).chain(&OUTPUT)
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
    QuadIndex(Access),
    Table,
    Number,
    /// The word that faults are reported in.
    Faults {
        /// Whether the last quad of a line has lanes with no element.
        is_ragged: bool,
    },
    /// The result of this number, in a kernel that maps the row which it has reduced.
    RowResult(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reading {
    pub(crate) kind: OperandKind,
    pub(crate) dtype: DType,
    /// Where its parameters start.
    pub(crate) record: u32,
    /// Whether it is read once for a band of lines, or for all the rows of a slot, and held.
    pub(crate) is_held: bool,
    /// If it is in an image.
    pub(crate) texel: Option<Texel>,
}

/// How results are written; `glsl/operand/output.glsl` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Store {
    /// With the number of axes that the output moves along, apart from its columns.
    Vector(u32),
    Scatter(u32),
    /// An element at a time, along the outer axes and the line axes.
    Put,
    /// The same, and it can be read too.
    PutAndGet,
    /// Words that can be read, and changed by atomics.
    Atomic,
}

impl Store {
    pub(crate) fn is_readable(self) -> bool {
        matches!(self, Self::PutAndGet | Self::Atomic)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Output {
    /// The dtype of what the kernel hands over, and the one that is stored.
    pub(crate) result: DType,
    pub(crate) dtype: DType,
    pub(crate) store: Store,
    pub(crate) record: u32,
}

/// A node of a program that the kernel reads, and the dtype that it takes it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Root {
    pub(crate) node: u32,
    pub(crate) dtype: DType,
}

impl Root {
    pub(crate) fn last_of(program: &Program, dtype: DType) -> Self {
        Self { node: program.nodes.len().saturating_sub(1) as u32, dtype }
    }
}

/// What a kernel reads: a root for each of its inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Elements {
    pub(crate) program: Program,
    pub(crate) roots: SmallVec<[Root; 2]>,
}

/// Operands that share their axes. Their buffers are bound in the order: inputs, position, outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Operands {
    pub(crate) outer_rank: u32,
    pub(crate) line_rank: u32,
    pub(crate) elements: Elements,
    pub(crate) inputs: SmallVec<[Reading; 3]>,
    pub(crate) position: Option<Reading>,
    pub(crate) output: Option<Output>,
    /// Those of a map's roots after the first, each in its root's dtype.
    pub(crate) later_outputs: Vec<Output>,
}

/// The functions that the placeholders of the same names call, one after another.
#[derive(Default)]
struct Hooks {
    begin: Vec<Callee>,
    seek: Vec<Callee>,
    load: Vec<Callee>,
    load_repeated: Vec<Callee>,
    hold: Vec<Callee>,
    recall: Vec<Callee>,
    share: Vec<Callee>,
    around: Around,
}

/// Functions with no arguments, which each invocation calls before its kernel and after it.
#[derive(Default)]
pub(super) struct Around {
    pub(super) before: Vec<Callee>,
    pub(super) after: Vec<Callee>,
}

impl Around {
    /// A function that calls `entry` between the two.
    pub(super) fn enclose(self, linker: &mut Linker, entry: Callee) -> Result<Callee> {
        if self.before.is_empty() && self.after.is_empty() {
            return Ok(entry);
        }
        let calls = [self.before, vec![entry.clone()], self.after].concat();
        Ok(GlueWriter::new(linker)?.sequence(&entry, &calls))
    }
}

impl Reading {
    /// The kind of load, for people. None if it reads no memory.
    pub(super) fn load(&self) -> Option<&'static str> {
        Some(match self.kind {
            OperandKind::Index(_)
            | OperandKind::QuadIndex(_)
            | OperandKind::Number
            | OperandKind::Faults { .. }
            | OperandKind::RowResult(_) => return None,
            _ if self.texel.is_some() => "image",
            OperandKind::Table => "table",
            OperandKind::Buffer(_) if self.is_held => "held",
            OperandKind::Buffer(Access::Vector) => "vector",
            OperandKind::Buffer(Access::Shifted) => "shifted",
            OperandKind::Buffer(Access::Interleaved(_)) => "interleaved",
            OperandKind::Buffer(Access::Gather) => "gather",
            OperandKind::Buffer(Access::Splat) => "splat",
            OperandKind::Buffer(Access::Fixed) => "fixed",
        })
    }

    /// Opens the shader that reads it, and imports the function that must run first.
    fn open(&self, linker: &mut Linker, ranks: Ranks, binding: u32) -> Result<(Unit, Callee)> {
        let Some(Texel { encoding, channels, .. }) = self.texel else {
            let shader = &INPUT[usize::from(linker.dialect().moves_doubles)];
            let unit = open_operand(linker, shader, self.record, ranks, binding)?;
            return Ok((unit, linker.import(unit, "begin")?));
        };
        let own =
            [("RECORD", self.record), ("ENCODING", encoding as u32), ("CHANNELS", channels.into())];
        let shader = &IMAGE[usize::from(!self.dtype.is_float())];
        let unit = linker.open(shader, own.into_iter().chain(ranks).collect(), binding)?;
        Ok((unit, linker.import(unit, "begin_image")?))
    }

    fn is_bound(&self) -> bool {
        matches!(
            self.kind,
            OperandKind::Buffer(_) | OperandKind::Table | OperandKind::Faults { .. }
        )
    }
}

impl Operands {
    pub(super) fn buffers(&self) -> u32 {
        let inputs = self.inputs.iter().chain(&self.position).filter(|input| input.is_bound());
        inputs.count() as u32 + u32::from(self.output.is_some()) + self.later_outputs.len() as u32
    }

    pub(super) fn cost(&self) -> u32 {
        self.elements.program.cost().0
    }

    pub(super) fn ranks(&self) -> Ranks {
        ranks(self.outer_rank, self.line_rank)
    }

    /// Defines the placeholders of `walk.glsl`, for whatever is imported next.
    pub(super) fn link(&self, linker: &mut Linker, first_binding: u32) -> Result<Around> {
        let (mut hooks, mut binding, mut values) = (Hooks::default(), first_binding, Vec::new());
        for input in &self.inputs {
            values.push(self.link_input(linker, input, binding, &mut hooks)?);
            binding += u32::from(input.is_bound());
        }
        if let Some(position) = &self.position {
            let value = self.link_input(linker, position, binding, &mut hooks)?;
            binding += u32::from(position.is_bound());
            linker.define("vka_position", &value);
        }
        let mut later_stores = Vec::new();
        for (value, output) in (0..).zip(self.output.iter().chain(&self.later_outputs)) {
            for (placeholder, callee) in
                self.link_output(linker, output, binding + value, &mut hooks)?
            {
                if value == 0 {
                    linker.define(placeholder, &callee)
                } else {
                    later_stores.push(Case { value, callee })
                }
            }
        }

        let mut glue = GlueWriter::new(linker)?;
        glue.switch("vka_store_later", &later_stores);
        glue.call_each("vka_begin", &hooks.begin);
        glue.call_each("vka_seek", &hooks.seek);
        glue.call_each("vka_load_repeated", &hooks.load_repeated);
        glue.call_each("vka_hold", &hooks.hold);
        glue.call_each("vka_recall", &hooks.recall);
        glue.call_each("vka_share", &hooks.share);
        glue.call_each("vka_load", &hooks.load);
        glue.elements(&self.elements, &values)?;
        if let Some(output) = self.output {
            glue.conversion("vka_encode", output.result, output.dtype)?;
            if output.store.is_readable() {
                glue.conversion_of_loaded("vka_decode", output.dtype, output.result)?;
            }
        }
        Ok(hooks.around)
    }

    /// Returns the function that gives the input's value at a lane, or a table's at an index.
    fn link_input(
        &self,
        linker: &mut Linker,
        input: &Reading,
        binding: u32,
        hooks: &mut Hooks,
    ) -> Result<Callee> {
        let (access, size) = match input.kind {
            OperandKind::Buffer(access) => (access, (8 * input.dtype.size()).to_string()),
            OperandKind::Index(access) => (access, "index".to_owned()),
            OperandKind::QuadIndex(access) => (access, "quad_index".to_owned()),
            OperandKind::Table => {
                let (unit, begin) = input.open(linker, ranks(0, 0), binding)?;
                hooks.begin.push(begin);
                return linker.import(unit, &format!("table_{}", 8 * input.dtype.size()));
            }
            OperandKind::RowResult(result) => {
                let unit = linker.open(&ROW_RESULT, smallvec![("RECORD", result)], 0)?;
                hooks.share.push(linker.import(unit, "share")?);
                return linker.import(unit, "value");
            }
            OperandKind::Faults { is_ragged } => {
                let unit =
                    linker.open(&FAULTS, smallvec![("RAGGED", is_ragged.into())], binding)?;
                hooks.around.before.push(linker.import(unit, "before_kernel")?);
                hooks.around.after.push(linker.import(unit, "after_kernel")?);
                hooks.load.push(linker.import(unit, "load")?);
                let note = linker.import(unit, "note")?;
                linker.define("vka_note_fault", &note);
                return linker.import(unit, "value");
            }
            OperandKind::Number => {
                let unit = open_operand(linker, &NUMBER, input.record, self.ranks(), 0)?;
                let begin = if input.dtype.size() == 8 { "begin_64" } else { "begin_32" };
                hooks.begin.push(linker.import(unit, begin)?);
                return linker.import(unit, "value");
            }
        };
        let (unit, begin) = input.open(linker, self.ranks(), binding)?;
        hooks.begin.push(begin);
        let name = match access {
            Access::Interleaved(lines) => format!("interleaved_{lines}"),
            _ => format!("{access:?}_{size}").to_lowercase(),
        };
        let read = linker.import(unit, &name)?;
        if access == Access::Fixed {
            hooks.seek.push(read);
        } else {
            hooks.seek.push(linker.import(unit, "seek")?);
            if input.is_held { &mut hooks.load_repeated } else { &mut hooks.load }.push(read);
        }
        if input.is_held {
            hooks.hold.push(linker.import(unit, "put_by")?);
            hooks.recall.push(linker.import(unit, "recall")?);
        }
        linker.import(unit, "value")
    }

    /// Returns the functions that the placeholders of these names stand for.
    fn link_output(
        &self,
        linker: &mut Linker,
        output: &Output,
        binding: u32,
        hooks: &mut Hooks,
    ) -> Result<Vec<(&'static str, Callee)>> {
        let (ranks, definitions): (_, &[_]) = match output.store {
            Store::Vector(rank) => (ranks(rank, 1), &[("vka_store", "vector")]),
            Store::Scatter(rank) => (ranks(rank, 1), &[("vka_store", "scatter")]),
            Store::Put => (self.ranks(), &[("vka_put", "put")]),
            Store::PutAndGet => (self.ranks(), &[("vka_put", "put"), ("vka_get", "get")]),
            Store::Atomic => {
                (self.ranks(), &[("vka_get", "get"), ("vka_add_at", "add"), ("vka_max_at", "max")])
            }
        };
        let shader = &OUTPUT[usize::from(linker.dialect().moves_doubles)];
        let unit = open_operand(linker, shader, output.record, ranks, binding)?;
        hooks.begin.push(linker.import(unit, "begin")?);
        let import = |&(placeholder, name)| {
            Ok((placeholder, linker.import(unit, &format!("{name}_{}", 8 * output.dtype.size()))?))
        };
        definitions.iter().map(import).collect()
    }
}

type Ranks = [(&'static str, u32); 2];

fn ranks(outer: u32, line: u32) -> Ranks {
    [("VKA_OUTER_RANK", outer), ("VKA_LINE_RANK", line)]
}

fn open_operand(
    linker: &mut Linker,
    shader: &'static Shader,
    record: u32,
    [outer, line]: Ranks,
    binding: u32,
) -> Result<Unit> {
    linker.open(shader, smallvec![("RECORD", record), outer, line], binding)
}
