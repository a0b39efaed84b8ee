//! Links the loads, the element function and the store that stand behind a kernel's placeholders.

use super::glue::{GlueWriter, Sources};
use super::linker::{Callee, Linker, Unit};
use super::{Constant, ImageSpec, Shader, built_in};
use crate::dtype::DType;
use crate::error::Result;
use crate::program::Program;
use crate::short_sort::sort_short;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// The shaders that read and write buffers: for any driver, and for one that moves memory fastest
/// as doubles.
static INPUT: [Shader; 2] = [built_in!("operand/input"), built_in!("operand/input_doubles")];
static OUTPUT: [Shader; 2] = [built_in!("operand/output"), built_in!("operand/output_doubles")];
static EPILOGUE: Shader = built_in!("operand/epilogue");
static FAULTS: Shader = built_in!("operand/faults");
static LANE: Shader = built_in!("operand/lane");
static LATER_OUTPUT: Shader = built_in!("operand/later_output");
static NUMBER: Shader = built_in!("operand/number");
static ROW_RESULT: Shader = built_in!("operand/row_result");

/// The shaders that any skeleton may be linked with, for its digest.
pub(super) fn shaders() -> impl Iterator<Item = &'static Shader> {
    [&EPILOGUE, &FAULTS, &LANE, &LATER_OUTPUT, &NUMBER, &ROW_RESULT]
        .into_iter()
        .chain(&INPUT)
        .chain(&OUTPUT)
}

/// How a quad is read; `glsl/operand/input.glsl` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Vector,
    Shifted,
    /// This many lines lie between neighbouring columns.
    Interleaved(u8),
    /// The operand is the first field of structs with this many words, which are loaded whole.
    Structs(u8),
    Gather,
    Splat,
    Fixed,
}

/// Where the values of an operand come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OperandKind {
    Buffer(Access),
    /// No memory: each value is the place that the operand's layout gives it.
    Index(Access),
    /// No memory: each value is the place that the layout gives it, divided by 4.
    QuadIndex(Access),
    /// One lane of the operand at this position, which is a [`Self::Buffer`], in all four.
    Lane {
        of: u32,
        lane: u32,
    },
    /// A later field of the structs that the operand at this position loads.
    Field {
        of: u32,
        field: u32,
    },
    /// A vector that an element function reads at any index.
    Table,
    /// A host number, which is among the parameters.
    Number,
    /// The word that faults are reported in.
    Faults {
        /// Whether the last quad of a line has lanes with no element.
        is_ragged: bool,
    },
    /// The accumulator's result with this index, in a kernel that maps the row which it has just
    /// reduced.
    RowResult(u32),
}

impl OperandKind {
    /// Whether keeping a loaded quad in registers would spare any loads. A fixed operand is loaded once anyway.
    pub(crate) fn can_be_held(self) -> bool {
        matches!(self, Self::Buffer(access) if access != Access::Fixed)
    }
}

/// How a kernel reads one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reading {
    pub(crate) kind: OperandKind,
    pub(crate) dtype: DType,
    /// Where the operand's record starts among the parameters.
    pub(crate) record: u32,
    /// Whether the operand is loaded once and held in registers: for a band of lines, for all the
    /// rows of a slot, or for both passes of a row map.
    pub(crate) is_held: bool,
    /// If the operand is a dense table, or all invocations read the same elements together: the strides along the columns and the first line axis, or 0 for one that is to be
    /// read from the record. That then has no outer strides, so a compiler can tell the places to be the same.
    pub(crate) known_strides: Option<[u8; 2]>,
    /// Whether the loads of quads have a CPU fetch ahead; see `glsl/operand/prefetch.glsl`.
    pub(crate) is_prefetched: bool,
    pub(crate) image: Option<ImageSpec>,
}

/// How results are written; `glsl/operand/output.glsl` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Store {
    /// Whole aligned quads. The number is that of the axes which the output moves along, apart from
    /// its columns.
    Vector(u32),
    /// Contiguous quads of words at any alignment. The number is that of the axes, as for [`Self::Vector`].
    Shifted(u32),
    /// Quads, an element at a time. The number is that of the axes, as for [`Self::Vector`].
    Scatter(u32),
    /// Single elements, at a place on the outer axes and the line axes.
    Put,
    /// Single elements, which the kernel can also read back.
    PutAndGet,
    /// Words that can be read, and changed by atomics.
    Atomic,
}

