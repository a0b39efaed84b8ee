//! Links the slots of a kernel that includes `<vkarray/lines.glsl>`.

use super::glue::{Case, GlueWriter};
use super::linker::{Callee, Linker, Unit};
use super::operands::{Around, Operands};
use super::{Constants, Shader, Store, built_in};
use crate::error::Result;

static SLOT: Shader = built_in!("operand/slot");

/// An input or an output of a linked kernel. One with no elements is left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SlotSpec {
    /// What the kernel calls it.
    pub(crate) number: u32,
    /// Among the parameters: its length, which the divisors of its line axes follow.
    pub(crate) record: u32,
    /// Where the divisors of the outer axes start.
    pub(crate) outer_divisors: u32,
    pub(crate) loads: Loads,
    pub(crate) operands: Operands,
}

/// How a slot is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Loads {
    Elements,
    /// Its index is that of the operands' columns.
    Quads,
    /// The same, and it has rows too. Their number comes before its record.
    Rows,
}

/// Returns a function that has each slot read its parameters, and then calls the kernel's `entry`.
pub(super) fn link(
    linker: &mut Linker,
    slots: &[SlotSpec],
    kernel: Unit,
    entry: &str,
) -> Result<Callee> {
    let (mut around, mut lengths, mut reads, mut writes) =
        (Around::default(), vec![], vec![], vec![]);
    let (mut adds, mut maxes, mut binding) = (vec![], vec![], 0);
    let (mut fetches, mut lanes) = (vec![], vec![]);
    for slot in slots {
        let Around { before, after } = slot.operands.link(linker, binding)?;
        around.before.extend(before);
        around.after.extend(after);
        binding += slot.operands.buffers();

        let mut constants = Constants::from_slice(&slot.operands.ranks());
        constants.extend([
            ("RECORD", slot.record),
            ("IN_QUADS", (slot.loads != Loads::Elements).into()),
            ("IN_ROWS", (slot.loads == Loads::Rows).into()),
            ("VKA_OUTER_AT", slot.outer_divisors),
            ("VKA_LINE_AT", slot.record + 1),
        ]);
        let unit = linker.open(&SLOT, constants, 0)?;
        around.before.push(linker.import(unit, "begin")?);
        let mut case =
            |name| linker.import(unit, name).map(|callee| Case { value: slot.number, callee });
        lengths.push(case("slot_length")?);
        match slot.operands.output {
            None => {
                reads.push(case("read_input")?);
                fetches.push(case("fetch")?);
                lanes.push(case("fetched")?);
            }
            Some(output) if output.store == Store::Atomic => {
                reads.push(case("read_output")?);
                adds.push(case("atomic_add")?);
                maxes.push(case("atomic_max")?);
            }
            Some(output) => {
                writes.push(case("write_output")?);
                if output.store == Store::PutAndGet {
                    reads.push(case("read_output")?);
                }
            }
        }
    }
    let mut glue = GlueWriter::new(linker)?;
    glue.switch("vka_length", &lengths);
    glue.switch("vka_read", &reads);
    glue.switch("vka_fetch_row", &fetches);
    glue.switch("vka_fetched", &lanes);
    glue.switch("vka_write", &writes);
    glue.switch("vka_atomic_add", &adds);
    glue.switch("vka_atomic_max", &maxes);

    let main = linker.import(kernel, entry)?;
    around.enclose(linker, main)
}
