//! The plan of a reduction whose total is too large for registers.
//!
//! Each output has a few copies of a ledger in scratch. They are zeroed, the walks of all the
//! output's tiles add to them with integer atomics, and a last dispatch settles them into results. On a GPU,
//! a workgroup first adds to ledgers of its own in shared memory, if the accumulator allows that.

use super::dispatch::{Recorder, Target};
use crate::device::{Capabilities, Command, DeviceKind};
use crate::error::{Error, Result};
use crate::launch::Accumulator;
use crate::launch::shares::Shares;
use crate::launch::tiling::Tile;
use crate::launch::walk::MAX_GROUP;
use crate::layout::Space;
use crate::link::{KernelSpec, MAX_STATE_BYTES, Shader};

/// The least cost of adding an element to a ledger, which may take several atomics.
pub(super) const LEDGER_COST: u32 = 60;
/// The time that an invocation takes, at its end, to add what it has gathered to its ledger.
pub(super) const HANDING_IN_TIME: u64 = 512;
/// The most copies of an output's ledger, over which workgroups spread their atomics. There are
/// fewer if the copies would be above a hundredth of the input.
const MAX_COPIES: usize = 16;
/// The most words in all the copies of a ledger. One invocation adds them up, within its budget of
/// loop passes.
const MAX_COPIED_WORDS: usize = 8192;
/// The workgroup size of the settling dispatch. Each invocation settles one output, as that may
/// take all of its loop budget.
pub(super) const SETTLING_GROUP: u32 = 64;
/// The cost of settling a word of a ledger, unless its accumulator states more.
pub(super) const SETTLING_COST: u32 = 64;

/// The skeletons that have a form with ledgers in shared memory, each with that form.
const SHARING: [(&str, &str); 3] = [
    ("vka_along", "vka_along_shared"),
    ("vka_across", "vka_across_shared"),
    ("vka_group_ledgers", "vka_group_ledgers_shared"),
];
/// The most words of shared ledgers: those of a variance of f32 in 120 groups. More would leave a GPU too few workgroups.
const MAX_SHARED_WORDS: usize = 6144;

/// Where an [`Accumulator`] keeps a total that is too large for registers, such as a long integer or
/// the bins of a histogram: 32-bit words for each output, which start as zeros and are added to with
/// integer atomics. The order of those cannot matter, so the result is the same on every run.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ledger {
    pub(super) words: u32,
    pub(in crate::launch) passes: u32,
    pub(super) settle: Shader,
}

impl Ledger {
    /// A ledger of `words` words. `settle` includes `<vkarray/settle.glsl>`, and turns it into results.
    pub fn new(words: u32, settle: &Shader) -> Self {
        Self { words, passes: 0, settle: settle.clone() }
    }

    /// States the most loop passes that adding one element takes, since some drivers end all loops
    /// after a fixed total.
    pub fn looping(self, loop_passes: u32) -> Self {
        Self { passes: loop_passes, ..self }
    }
}

/// The ledgers of one output.
#[derive(Clone, Copy)]
pub(super) struct Ledgers {
    /// The words of one copy.
    pub(super) words: u32,
    /// The number of copies of the ledger, which is a power of two.
    pub(super) copies: usize,
}

impl Ledgers {
    /// Checks `ledger`, and chooses its number of copies for outputs of this many `elements` each.
    pub(super) fn new(
        accumulator: &Accumulator,
        ledger: &Ledger,
        elements: usize,
        device: &Capabilities,
    ) -> Result<Self> {
        if !accumulator.shader.has_ledgers()? {
            return Err(accumulator.shader.invalid("it does not include <vkarray/ledger.glsl>"));
        }
        if ledger.words == 0 {
            return Err(Error::invalid("reduce", "a ledger must have at least one word"));
        }
        let (words, range) = (ledger.words as usize, device.max_binding_range());
        Error::check_limit("a state's size in bytes", 4 * words as u128, range)?;
        let worthwhile = (elements / words / 100).min(MAX_COPIES);
        let possible = (MAX_COPIED_WORDS / words).min(range as usize / 4 / words);
        Ok(Self { words: ledger.words, copies: 1 << worthwhile.min(possible).max(1).ilog2() })
    }

    /// The words of scratch for the ledgers of this many `outputs`.
    pub(super) fn words_for(self, outputs: usize) -> usize {
        outputs.saturating_mul(self.copies * self.words as usize)
    }
}

impl Recorder<'_> {
    /// Has the kernel `spec` keep ledgers of this many `words` in shared memory, if a workgroup has more elements than that takes words.
    pub(super) fn share_ledgers(
        &self,
        spec: &mut KernelSpec,
        shares: Shares,
        words: u32,
    ) -> Result<()> {
        let (walk, device) = (self.plan.walk, self.launcher.capabilities());
        let Some(&(_, entry)) = SHARING.iter().find(|(plain, _)| *plain == spec.entry) else {
            return Ok(());
        };
        let teams = (walk.group / walk.team) as usize;
        let lines = shares.outputs.min(if walk.direction.is_across() { 4 * teams } else { teams });
        let of_tree = spec.tree.map_or(0, |_| MAX_GROUP * MAX_STATE_BYTES);
        let room = (device.max_shared_memory().saturating_sub(of_tree) / 4) as usize;
        // A power of two of outputs means few pipelines.
        let outputs = (lines * self.plan.group_count()).next_power_of_two();
        let shared = outputs.min(room.min(MAX_SHARED_WORDS) / words as usize) * words as usize;
        let elements = 4 * teams * shares.run.min(shares.steps);
        if device.kind() != DeviceKind::Cpu
            && (2..=elements).contains(&shared)
            && self.plan.reduction.accumulator.shader.exports(entry)?
        {
            spec.entry = entry;
            spec.constants.push(("VKA_SHARED_WORDS", shared as u32));
        }
        Ok(())
    }
    /// Appends the commands for one `tile`. `outputs` is its space, with an axis for the groups if there are any.
    pub(super) fn on_ledgers(
        &mut self,
        tile: &Tile,
        outputs: &Space,
        ledgers: Ledgers,
    ) -> Result<()> {
        if tile.first {
            let words = ledgers.words_for(outputs.counts().0);
            self.commands.push(Command::Clear(self.scratch()?.bind(0..words, 1, true)?.0));
        }
        match self.plan.groups {
            Some(_) => {
                self.walk_groups("vka_group_ledgers", &tile.space, Target::Ledgers(ledgers))?
            }
            None => self.walk(&tile.space, Target::Ledgers(ledgers))?,
        }
        if tile.last { self.settle(outputs, ledgers) } else { Ok(()) }
    }
}