impl Store {
    pub(crate) fn is_readable(self) -> bool {
        matches!(self, Self::PutAndGet | Self::Atomic)
    }
}

/// How a kernel writes one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Output {
    /// The dtype of the values that the kernel hands over.
    pub(crate) result: DType,
    /// The dtype that those values are converted to and stored in.
    pub(crate) dtype: DType,
    pub(crate) store: Store,
    /// Where the output's record starts among the parameters.
    pub(crate) record: u32,
    /// Whether the stores of quads have a CPU fetch ahead; see `glsl/operand/prefetch.glsl`.
    pub(crate) is_prefetched: bool,
    pub(crate) image: Option<ImageSpec>,
}

/// A node of a program that the kernel reads, and the dtype that it takes it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Root {
    pub(crate) node: u32,
    pub(crate) dtype: DType,
}

/// The expressions that a kernel computes: one program, with a root for each of the kernel's
/// inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Elements {
    pub(crate) program: Program,
    pub(crate) roots: SmallVec<[Root; 2]>,
    /// The nodes that look up one aligned quad of a table with their four lanes. Their arguments are the place and the table.
    pub(crate) quad_reads: SmallVec<[u32; 4]>,
}

/// The operands of a skeleton, or of one slot of a linked kernel, which share their axes. Their
/// buffers are bound in the order: inputs, position, outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Operands {
    pub(crate) outer_rank: u32,
    pub(crate) line_rank: u32,
    pub(crate) elements: Elements,
    pub(crate) inputs: SmallVec<[Reading; 3]>,
    /// The operand behind `vka_position`, if the accumulator reads the indices of its elements.
    pub(crate) position: Option<Reading>,
    /// Only a map or an epilogue has more than one output. It stores each of its roots in the output at the same position.
    pub(crate) outputs: SmallVec<[Output; 1]>,
    /// In place of a skeleton's output: the operands of its epilogue, and the number of results that this takes.
    pub(crate) epilogue: Option<Box<(Operands, u32)>>,
}

/// The placeholders of `walk.glsl` that pass their arguments to one function of each operand concerned.
const HOOKS: [&str; 8] = [
    "vka_begin",
    "vka_seek",
    "vka_load_repeated",
    "vka_hold",
    "vka_recall",
    "vka_share",
    "vka_load",
    "vka_store_later",
];

/// Opens a copy of a shader for each of a set of [`Operands`], and collects the functions for [`HOOKS`].
struct OperandLinker<'a> {
    linker: &'a mut Linker,
    ranks: Ranks,
    /// The binding of the next operand that has a buffer.
    binding: u32,
    hooks: FxHashMap<&'static str, Vec<Callee>>,
    /// For each output after the first, the function that takes its value at a lane.
    keepers: Vec<Callee>,
    /// For each table that is read by quads, the function that does so, once it is linked.
    quads: FxHashMap<u32, Option<Callee>>,
    /// The shader of each input that is read from a buffer, by its position.
    loaders: FxHashMap<u32, Unit>,
}

