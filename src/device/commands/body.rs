//! The body of a condition or of a loop on the device. It is a capture of its own, which may lie inside another.

use super::capture::{Captured, Purpose};
use crate::device::{Buffer, Command, Device, Scopes, lock};
use crate::error::{Error, Result};
use rustc_hash::FxHashMap;

impl Device {
    /// Runs `capture` with this thread's own capture set aside, and tells it the purpose that a body has here.
    pub(crate) fn capture_body<T>(&self, capture: impl FnOnce(Purpose) -> T) -> T {
        let purpose = self.captures.with_own(|open| open.purpose).unwrap_or(Purpose::Recording);
        self.captures.set_aside(|| capture(purpose))
    }

    /// Notes that this thread's capture is of a body.
    pub(crate) fn begin_body(&self) {
        self.captures.with_own(|open| open.is_body = true);
    }

    /// Fails inside a body. `what` names the action that a body cannot hold.
    pub(crate) fn refuse_in_body(&self, what: &str) -> Result<()> {
        match self.captures.with_own(|open| open.is_body) {
            Some(true) => Err(Error::invalid(
                what,
                "it cannot happen in the body of `when` or `repeat_while`",
            )),
            _ => Ok(()),
        }
    }
}

impl Captured {
    /// The commands of a body, each with its scopes.
    ///
    /// The arrays that the body has made stay unwritten for good, since it may never run. So its commands reach their memory through aliases.
    pub(crate) fn into_body(self) -> impl Iterator<Item = (Command, Scopes)> {
        let aliases =
            FxHashMap::from_iter(lock(&self.unwritten).iter().map(|own| (own.id(), own.alias())));
        let usable = move |buffer: &Buffer| aliases.get(&buffer.id()).unwrap_or(buffer).clone();
        self.commands.into_iter().map(move |command| command.rebound(&usable)).zip(self.scopes)
    }
}
