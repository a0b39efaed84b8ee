//! The tests that need a device, in one binary. All run under the validation layer.

mod array;
mod autodiff;
mod capture;
mod device;
mod embed;
mod files;
mod ops;
mod registry;
mod stream;
mod support;
