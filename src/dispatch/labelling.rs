//! Gives each dispatch the label of its call, for debuggers and profilers.

use super::Encoder;
use crate::device::{Command, Label};
use crate::launch::Input;
use crate::program::Node;
use crate::registry::Call;
use std::sync::Arc;

/// A label lists at most this many of the functions in a call's expressions.
const MAX_LISTED_FUNCTIONS: usize = 6;

impl Encoder<'_> {
    /// Sets the label of the dispatches that no algorithm records. `label` is called only if labels are wanted.
    pub(crate) fn set_title(&mut self, label: impl FnOnce() -> Label) {
        self.title = self.wants_labels().then(|| Arc::new(label()));
    }

    /// Labels the dispatches from `first` on as those of `call`, which the `algorithm` of this name has recorded.
    pub(super) fn label(
        &mut self,
        first: usize,
        call: &Call<'_>,
        algorithm: impl FnOnce() -> String,
    ) {
        if !self.wants_labels() {
            return;
        }
        let mut shapes = call.arguments();
        if call.signature().function.is_none() {
            shapes += &functions_of(call.inputs());
        }
        let own =
            Arc::new(Label { algorithm: algorithm(), ..Label::plain(call.operation(), shapes) });
        for label in labels(&mut self.commands[first..]) {
            *label = Some(
                label.as_ref().map_or_else(|| own.clone(), |inner| Arc::new(own.around(inner))),
            );
        }
    }

    /// Gives the title to the dispatches that have no label yet.
    pub(super) fn label_the_rest(&mut self) {
        if let Some(title) = &self.title {
            for label in labels(&mut self.commands) {
                label.get_or_insert_with(|| title.clone());
            }
        }
    }

    /// A plan that is kept needs labels too, as a profiler may be running when it is used.
    fn wants_labels(&self) -> bool {
        !self.launcher.is_rehearsing()
            && (self.dispatched.is_some() || self.launcher.device().wants_labels())
    }
}

fn labels(commands: &mut [Command]) -> impl Iterator<Item = &mut Option<Arc<Label>>> {
    commands.iter_mut().filter_map(|command| match command {
        Command::Dispatch(dispatch) => Some(&mut dispatch.label),
        _ => None,
    })
}

/// The dtypes, the shapes and the functions of `inputs`, for the label of a call that has no operation.
pub(crate) fn describe<'a>(inputs: impl IntoIterator<Item = &'a Input> + Clone) -> String {
    let each =
        inputs.clone().into_iter().map(|input| format!("{} {:?}", input.dtype(), input.shape()));
    each.collect::<Vec<_>>().join(", ") + &functions_of(inputs)
}

/// The functions in the expressions of `inputs`, such as ` (mul, add)`. They tell calls apart that have the same shapes.
fn functions_of<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> String {
    let mut names = Vec::new();
    for node in inputs.into_iter().flat_map(|input| &input.program.nodes) {
        if let Node::Apply { function, .. } = node
            && !names.contains(&function.name())
        {
            names.push(function.name());
        }
    }
    if names.len() > MAX_LISTED_FUNCTIONS {
        names.splice(MAX_LISTED_FUNCTIONS.., ["…"]);
    }
    if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) }
}
