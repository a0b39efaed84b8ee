//! Links the slots of a kernel over lines or over a grid.

use super::glue::{Case, GlueWriter};
use super::linker::Linker;
use super::operands::Operands;
use super::{Shader, Store, built_in};
use crate::error::Result;
use std::collections::BTreeMap;

static SLOT: Shader = built_in!("operand/slot");
static GRID_SLOT: Shader = built_in!("operand/grid_slot");

/// An input or an output of a linked kernel. A slot with no elements has no spec, and so reads as
/// zeros.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SlotSpec {
    /// The number by which the kernel's GLSL names the slot.
    pub(crate) number: u32,
    /// Where the slot's length is among the parameters. The divisors of its line axes follow that.
    pub(crate) record: u32,
    /// Where the divisors of the outer axes start among the parameters. All slots share them.
    pub(crate) outer_divisors: u32,
    pub(crate) loads: Loads,
    /// Whether the slot stores quads, and the last of a row has fewer than four columns.
    pub(crate) is_ragged: bool,
    /// The slot's length, if the kernel is made for only that. Otherwise 0.
    pub(crate) length: u32,
    pub(crate) operands: Operands,
}

/// How a slot is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Loads {
    /// An element at a time.
    Elements,
    /// A quad at a time. The slot's index runs along its operands' columns.
    Quads,
    /// A quad at a time, from one of several rows. The number of rows comes just before the slot's
    /// record.
    Rows,
    /// An element at a time, by its place in a grid. The record has the extents, and the number is that of the border.
    Grid(u32),
}

/// A placeholder of the kernel's include, and the function of a slot's shader that it calls for one slot.
type Method = (&'static str, &'static str);

/// The methods of each sort of slot, in one sort of kernel.
struct Methods {
    shader: &'static Shader,
    of_all: Method,
    of_inputs: &'static [Method],
    reading_back: Method,
    writing: Method,
    atomics: [Method; 2],
}

static OVER_LINES: Methods = Methods {
    shader: &SLOT,
    of_all: ("vka_length", "slot_length"),
    of_inputs: &[
        ("vka_read", "read_input"),
        ("vka_fetch_row", "fetch"),
        ("vka_fetched", "fetched"),
        ("vka_apply", "applied"),
        ("vka_share_with", "share"),
    ],
    reading_back: ("vka_read", "read_output"),
    writing: ("vka_write", "write_output"),
    atomics: [("vka_atomic_add", "atomic_add"), ("vka_atomic_max", "atomic_max")],
};

static OVER_A_GRID: Methods = Methods {
    shader: &GRID_SLOT,
    of_all: ("vka_grid_extents", "slot_extents"),
    of_inputs: &[("vka_grid_read", "read_input")],
    reading_back: ("vka_grid_read", "read_output"),
    writing: ("vka_grid_write", "write_output"),
    atomics: [("vka_grid_add", "atomic_add"), ("vka_grid_max", "atomic_max")],
};

/// The shaders that any slot may be linked with, for a kernel's digest.
pub(crate) fn slot_shaders() -> [&'static Shader; 2] {
    [&SLOT, &GRID_SLOT]
}

/// Defines each placeholder of the kernel's include as a switch on the slot's number. Each slot reads its
/// parameters in the kernel's prologue.
pub(super) fn link(linker: &mut Linker, slots: &[SlotSpec]) -> Result<()> {
    let (mut cases, mut binding) = (BTreeMap::<_, Vec<Case>>::default(), 0);
    for slot in slots {
        slot.operands.link(linker, binding)?;
        binding += slot.operands.buffers();
        let (methods, border) = match slot.loads {
            Loads::Grid(border) => (&OVER_A_GRID, border),
            _ => (&OVER_LINES, 0),
        };
        let constants = [
            ("BORDER", border),
            ("RECORD", slot.record),
            ("LENGTH", slot.length),
            ("IN_QUADS", (slot.loads != Loads::Elements).into()),
            ("IN_ROWS", (slot.loads == Loads::Rows).into()),
            ("HAS_EPILOGUE", (!slot.operands.inputs.is_empty()).into()),
            ("VKA_RAGGED", slot.is_ragged.into()),
            ("VKA_OUTER_AT", slot.outer_divisors),
            ("VKA_LINE_AT", slot.record + 1),
        ];
        let unit =
            linker.open(methods.shader, &[&slot.operands.ranks()[..], &constants].concat(), 0)?;
        let begin = linker.import(unit, "begin")?;
        linker.prologue.push(begin);
        let own: &[_] = match slot.operands.outputs.first().map(|output| output.store) {
            None => methods.of_inputs,
            Some(Store::Atomic) => &[methods.reading_back, methods.atomics[0], methods.atomics[1]],
            Some(Store::PutAndGet) => &[methods.writing, methods.reading_back],
            Some(Store::Put) => &[methods.writing],
            Some(Store::Vector(_) | Store::Shifted(_) | Store::Scatter(_)) => {
                &[("vka_write_quad", "write_quad")]
            }
        };
        for &(placeholder, name) in [&methods.of_all].into_iter().chain(own) {
            cases.entry(placeholder).or_default().push((slot.number, linker.import(unit, name)?));
        }
    }
    let mut glue = GlueWriter::new(linker)?;
    for (placeholder, cases) in cases {
        glue.switch(placeholder, &cases);
    }
    Ok(())
}
