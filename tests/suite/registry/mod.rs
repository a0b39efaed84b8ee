//! Choosing, extending, checking and tuning algorithms.

mod arguments;
mod benchmarks;
mod encoder;
mod errors;
mod extensions;
mod families;
mod general;
mod kernel_operations;
mod kit;
mod manual;
mod names;
mod plans;
mod profiles;
mod repeats;
mod selection;
mod tuning;
mod verifying;
