//! `vkarray info`.

use crate::failure::Failure;
use serde_json::{Map, Value, json};
use std::io::Write;
use vkarray::{Capabilities, Context, DType, extend::Parameter};

#[derive(clap::Args)]
pub(crate) struct Info {
    /// Show this operation alone: its inputs, parameters, results and algorithms
    #[arg(value_name = "OP")]
    operation: Option<String>,
    /// Print JSON, with every operation's algorithms
    #[arg(long)]
    json: bool,
}

impl Info {
    pub(crate) fn execute(&self, gpu: &Context, out: &mut impl Write) -> Result<(), Failure> {
        if let Some(operation) = &self.operation {
            return self.show_operation(gpu, operation, out);
        }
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
            let text = match value {
                Value::Bool(false) if key == "float64" => "false (f64 in software)".to_owned(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            writeln!(out, "  {:24} {text}", key.replace('_', " "))?;
        }
        writeln!(out, "\nOperations")?;
        Ok(registry
            .operations()
            .chunks(10)
            .try_for_each(|line| writeln!(out, "  {}", line.join(" ")))?)
    }

    fn show_operation(
        &self,
        gpu: &Context,
        name: &str,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        let registry = gpu.registry();
        let (signature, algorithms) = (registry.signature(name)?, registry.algorithms(name)?);
        if self.json {
            let parameter = |parameter: &Parameter| {
                json!({
                    "name": parameter.name(),
                    "required": parameter.is_required(),
                    "default": parameter.default_value().map(ToString::to_string),
                    "description": parameter.to_string(),
                })
            };
            let description = json!({
                "operation": name,
                "inputs": signature.input_names(),
                "required_inputs": signature.required_inputs(),
                "parameters": signature.parameters().iter().map(parameter).collect::<Vec<_>>(),
                "results": signature.result_names(),
                "algorithms": algorithms,
            });
            return Ok(writeln!(out, "{description}")?);
        }
        writeln!(out, "{name}\n{signature}")?;
        for (line, names) in algorithms.chunks(3).enumerate() {
            writeln!(out, "{:10} {}", if line == 0 { "algorithms" } else { "" }, names.join(" "))?;
        }
        Ok(())
    }
}

pub(crate) fn describe(device: &Capabilities) -> Value {
    json!({
        "name": device.name(),
        "kind": device.kind().to_string(),
        "driver": device.driver(),
        "float64": device.has_float64(),
        "keeps_f32_subnormals": device.keeps_subnormals(DType::F32),
        "keeps_f64_subnormals": device.keeps_subnormals(DType::F64),
        "subgroup_size": device.subgroup_size(),
        "max_group_size": device.max_group_size(),
        "max_bindings": device.max_bindings(),
        "max_binding_bytes": device.max_binding_range(),
        "max_allocation_bytes": device.max_allocation(),
        "memory_bytes": device.memory(),
    })
}
