//! Times a whole captured program without each of the compiler's passes, to learn which of them slow it down.

use super::runner::Times;
use crate::array::Context;
use crate::capture::Passes;
use crate::device::{Buffer, Captured, Command, ImageUse, Purpose};
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::{Operand, Storage};
use crate::layout::Layout;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

/// The runs of each of two schedules, which take turns.
const ROUNDS: usize = 7;
/// The share of its time that a program must save, for a pass to be left out.
const LEAST_GAIN: f64 = 0.05;

/// A program, compiled in one way, that writes only buffers of its own.
struct Trial {
    commands: Captured,
    fingerprint: u64,
    /// The passes that changed it.
    passes: Vec<&'static str>,
}

/// The fingerprint of `program`, and the passes to leave out of it; or `None` if `must_stop` ended the search. `clock` is given the
/// names of the passes that a run lacked, and its measured time.
pub(super) fn harmful_passes<T>(
    gpu: &Context,
    mut program: impl FnMut() -> Result<T>,
    mut clock: impl FnMut(&[String], Duration) -> Duration,
    mut must_stop: impl FnMut() -> bool,
) -> Result<Option<(u64, Vec<String>)>> {
    let (mut left_out, mut best) = (Vec::new(), Trial::new(gpu, &[], &mut program)?);
    for pass in best.passes.clone() {
        let fewer = [&left_out[..], &[pass.to_owned()]].concat();
        // Without a pass, an array may be too large to store.
        let Ok(other) = Trial::new(gpu, &fewer, &mut program) else { continue };
        let mut times = [Times::default(), Times::default()];
        for _ in 0..ROUNDS {
            if must_stop() {
                return Ok(None);
            }
            for ((trial, names), own) in
                [(&best, &left_out), (&other, &fewer)].into_iter().zip(&mut times)
            {
                own.0.push(clock(names, own.measure(gpu, &trial.commands)?));
            }
        }
        let [with, without] = times.each_ref().map(|own| own.median().unwrap_or_default());
        if without + times[0].noise() + times[1].noise() < with.mul_f64(1.0 - LEAST_GAIN) {
            (left_out, best) = (fewer, other);
        }
    }
    Ok(Some((best.fingerprint, left_out)))
}

impl Trial {
    fn new<T>(
        gpu: &Context,
        without: &[String],
        program: impl FnOnce() -> Result<T>,
    ) -> Result<Self> {
        let (_, captured, compiled) =
            gpu.compile(Purpose::Running, Passes::Without(without), program)?;
        let mut stand_ins = FxHashMap::<u64, Buffer>::default();
        let mut commands = Captured::default();
        let in_buffers =
            captured.commands.iter().filter(|command| !matches!(command, Command::CopyToImage(..)));
        let mut images = FxHashMap::<usize, Buffer>::default();
        for binding in
            in_buffers.clone().flat_map(Command::bindings).filter(|binding| binding.written)
        {
            if let Some(image) = binding.buffer.image() {
                if let Entry::Vacant(entry) = images.entry(binding.buffer.id()) {
                    entry.insert(
                        gpu.raw_device()
                            .stand_in((image.kind, ImageUse::Stored), image.extent())?,
                    );
                }
            } else if stand_ins
                .get(&binding.buffer.handle())
                .is_none_or(|known| known.end() < binding.buffer.end())
            {
                stand_ins.insert(binding.buffer.handle(), copy_of(gpu, &binding.buffer)?);
            }
        }
        let own = |buffer: &Buffer| {
            images.get(&buffer.id()).or(stand_ins.get(&buffer.handle())).unwrap_or(buffer).clone()
        };
        commands.commands.extend(in_buffers.map(|command| command.rebound(own)));
        Ok(Self {
            commands,
            fingerprint: compiled.fingerprint.unwrap_or_default(),
            passes: compiled.account.passes.clone(),
        })
    }
}

/// A new buffer of the size of `buffer`. It has the same contents if those can be read, and otherwise zeros.
fn copy_of(gpu: &Context, buffer: &Buffer) -> Result<Buffer> {
    let (layout, copy) = (
        Layout::dense(&[buffer.end().div_ceil(4) as usize])?,
        gpu.raw_device().allocate(buffer.end().into())?,
    );
    let words = |buffer: &Buffer| Operand {
        storage: Storage::Buffer(buffer.clone()),
        layout: layout.clone(),
        dtype: DType::U32,
    };
    let is_readable =
        buffer.pending_writes() == 0 && !buffer.is_wrapped() && !buffer.is_fault_word();
    let source = if is_readable { words(buffer) } else { Operand::number(0, DType::U32) };
    gpu.encode("tune", |encoder| encoder.map_into(source.into(), &words(&copy))).map(|()| copy)
}
