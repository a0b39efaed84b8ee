//! Why a pass leaves a task as it is.

/// A reason for not fusing a task, as an explanation prints it.
pub(super) type Refusal = &'static str;

pub(super) const NO_ROOM: Refusal = "one kernel has no room for it and its reader";

pub(super) fn require(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    holds.then_some(()).ok_or(refusal)
}
