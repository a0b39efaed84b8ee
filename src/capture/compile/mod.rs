//! The compiler of captures. It takes the tape of a whole program through its passes, and has the registry plan what is left.
//!
//! A pass changes only the [graph](Graph). Each makes one sweep, and looks at a bounded part of the program for each call.

mod chains;
mod costs;
mod epilogues;
mod equal;
mod graph;
mod in_place;
mod inlining;
mod numbering;
mod parts;
mod planning;
mod refusal;
mod shared_factors;
mod shared_reads;
mod side_by_side;
mod swelling;
mod unused;

use crate::array::Context;
use crate::device::{Activity, Captured, Gathered, Purpose};
use crate::error::{Error, Result};
use crate::launch::Input;
use crate::registry::Registry;
use crate::tape::{Account, Noted, Schedule, Schedules, Taping, Task, Work};
use graph::Graph;
use numbering::Numbering;
use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

/// A pass with its name, which a profile knows it by. It says whether it has changed anything.
type Pass = (&'static str, fn(&mut Graph<'_>) -> bool);

/// The passes that trade one cost for another, in their order. A profile can leave any of them out.
const OPTIONAL_PASSES: [Pass; 9] = [
    ("chains", chains::join),
    ("parts", parts::unfold),
    ("inlining", inlining::of_maps),
    ("unfolding", inlining::of_calls),
    ("shared-reads", shared_reads::join),
    ("epilogues", epilogues::attach),
    ("shared-factors", shared_factors::join),
    ("side-by-side", side_by_side::join),
    ("in-place", in_place::overwrite),
];

/// Which of the optional passes to run.
#[derive(Clone, Copy)]
pub(crate) enum Passes<'a> {
    /// All that the context's profile does not overrule.
    Usual,
    /// All but those with these names.
    Without(&'a [String]),
}

/// What compiling tells beside the commands.
pub(crate) struct Compiled {
    pub(crate) account: Arc<Account>,
    /// What a profile knows the program by. It is only worked out for [`Passes::Without`].
    pub(crate) fingerprint: Option<u64>,
}

impl Context {
    /// Captures `calls`, and compiles them.
    pub(crate) fn compile<T>(
        &self,
        purpose: Purpose,
        passes: Passes<'_>,
        calls: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Captured, Compiled)> {
        let (device, registry) = (self.raw_device(), self.registry());
        let ((result, compiled), captured) = device.capture(purpose, || {
            let taping = Taping::begin(device, registry.clone(), purpose.is_to_run());
            // While the result lives, the arrays that it holds are seen to be kept.
            let result = calls()?;
            Ok((result, self.compile_tape(taping.finish(), &registry, purpose, passes)?))
        })?;
        Ok((result, captured, compiled))
    }

    /// Replaces what this thread's capture has gathered by the compiled program, of which `noted` are the calls.
    fn compile_tape(
        &self,
        noted: Noted,
        registry: &Arc<Registry>,
        purpose: Purpose,
        passes: Passes<'_>,
    ) -> Result<Compiled> {
        let device = self.raw_device();
        let _span = device.profiling().span(Activity::Work, "compile");
        let Gathered { commands, scopes, deferred } = device.take_gathered();
        let tasks = noted.among(commands, scopes);
        let numbering = Numbering::of(&tasks, &deferred);
        let is_usual = matches!(passes, Passes::Usual);
        let fingerprint =
            (!is_usual || !registry.overruled.is_empty()).then(|| fingerprint(&tasks, registry));
        let left_out = match passes {
            Passes::Usual => fingerprint
                .and_then(|own| registry.overruled.get(&own))
                .map_or(&[][..], Vec::as_slice),
            Passes::Without(names) => names,
        };

        let given = Vec::from_iter(tasks.iter().filter_map(Task::command).cloned());
        // The plans of a warm-up may have pipelines that are only imagined.
        let may_keep = is_usual
            && purpose.is_to_run()
            && registry.observers.is_empty()
            && tasks.len() <= Schedules::MAX_CALLS;
        let key = may_keep.then(|| numbering.key(&tasks));
        let schedule = match key.as_ref().and_then(|key| self.schedules().find(key, registry)) {
            Some(kept) => kept,
            None => {
                let schedule = Arc::new(self.schedule(
                    tasks,
                    registry,
                    &numbering,
                    left_out,
                    key.is_some(),
                )?);
                if let Some(key) = key {
                    self.schedules().keep(key, registry, &schedule);
                }
                schedule
            }
        };

        // An algorithm may have made calls on the context while it was planning.
        let mut gathered = device.take_gathered();
        gathered.deferred.retain(|buffer| buffer.clones() > 1);
        gathered
            .deferred
            .extend(deferred.into_iter().filter(|buffer| !numbering.is_private(buffer)));
        device.set_deferring(false);
        for buffer in &gathered.deferred {
            device.settle(buffer)?;
            device.tally().count_array(buffer, buffer.end());
        }
        schedule.add_commands(device, numbering.buffers(), &given, &mut gathered)?;
        device.put_gathered(gathered);
        Ok(Compiled { account: schedule.account.clone(), fingerprint })
    }

    /// Compiles `tasks` without the passes that are `left_out`. If that needs a pipeline and builds are forbidden, it plans the calls as
    /// they are, since a warm-up prepares them so. That schedule serves no other capture.
    fn schedule(
        &self,
        tasks: Vec<Task>,
        registry: &Registry,
        numbering: &Numbering,
        left_out: &[String],
        is_to_keep: bool,
    ) -> Result<Schedule> {
        let calls = Vec::from_iter(tasks.iter().map(|task| name_of(task, registry)));
        let mut graph = Graph::new(tasks, numbering.private(), registry, self);
        unused::drop(&mut graph);
        equal::merge(&mut graph);
        let plain =
            self.launcher().pipelines.are_forbidden().then(|| (graph.clone(), calls.clone()));
        graph.name_numbers();
        let wanted =
            OPTIONAL_PASSES.iter().filter(|(name, _)| !left_out.iter().any(|other| other == name));
        let passes = wanted.filter(|(_, pass)| pass(&mut graph)).map(|&(name, _)| name).collect();
        let account = Account { calls, passes, ..Account::default() };
        match (planning::plan(graph, numbering, account, is_to_keep), plain) {
            (Err(Error::BuildForbidden { .. }), Some((graph, calls))) => {
                planning::plan(graph, numbering, Account { calls, ..Account::default() }, false)
            }
            (schedule, _) => schedule,
        }
    }
}

/// The name of the operation of a task that is not fused.
fn name_of(task: &Task, registry: &Registry) -> Cow<'static, str> {
    match &task.work {
        Work::Call { entry, .. } => registry.entry_at(*entry).name().to_owned().into(),
        Work::Command(_, command) => command.label().operation.clone().into(),
        _ if task.outputs.len() > 1 => "eval_all".into(),
        _ => task
            .inputs
            .first()
            .and_then(Input::only_function)
            .map_or("map", |only| only.name())
            .into(),
    }
}

/// A hash of the calls' operations, dtypes and shapes, which is the same in every process.
fn fingerprint(tasks: &[Task], registry: &Registry) -> u64 {
    let mut text = String::new();
    for task in tasks.iter().filter(|task| task.command().is_none()) {
        text += &name_of(task, registry);
        for input in &task.inputs {
            // Writing to a string cannot fail.
            let _ =
                write!(text, " {} {:?} {};", input.dtype(), input.shape(), input.program.steps());
        }
    }
    (text.len() as u64) << 32 | u64::from(crc32fast::hash(text.as_bytes()))
}
