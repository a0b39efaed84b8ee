//! The tests that need a device, in one binary. All run under the validation layer.

mod accuracy;
mod autodiff;
mod axes;
mod casts;
mod combinatorics;
mod conformance;
mod division;
mod dtypes;
mod embedding;
#[path = "../../examples/engine/mod.rs"]
mod engine;
mod errors;
mod events;
mod exact;
mod extensions;
mod faults;
mod faulty_driver;
mod functions;
mod fusion;
mod harness;
mod kit;
mod known_faults;
mod limits;
mod partials;
mod programs;
mod selection;
mod sequences;
mod sizes;
mod threads;
mod tuning;
mod views;
mod walks;
mod wrapping;
mod writes;
