//! The plan of a reduction whose total is too large for registers.
//!
//! Each output has a few copies of a ledger in scratch. They are zeroed, the walks of all the
//! output's tiles add to them with integer atomics, and a last dispatch settles them into results.

use super::ReductionPlan;
use super::dispatch::Target;
use crate::device::{Capabilities, Command};
use crate::error::{Error, Result};
use crate::launch::builder::Roles;
use crate::launch::tiling::{Tile, Tiling};
use crate::launch::{Accumulator, Commands, Input, Launcher, Operand, Walk};
use crate::link::Shader;

/// An element may cost several atomics.
pub(super) const LEDGER_COST: u32 = 60;
/// An invocation ends by adding what it has gathered to its ledger.
pub(super) const HANDING_IN_TIME: u64 = 512;
/// Workgroups spread their atomics over up to this many ledgers per output, while those stay under a
/// hundredth of the input.
const MAX_COPIES: usize = 16;
/// One invocation adds up an output's copies, within its budget of loop passes.
const MAX_COPIED_WORDS: usize = 8192;
/// A ledger is settled by one invocation, which needs all of its loop budget.
const SETTLING_GROUP: u32 = 64;
/// The cost of settling a word of a ledger, unless its accumulator states more.
pub(super) const SETTLING_COST: u32 = 64;

/// Where an [`Accumulator`] keeps a total that is too large for registers, such as a long integer or
/// the bins of a histogram: 32-bit words for each output, which start as zeros and are added to with
/// integer atomics. The order of those cannot matter, so the result is the same on every run.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Ledger {
    pub(super) words: u32,
    pub(super) passes: u32,
    pub(super) settle: &'static Shader,
}

impl Ledger {
    /// A ledger of `words` words. `settle` includes `<vkarray/settle.glsl>`, and turns it into results.
    pub fn new(words: u32, settle: &'static Shader) -> Self {
        Self { words, passes: 0, settle }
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
    ledger: Ledger,
    /// A power of two.
    pub(super) copies: usize,
}

impl Ledgers {
    /// For outputs of this many `elements`.
    pub(super) fn new(
        accumulator: &Accumulator,
        ledger: Ledger,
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
        Ok(Self { ledger, copies: 1 << worthwhile.min(possible).max(1).ilog2() })
    }

    pub(super) fn words_of_one(self) -> u32 {
        self.ledger.words
    }

    /// Those of all the outputs of a tile.
    pub(super) fn words_for(self, outputs: usize) -> usize {
        outputs.saturating_mul(self.copies * self.ledger.words as usize)
    }
}

impl ReductionPlan<'_> {
    pub(super) fn record_on_ledgers(
        &self,
        launcher: &Launcher,
        tiling: &Tiling,
        ledgers: Ledgers,
        scratch: &Operand,
        commands: &mut Commands,
    ) -> Result<()> {
        for tile in tiling.tiles()? {
            if tile.first {
                let (words, _) =
                    scratch.bind(0..ledgers.words_for(tile.space.counts().0), 1, true)?;
                commands.push(Command::Clear(words));
            }
            let target = Target::Ledgers { scratch, ledgers };
            self.walk_space(launcher, &tile.space, &self.shares(&tile.space), target, commands)?;
            if tile.last {
                self.settle(launcher, &tile, ledgers, scratch, commands)?;
            }
        }
        Ok(())
    }

    pub(super) fn settle(
        &self,
        launcher: &Launcher,
        tile: &Tile,
        ledgers: Ledgers,
        scratch: &Operand,
        commands: &mut Commands,
    ) -> Result<()> {
        let outputs = tile.space.counts().0;
        let roles =
            Roles { space: &tile.space, outer: tile.space.parts().0, lines: &[], column: None };
        let (walk, counts) = (Walk::new(SETTLING_GROUP), [outputs as u32, 0, 0]);
        let target = Target::Ledgers { scratch, ledgers };
        let mut builder = self.builder(launcher, "vka_settle", walk, roles, counts, target)?;
        builder.spec.shader = ledgers.ledger.settle;
        if let Some(per_output) = self.reduction.per_output {
            let per_output = Input::from(per_output.clone());
            builder.read_from(
                tile.space.offsets.len() - 1,
                &per_output,
                per_output.dtype().holder(),
            )?;
        }
        self.deliver(&mut builder, roles, Target::Output)?;
        let work = self.finishing_work(&tile.space);
        builder.dispatch((outputs, SETTLING_GROUP as usize, 1), work, commands)
    }
}
