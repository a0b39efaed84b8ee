//! Finding and opening a device, and what it can do.

pub(super) mod capabilities;
pub(super) mod feature;
pub(super) mod float_controls;
pub(super) mod handles;
#[cfg(test)]
mod imagined;
pub(super) mod instance;
pub(super) mod loader;
pub(super) mod physical;
pub(super) mod products;
pub(super) mod validation;
