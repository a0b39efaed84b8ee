//! Keeps the plan of a call that comes again, so that it is not chosen for and planned a third time.

mod key;

use super::Encoder;
use crate::device::{Activity, Buffer, Command, Label, lock};
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::{Launcher, Operand};
use crate::layout::Layout;
use crate::registry::{Order, Outputs, Registry};
use key::Buffers;
pub(crate) use key::Key;
use std::hash::Hasher;
use std::sync::{Arc, Mutex, Weak};

/// Each key has one place. A call that finds its place in steady use by another is planned afresh.
const PLACES: usize = 256;
/// The most commands that are kept. A call with more spends its time on the device, and not in planning.
const MAX_COMMANDS: usize = 8;

pub(crate) struct Repeats(Mutex<Vec<Place>>);

#[derive(Clone, Default)]
struct Place {
    /// The hash of the last key that came here.
    last: u64,
    kept: Option<Arc<Kept>>,
}

struct Kept {
    /// The registry that the plan was made with. While this reference lives, no other registry can have its address.
    registry: Weak<Registry>,
    key: Key,
    /// `None` records that the call's plan cannot be kept, so that keeping it is not tried again.
    plan: Option<KeptPlan>,
}

struct KeptPlan {
    /// The outputs that the call allocates.
    outputs: Vec<(Layout, DType)>,
    /// A buffer is a position among the key's, and then those outputs'.
    commands: Vec<Command<usize>>,
    dispatched: Log,
}

/// Each call with its algorithm, as `tracing` reports them.
pub(crate) type Log = Vec<(String, String)>;

impl Default for Repeats {
    fn default() -> Self {
        Self(Mutex::new(vec![Place::default(); PLACES]))
    }
}

impl Repeats {
    /// Enters a call as [`Encoder::enter`] does, and queues its commands.
    pub(crate) fn run(
        &self,
        registry: &Arc<Registry>,
        launcher: &Launcher,
        order: Order<'_>,
    ) -> Result<Outputs> {
        let (device, name, mut to_keep) = (launcher.device(), order.entry.name(), None);
        let _span = device.profiling().span(Activity::Work, name);
        if let Some((key, buffers)) = Key::of(&order).filter(|_| registry.observers.is_empty()) {
            let (kept, is_repeated) = self.look_up(&key, registry);
            match kept.as_deref() {
                Some(Kept { plan: Some(plan), .. }) => {
                    return plan.run(launcher, buffers, order.outputs);
                }
                // The plans of a warm-up may have pipelines that are only imagined.
                None if is_repeated && !device.is_warming_up() => to_keep = Some((key, buffers)),
                _ => {}
            }
        }

        let mut encoder = Encoder::new(registry, launcher);
        encoder.dispatched = to_keep.is_some().then(Vec::new);
        let allocates = order.outputs.is_empty();
        encoder.set_title(|| Label::of_checks(name));
        let outputs = encoder.enter(order).map_err(|error| error.in_unnamed_call(name))?;
        let commands = encoder.take_commands()?;
        device.enqueue(&commands)?;
        if let Some((key, buffers)) = to_keep {
            let new = if allocates { &outputs[..] } else { &[] };
            let plan =
                encoder.dispatched.and_then(|log| KeptPlan::of(&commands, buffers, new, log));
            let place = key.finish() as usize % PLACES;
            let kept = Kept { registry: Arc::downgrade(registry), key, plan };
            lock(&self.0)[place].kept = Some(Arc::new(kept));
        }
        Ok(outputs)
    }

    /// Drops the plans of registries that no longer exist, and with them their hold on pipelines.
    pub(crate) fn drop_outdated(&self) {
        for place in lock(&self.0).iter_mut() {
            place.kept.take_if(|kept| kept.registry.strong_count() == 0);
        }
    }

    /// What is kept for the call, and whether it was also the last to come to its place.
    fn look_up(&self, key: &Key, registry: &Arc<Registry>) -> (Option<Arc<Kept>>, bool) {
        let (hash, mut places) = (key.finish(), lock(&self.0));
        let place = &mut places[hash as usize % PLACES];
        let fits =
            |kept: &&Arc<Kept>| kept.registry.as_ptr() == Arc::as_ptr(registry) && kept.key == *key;
        let is_repeated = std::mem::replace(&mut place.last, hash) == hash;
        (place.kept.as_ref().filter(fits).cloned(), is_repeated)
    }
}

impl KeptPlan {
    /// The plan of these commands, or `None` if they use other memory, such as scratch.
    fn of(commands: &[Command], mut buffers: Buffers, new: &[Operand], log: Log) -> Option<Self> {
        buffers.extend(new.iter().filter_map(Operand::buffer).cloned());
        let position = |buffer: &Buffer| buffers.iter().position(|known| known.id() == buffer.id());
        let mut bindings = commands.iter().flat_map(Command::bindings);
        let are_known = bindings.all(|binding| position(&binding.buffer).is_some());
        let rebound = |command: &Command| command.rebound(|buffer| position(buffer).unwrap_or(0));
        (commands.len() <= MAX_COMMANDS && are_known).then(|| Self {
            outputs: new.iter().map(|output| (output.layout.clone(), output.dtype)).collect(),
            commands: commands.iter().map(rebound).collect(),
            dispatched: log,
        })
    }

    fn run(&self, launcher: &Launcher, mut buffers: Buffers, given: Outputs) -> Result<Outputs> {
        let mut outputs = given;
        for (call, algorithm) in &self.dispatched {
            tracing::debug!(%call, algorithm, "dispatching");
        }

        for (layout, dtype) in &self.outputs {
            let output = launcher.allocate(layout.clone(), *dtype)?;
            buffers.extend(output.buffer().cloned());
            outputs.push(output);
        }
        let rebound = |command: &Command<usize>| command.rebound(|&at| buffers[at].clone());
        match &self.commands[..] {
            // The commonest plan needs no list.
            [only] => launcher.device().enqueue(&[rebound(only)])?,
            all => launcher.device().enqueue(&all.iter().map(rebound).collect::<Vec<_>>())?,
        }
        Ok(outputs)
    }
}
