//! Links the slots of a kernel that includes `<vkarray/lines.glsl>`.

use super::glue::{Case, GlueWriter};
use super::linker::Linker;
use super::operands::Operands;
use super::{Shader, Store, built_in};
use crate::error::Result;
use rustc_hash::FxHashMap;

static SLOT: Shader = built_in!("operand/slot");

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
}

/// A placeholder of `lines.glsl`, and the function of `slot.comp` that it calls for one slot.
type Method = (&'static str, &'static str);

const LENGTH: Method = ("vka_length", "slot_length");
const READ_INPUT: Method = ("vka_read", "read_input");
const READ_OUTPUT: Method = ("vka_read", "read_output");
const FETCH: Method = ("vka_fetch_row", "fetch");
const FETCHED: Method = ("vka_fetched", "fetched");
const WRITE: Method = ("vka_write", "write_output");
const ADD: Method = ("vka_atomic_add", "atomic_add");
const MAX: Method = ("vka_atomic_max", "atomic_max");

/// Defines each placeholder of `lines.glsl` as a switch on the slot's number. Each slot reads its
/// parameters in the kernel's prologue.
pub(super) fn link(linker: &mut Linker, slots: &[SlotSpec]) -> Result<()> {
    let (mut cases, mut binding) = (FxHashMap::<_, Vec<Case>>::default(), 0);
    for slot in slots {
        slot.operands.link(linker, binding)?;
        binding += slot.operands.buffers();
        let constants = [
            ("RECORD", slot.record),
            ("IN_QUADS", (slot.loads != Loads::Elements).into()),
            ("IN_ROWS", (slot.loads == Loads::Rows).into()),
            ("VKA_OUTER_AT", slot.outer_divisors),
            ("VKA_LINE_AT", slot.record + 1),
        ];
        let unit = linker.open(&SLOT, &[&slot.operands.ranks()[..], &constants].concat(), 0)?;
        let begin = linker.import(unit, "begin")?;
        linker.prologue.push(begin);
        let methods: &[_] = match slot.operands.outputs.first().map(|output| output.store) {
            None => &[LENGTH, READ_INPUT, FETCH, FETCHED],
            Some(Store::Atomic) => &[LENGTH, READ_OUTPUT, ADD, MAX],
            Some(Store::PutAndGet) => &[LENGTH, WRITE, READ_OUTPUT],
            Some(_) => &[LENGTH, WRITE],
        };
        for &(placeholder, name) in methods {
            cases.entry(placeholder).or_default().push((slot.number, linker.import(unit, name)?));
        }
    }
    let mut glue = GlueWriter::new(linker)?;
    for (placeholder, _) in [LENGTH, READ_INPUT, FETCH, FETCHED, WRITE, ADD, MAX] {
        glue.switch(placeholder, cases.entry(placeholder).or_default());
    }
    Ok(())
}
