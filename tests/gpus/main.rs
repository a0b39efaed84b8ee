//! What can be known of a GPU without one. The ignored tests open a real GPU's driver, which executes nothing. Each needs a process of
//! its own, as `scripts/test` gives it:
//!
//! ```sh
//! scripts/with-driver apple cargo test --test gpus -- --ignored no_workload_spills
//! ```

mod accesses;
mod calls;
mod compilers;
mod drivers;
mod instrumenting;
#[path = "../suite/support/interposer.rs"]
mod interposer;
mod plans;
#[path = "../suite/support/sampling.rs"]
mod sampling;
#[path = "../suite/support/silence.rs"]
mod silence;
mod statistics;
mod tracing_driver;
mod workloads;

use silence::Silence;
use vkarray::{Context, ContextBuilder};

/// A context under the validation layer, whose pipelines have statistics. Bound in this order, the context is closed before the
/// layer's messages are looked at.
fn open() -> (Silence, Context) {
    open_with(Context::builder().loader(statistics::loader()))
}

fn open_with(builder: ContextBuilder) -> (Silence, Context) {
    let (builder, silence) = silence::validated(builder);
    (silence, builder.build().unwrap())
}