impl Reading {
    /// The name of the kind of load, for explanations, or `None` if the operand reads no memory.
    pub(super) fn load(&self) -> Option<&'static str> {
        Some(match self.kind {
            OperandKind::Index(_)
            | OperandKind::QuadIndex(_)
            | OperandKind::Lane { .. }
            | OperandKind::Field { .. }
            | OperandKind::Number
            | OperandKind::Faults { .. }
            | OperandKind::RowResult(_) => return None,
            _ if self.image.is_some() => "image",
            OperandKind::Table => "table",
            OperandKind::Buffer(_) if self.is_held => "held",
            OperandKind::Buffer(Access::Vector) => "vector",
            OperandKind::Buffer(Access::Shifted) => "shifted",
            OperandKind::Buffer(Access::Interleaved(_)) => "interleaved",
            OperandKind::Buffer(Access::Structs(_)) => "struct",
            OperandKind::Buffer(Access::Gather) => "gather",
            OperandKind::Buffer(Access::Splat) => "splat",
            OperandKind::Buffer(Access::Fixed) => "fixed",
        })
    }

    /// Whether the operand is read from a buffer with fewer loads than one for each element.
    pub(crate) fn loads_whole_quads(&self) -> bool {
        use Access::{Interleaved, Shifted, Structs, Vector};
        self.image.is_none()
            && matches!(
                self.kind,
                OperandKind::Buffer(Vector | Shifted | Interleaved(_) | Structs(_))
            )
    }

    /// Whether the operand takes a binding.
    fn is_bound(&self) -> bool {
        matches!(
            self.kind,
            OperandKind::Buffer(_) | OperandKind::Table | OperandKind::Faults { .. }
        )
    }
}

impl Operands {
    /// The number of bindings that the operands take, apart from those of an epilogue.
    pub(super) fn buffers(&self) -> u32 {
        let inputs = self.inputs.iter().chain(&self.position).filter(|input| input.is_bound());
        (inputs.count() + self.outputs.len()) as u32
    }

    pub(super) fn of_epilogue(&self) -> Option<&Self> {
        self.epilogue.as_ref().map(|epilogue| &epilogue.0)
    }

    /// The constants that tell a shader how many outer axes and line axes the operands have.
    pub(super) fn ranks(&self) -> Ranks {
        ranks(self.outer_rank, self.line_rank)
    }

    /// Defines the placeholders of `walk.glsl` as these operands' functions, for whatever is imported next.
    /// Their buffers are bound from `binding` on.
    pub(super) fn link(&self, linker: &mut Linker, binding: u32) -> Result<()> {
        let (hooks, keepers, quads, loaders) = Default::default();
        let mut each =
            OperandLinker { linker, ranks: self.ranks(), binding, hooks, keepers, quads, loaders };
        let Elements { program, quad_reads, .. } = &self.elements;
        let tables =
            quad_reads.iter().filter_map(|&node| program.table_of(&program.nodes[node as usize]));
        each.quads.extend(tables.map(|table| (table, None)));
        let values = each.inputs(&Vec::from_iter(self.inputs.iter().chain(&self.position)))?;
        if let Some(position) = values.get(self.inputs.len()) {
            each.linker.define("vka_position", position);
        }
        for (number, output) in (0..).zip(&self.outputs) {
            each.output(number, output)?;
            each.binding += 1;
        }
        if let Some((operands, results)) = self.epilogue.as_deref() {
            each.epilogue(operands, *results)?;
        }
        let mut glue = GlueWriter::new(each.linker)?;

        for hook in HOOKS {
            // A hook with no function gets its empty body back, in case an earlier slot has defined it.
            glue.linker.placeholders.remove(hook);
            if let Some(callees) = each.hooks.get(hook) {
                let sequence = glue.sequence(callees);
                glue.linker.define(hook, &sequence);
            }
        }
        let quads = each.quads.into_iter().filter_map(|(table, own)| Some((table, own?))).collect();
        let sources = Sources { values, quads };
        match &each.keepers[..] {
            [] => glue.elements(&self.elements, &sources)?,
            keepers => glue.elements_at_once(&self.elements, &sources, keepers)?,
        }
        self.outputs.first().map_or(Ok(()), |output| glue.conversions(output))
    }
}

