//! Has the registry plan each task that the passes have left, and makes a schedule of the commands.

use super::{Graph, Numbering, chains, epilogues};
use crate::device::{Buffer, Command, Label};
use crate::dispatch::{Encoder, Log, Reporting};
use crate::error::{Error, Result};
use crate::launch::{Epilogue, Input, Joiner, Operand};
use crate::ops::fusing::joint_accumulator;
use crate::registry::Order;
use crate::tape::{Account, Fusion, Group, Known, Schedule, Step, Task, Work};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

struct Planner<'a> {
    graph: Graph<'a>,
    numbering: &'a Numbering,
    steps: Vec<Step>,
    buffers: Vec<Known>,
    /// The buffers that the tape does not have, such as scratch, each with its number, by their ids. Holding them keeps the ids apart.
    later: FxHashMap<usize, (usize, Buffer)>,
    account: Account,
    log: Option<Log>,
}

/// The schedule of `graph`. If it `is_to_keep`, it has all that another capture would need of it.
pub(super) fn plan<'a>(
    mut graph: Graph<'a>,
    numbering: &'a Numbering,
    account: Account,
    is_to_keep: bool,
) -> Result<Schedule> {
    let (tasks, buffers, log) =
        (std::mem::take(&mut graph.tasks), numbering.known().collect(), is_to_keep.then(Log::new));
    let mut planner = Planner {
        graph,
        numbering,
        steps: Vec::new(),
        buffers,
        later: FxHashMap::default(),
        account,
        log,
    };
    tasks.into_iter().flatten().try_for_each(|task| planner.add(task))?;
    Ok(Schedule::new(planner.steps, planner.buffers, planner.account, planner.log))
}

impl<'a> Planner<'a> {
    fn add(&mut self, mut task: Task) -> Result<()> {
        let commands = match &task.work {
            Work::Command(_, command) => Ok(vec![(**command).clone()]),
            _ => self.commands_of(&task),
        };
        match (commands, &mut task.work) {
            (Ok(commands), _) => self.push(&task, &commands),
            (Err(cause), Work::Fused(_, parts)) => {
                // The next capture may find the pipeline or the memory that this one has lacked.
                self.log.take_if(|_| {
                    matches!(cause, Error::BuildForbidden { .. } | Error::OutOfMemory { .. })
                });
                parts[0].note = Some(cause.to_string().into());
                std::mem::take(parts).into_iter().try_for_each(|part| self.add(part))?;
            }
            (Err(error), _) => return Err(error),
        }
        Ok(())
    }

    fn push(&mut self, task: &Task, commands: &[Command]) {
        let given = if let Work::Command(number, _) = task.work { Some(number) } else { None };
        for own in commands {
            let command = own.rebound(|buffer| self.number(buffer));
            self.steps.push(Step {
                command,
                given,
                scopes: task.scopes.clone(),
                bytes_moved: own.bytes_moved(),
            });
        }
        self.account.groups.push(Group::new(&task.calls, commands, task.note.clone()));
    }

    fn number(&mut self, buffer: &Buffer) -> usize {
        let new = || {
            // An algorithm's own array may be gone by the next capture.
            self.log.take_if(|_| !buffer.is_unsettled() && !buffer.is_fault_word());
            self.buffers.push(if buffer.is_unsettled() {
                Known::Temporary(buffer.end())
            } else {
                Known::Fixed(buffer.clone())
            });
            (self.buffers.len() - 1, buffer.clone())
        };
        self.numbering
            .number(buffer)
            .unwrap_or_else(|| self.later.entry(buffer.id()).or_insert_with(new).0)
    }

    fn commands_of(&mut self, task: &Task) -> Result<Vec<Command>> {
        let (registry, device, leader) = (self.graph.registry, self.graph.device(), task.leader());
        for buffer in
            task.outputs.iter().filter_map(Operand::buffer).filter(|own| own.is_unsettled())
        {
            device.check_allocation(buffer.end().into())?;
        }
        let (name, is_checked) = match leader.work {
            Work::Call { entry, .. } => (registry.entry_at(entry).name(), task.can_fault()),
            _ => ("map", true),
        };
        let _reporting = if is_checked { Reporting::ToContext } else { Reporting::Off }.enter();
        let mut encoder = Encoder::new(registry, self.graph.launcher);
        (encoder.holds_commands, encoder.dispatched) = (true, self.log.is_some().then(Log::new));
        encoder.set_title(|| Label::of_checks(name));
        self.record(task, &mut encoder).map_err(|error| error.in_unnamed_call(name))?;
        let commands = encoder.take_commands()?;
        self.log = self.log.take().zip(encoder.dispatched).map(|(mut all, own)| {
            all.extend(own);
            all
        });
        Ok(commands)
    }

