//! The tests that need a device, in one binary. All run under the validation layer.

mod device;
mod embed;
mod files;
mod ops;
mod registry;
mod support;
