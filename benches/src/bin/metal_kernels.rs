//! Writes the main kernels into a folder, linked as for MoltenVK. `scripts/metal_check.py` runs this.

#[path = "../../../tests/suite/support/interposer.rs"]
mod interposer;
#[path = "../linking.rs"]
mod linking;
#[path = "../../../tests/suite/support/stand_in/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod stand_in;

use stand_in::{StandIn, models::APPLE};
use std::path::PathBuf;
use vkarray::Context;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: metal_kernels FOLDER")?);
    let kernels = linking::main_kernels(|| Ok(StandIn::open(APPLE, Context::builder())?.0))?;
    for (position, (name, kernel)) in kernels.into_iter().enumerate() {
        std::fs::write(folder.join(format!("{position:02}.{name}.spv")), kernel.spirv)?;
    }
    Ok(())
}