    fn record(&self, task: &Task, encoder: &mut Encoder<'a>) -> Result<()> {
        let orders = match &task.work {
            Work::Map { roots, mode } => {
                let mut input = task.inputs[0].clone();
                input.forget_names();
                return match &task.outputs[..] {
                    [only] => encoder
                        .enter(self.graph.registry.evaluation(
                            input,
                            Some(only.dtype),
                            *mode,
                            Some(only),
                        ))
                        .map(drop),
                    all => encoder.evaluate_all((input, roots.to_vec()), all).map(drop),
                };
            }
            Work::Fused(Fusion::Chain, parts) => {
                return chains::record(&self.graph, parts, &task.outputs, encoder);
            }
            Work::Fused(Fusion::SharedFactor, parts) => {
                parts.iter().map(|part| self.order(part)).collect::<Result<_>>()?
            }
            _ => vec![self.order(task)?],
        };
        let outputs = || orders.iter().flat_map(|order| &order.outputs);
        let owed: usize = outputs()
            .filter(|output| output.whole_epilogue().is_some())
            .map(|output| output.layout.len())
            .sum();
        match <[_; 1]>::try_from(orders) {
            Ok([only]) => {
                let new = if task.are_new && owed == 0 { &task.outputs[..] } else { &[] };
                encoder.filling(new, |encoder| encoder.enter(only))?;
            }
            Err(products) => {
                let calls = products
                    .into_iter()
                    .map(|order| encoder.admit(order))
                    .collect::<Result<Vec<_>>>()?;
                encoder.multiply_together(&calls)?;
            }
        }
        // An element that was left out would keep whatever its memory held.
        if owed == 0 || encoder.finished == owed {
            Ok(())
        } else {
            Err(Error::invalid("an epilogue", "its algorithm does not write each result once"))
        }
    }

    /// The order that does the work of a call, of a shared read, or of either with its epilogue.
    fn order(&self, task: &Task) -> Result<Order<'a>> {
        let refusal = || Error::invalid("an epilogue", "it does not fit its call");
        let mut order = self.graph.order(task.leader()).ok_or_else(refusal)?;
        order.inputs.iter_mut().for_each(Input::forget_names);
        let (producer, map) = match &task.work {
            Work::Fused(Fusion::Epilogue, parts) => (&parts[0], parts.get(1)),
            Work::Fused(..) => (task, None),
            _ => return Ok(order),
        };
        let (accumulator, numbers) = match &producer.work {
            Work::Fused(_, members) => {
                let stated = members.iter().filter_map(|member| self.graph.stated(member));
                joint_accumulator(stated, order.inputs[0].dtype())
                    .map(|(joint, numbers)| (Some(joint), numbers))
                    .ok_or_else(refusal)?
            }
            _ => (None, vec![0]),
        };
        let (shape, dtype) = (order.outputs[0].shape(), order.outputs[0].dtype);
        let mut epilogue = match map {
            Some(map) => {
                epilogues::of_map(&self.graph, producer, map, &numbers).ok_or_else(refusal)?
            }
            None => storing_each(&producer.outputs, &numbers, shape)?,
        };
        epilogue.input.forget_names();
        order.outputs = smallvec![Epilogue { accumulator, ..epilogue }.into_output(shape, dtype)?];
        Ok(order)
    }
}

/// The epilogue that stores the result with each of the `numbers` in the output at the same position, which is seen with this `shape`.
fn storing_each(outputs: &[Operand], numbers: &[u32], shape: &[usize]) -> Result<Epilogue> {
    let mut joiner = Joiner::new(shape);
    let mut roots = outputs
        .iter()
        .zip(numbers)
        .map(|(output, &number)| joiner.read(Operand::result(number, output.dtype)))
        .collect::<crate::launch::Roots>();
    let outputs = outputs.iter().map(|output| output.reshape(shape)).collect::<Result<_>>()?;
    Ok(Epilogue {
        input: joiner.finish(&mut roots),
        roots,
        outputs,
        maps_rows: false,
        accumulator: None,
    })
}
