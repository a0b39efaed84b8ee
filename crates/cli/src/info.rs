//! `vkarray info`.

use crate::failure::Failure;
use serde_json::{Map, Value, json};
use std::io::Write;
use vkarray::{Capabilities, Context};

#[derive(clap::Args)]
pub(crate) struct Info {
    /// Print JSON, with every operation's algorithms
    #[arg(long)]
    json: bool,
}

impl Info {
    pub(crate) fn execute(&self, gpu: &Context, out: &mut impl Write) -> Result<(), Failure> {
        let (devices, registry, chosen) =
            (Context::devices()?, gpu.registry(), describe(gpu.device()));
        if self.json {
            let entry = |name: &str| Ok((name.to_owned(), json!(registry.algorithms(name)?)));
            let operations: Map<_, _> =
                registry.operations().into_iter().map(entry).collect::<vkarray::Result<_>>()?;
            let devices: Vec<_> = devices.iter().map(describe).collect();
            writeln!(
                out,
                "{}",
                json!({ "device": chosen, "devices": devices, "operations": operations })
            )?;
            return Ok(());
        }
        writeln!(out, "Devices")?;
        for (index, device) in devices.iter().enumerate() {
            writeln!(out, "  {index}: {} ({})", device.name(), device.kind())?;
        }
        writeln!(out, "\nChosen")?;
        for (key, value) in chosen.as_object().into_iter().flatten() {
            writeln!(
                out,
                "  {:24} {}",
                key.replace('_', " "),
                value.as_str().map_or_else(|| value.to_string(), str::to_owned)
            )?;
        }
        writeln!(out, "\nOperations")?;
        Ok(registry
            .operations()
            .chunks(10)
            .try_for_each(|line| writeln!(out, "  {}", line.join(" ")))?)
    }
}

pub(crate) fn describe(device: &Capabilities) -> Value {
    json!({
        "name": device.name(),
        "kind": device.kind().to_string(),
        "driver": device.driver(),
        "float64": device.has_float64(),
        "subgroup_size": device.subgroup_size(),
        "max_group_size": device.max_group_size(),
        "max_bindings": device.max_bindings(),
        "max_binding_bytes": device.max_binding_range(),
        "max_allocation_bytes": device.max_allocation(),
        "memory_bytes": device.memory(),
    })
}
