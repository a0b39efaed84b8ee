//! The tests that need a device, in one binary. All run under the validation layer.

mod accuracy;
mod axes;
mod casts;
mod conformance;
mod division;
mod dtypes;
mod errors;
mod events;
mod faults;
mod functions;
mod fusion;
mod harness;
mod selection;
mod sizes;
mod views;
mod writes;