impl OperandLinker<'_> {
    /// Links `inputs`, and returns for each the function that gives its value at a lane, or a table's at an index.
    fn inputs(&mut self, inputs: &[&Reading]) -> Result<Vec<Callee>> {
        // A lane or a field comes after the operand that it belongs to. The others keep their order, which is that of their bindings.
        let mut order = Vec::from_iter(0..inputs.len());
        sort_short(&mut order, |&at| match inputs[at].kind {
            OperandKind::Field { .. } => 1,
            OperandKind::Lane { .. } => 2,
            _ => 0,
        });
        let mut values = BTreeMap::new();
        for at in order {
            values.insert(at, self.input((at as u32, inputs[at]), &values)?);
            self.binding += u32::from(inputs[at].is_bound());
        }
        Ok(values.into_values().collect())
    }

    /// Links an input. `earlier` has the functions of those that are linked already, by their positions.
    fn input(
        &mut self,
        (position, input): (u32, &Reading),
        earlier: &BTreeMap<usize, Callee>,
    ) -> Result<Callee> {
        // An image gives each channel as a word.
        let bits = if input.image.is_some() { 32 } else { 8 * input.dtype.size() };
        let unit = match input.kind {
            OperandKind::Buffer(access) => {
                let unit = self.loads(input, access, &bits.to_string())?;
                self.loaders.insert(position, unit);
                unit
            }
            OperandKind::Field { of, field } => {
                return self.linker.import(self.loaders[&of], &format!("field_{field}"));
            }
            OperandKind::Index(access) | OperandKind::QuadIndex(access) => {
                let is_plain = matches!(input.kind, OperandKind::Index(_));
                let unit =
                    self.loads(input, access, if is_plain { "index" } else { "quad_index" })?;
                self.hook("vka_begin", unit, "begin_index")?
            }
            OperandKind::Table => {
                let unit = self.open_input(input, ranks(0, 0))?;
                self.hook("vka_begin", unit, "begin_table")?;
                if let Some(by_quads) = self.quads.get_mut(&position) {
                    *by_quads = Some(self.linker.import(unit, &format!("table_quad_{bits}"))?);
                }
                return self.linker.import(unit, &format!("table_{bits}"));
            }
            OperandKind::Lane { of, lane } => {
                self.linker.define("vka_whole_row", &earlier[&(of as usize)]);
                self.linker.open(&LANE, &[("LANE", lane)], 0)?
            }
            OperandKind::RowResult(result) => {
                let unit = self.linker.open(&ROW_RESULT, &[("RECORD", result)], 0)?;
                self.hook("vka_share", unit, "share")?
            }
            OperandKind::Faults { is_ragged } => {
                let unit =
                    self.linker.open(&FAULTS, &[("RAGGED", is_ragged.into())], self.binding)?;
                let before = self.linker.import(unit, "before_kernel")?;
                let after = self.linker.import(unit, "after_kernel")?;
                self.linker.prologue.push(before);
                self.linker.epilogue.push(after);
                self.hook("vka_load", unit, "load")?;
                self.linker.forward("vka_note_fault", unit, "note")?;
                unit
            }
            OperandKind::Number => {
                let ranks = self.ranks;
                let unit = self.open(&NUMBER, input.record, &ranks)?;
                self.hook("vka_begin", unit, &format!("begin_{}", bits.max(32)))?
            }
        };
        self.linker.import(unit, "value")
    }

    /// Links the loads of an input that is read a quad at a time. `size` ends the name of its load in GLSL.
    fn loads(&mut self, input: &Reading, access: Access, size: &str) -> Result<Unit> {
        let [outer, line] = self.ranks.map(|(_, rank)| rank);
        let unit = self.open_input(
            input,
            ranks(if input.known_strides.is_some() { 0 } else { outer }, line),
        )?;
        let load = match access {
            Access::Interleaved(lines) => format!("interleaved_{lines}"),
            Access::Structs(width) => format!("structs_{width}"),
            _ => format!("{access:?}_{size}").to_lowercase(),
        };
        if access == Access::Fixed {
            self.hook("vka_seek", unit, &load)?;
        } else {
            self.hook(if input.is_held { "vka_load_repeated" } else { "vka_load" }, unit, &load)?;
            self.hook("vka_seek", unit, "seek")?;
        }
        if input.is_held {
            self.hook("vka_hold", unit, "put_by")?;
            self.hook("vka_recall", unit, "recall")?;
        }
        Ok(unit)
    }

    /// Opens the shader that reads `input` from its buffer or its image, and hooks up its setup.
    fn open_input(&mut self, input: &Reading, ranks: Ranks) -> Result<Unit> {
        let Some(image) = input.image else {
            let shader = &INPUT[usize::from(self.linker.dialect.moves_doubles)];
            let [column, line] = input.known_strides.unwrap_or_default().map(u32::from);
            let known = [("COLUMN_STRIDE", column), ("LINE_STRIDE", line)];
            let prefetched = [("PREFETCHED", input.is_prefetched.into())];
            let unit =
                self.open(shader, input.record, &[&known[..], &ranks, &prefetched].concat())?;
            return self.hook("vka_begin", unit, "begin");
        };
        self.open_image(image, input.record, ranks)
    }

    fn open_image(&mut self, image: ImageSpec, record: u32, ranks: Ranks) -> Result<Unit> {
        let unit = self.open(image.shader(), record, &[&image.constants()[..], &ranks].concat())?;
        self.hook("vka_begin", unit, "begin_image")
    }

    /// Links the stores of the output with this `number`. Those of the first output define placeholders of
    /// their own, and the others are called by `vka_store_later`.
    fn output(&mut self, number: u32, output: &Output) -> Result<()> {
        let (ranks, definitions): (_, &[_]) = match output.store {
            Store::Vector(rank) => (ranks(rank, 1), &[("vka_store", "vector")]),
            Store::Shifted(rank) => (ranks(rank, 1), &[("vka_store", "shifted")]),
            Store::Scatter(rank) => (ranks(rank, 1), &[("vka_store", "scatter")]),
            Store::Put => (self.ranks, &[("vka_put", "put")]),
            Store::PutAndGet => (self.ranks, &[("vka_put", "put"), ("vka_get", "get")]),
            Store::Atomic => {
                (self.ranks, &[("vka_get", "get"), ("vka_add_at", "add"), ("vka_max_at", "max")])
            }
        };
        let (unit, size) = match output.image {
            Some(image) => (self.open_image(image, output.record, ranks)?, "pixels".to_owned()),
            None => {
                let shader = &OUTPUT[usize::from(self.linker.dialect.moves_doubles)];
                let prefetched = [("PREFETCHED", output.is_prefetched.into())];
                let unit = self.open(shader, output.record, &[&ranks[..], &prefetched].concat())?;
                (self.hook("vka_begin", unit, "begin")?, (8 * output.dtype.size()).to_string())
            }
        };
        for (placeholder, name) in definitions {
            let callee = self.linker.import(unit, &format!("{name}_{size}"))?;
            self.linker.define(if number == 0 { placeholder } else { "vka_store_kept" }, &callee);
        }
        if number > 0 {
            let later = self.linker.open(&LATER_OUTPUT, &[], 0)?;
            self.hook("vka_store_later", later, "store")?;
            self.keepers.push(self.linker.import(later, "keep")?);
        }
        Ok(())
    }

    /// Links an epilogue, which then stands in for the store. The placeholders that it has used are the kernel's to define again.
    fn epilogue(&mut self, operands: &Operands, results: u32) -> Result<()> {
        operands.link(self.linker, self.binding)?;
        let unit = self.linker.open(&EPILOGUE, &[("RESULTS", results)], 0)?;
        self.hook("vka_begin", unit, "begin")?;
        let store = self.linker.import(unit, "store")?;
        self.linker.define("vka_store", &store);
        self.linker.placeholders.remove("vka_element");
        Ok(())
    }

    /// Opens `shader` for the next operand, whose parameters start at `record`.
    fn open(&mut self, shader: &Shader, record: u32, more: &[Constant]) -> Result<Unit> {
        self.linker.open(shader, &[&[("RECORD", record)], more].concat(), self.binding)
    }

    /// Has the placeholder `hook` also call the function `name` of `unit`. Returns `unit`.
    fn hook(&mut self, hook: &'static str, unit: Unit, name: &str) -> Result<Unit> {
        self.hooks.entry(hook).or_default().push(self.linker.import(unit, name)?);
        Ok(unit)
    }
}

/// The values of `VKA_OUTER_RANK` and `VKA_LINE_RANK`.
type Ranks = [Constant; 2];

fn ranks(outer: u32, line: u32) -> Ranks {
    [("VKA_OUTER_RANK", outer), ("VKA_LINE_RANK", line)]
}
