//! Operands that are described by `--shape`, for a call that is only timed.

use crate::call::{CallOptions, Given, number};
use crate::failure::Failure;
use crate::operand::Inputs;
use crate::team::Team;
use vkarray::{Context, DType, Error, Request};

#[derive(clap::Args)]
pub(crate) struct Shapes {
    /// The next operand, which is made up: 20000x13 for f32, 100:u32 for another dtype, 4096x512:t for a
    /// transposed view of that shape, or =2.5 for a number
    #[arg(long = "shape", value_name = "SHAPE", allow_hyphen_values = true)]
    shapes: Vec<String>,
}

impl Shapes {
    pub(crate) fn are_given(&self) -> bool {
        !self.shapes.is_empty()
    }

    pub(crate) fn request<'a>(
        &self,
        gpu: &'a Context,
        operation: &'a str,
        options: &'a CallOptions,
    ) -> Result<Request<'a>, Failure> {
        let call = options.of(gpu, operation)?;
        if !self.are_given() && gpu.registry().signature(operation)?.required_inputs() > 0 {
            return Err(Failure::Usage(format!(
                "give --shape once for each operand of {operation}"
            )));
        }
        let companions = options
            .open_companions(call.signature(), &mut Inputs::new(&Team::Alone))?
            .try_map(|source| source.upload(gpu))?;
        Ok(call.request(
            self.shapes.iter().map(|text| operand(gpu, text)).collect::<Result<_, _>>()?,
            &companions,
        ))
    }
}

/// Its elements do not matter, as timing makes up its own.
fn operand(gpu: &Context, text: &str) -> Result<Given, Failure> {
    let text = text.trim();
    let refuse = |cause: &dyn std::fmt::Display| Failure::Usage(format!("--shape {text}: {cause}"));
    if let Some(value) = text.strip_prefix('=') {
        return number(value)?.map(Given::Number).ok_or_else(|| refuse(&"that is not a number"));
    }
    let untransposed = text.strip_suffix(":t");
    let plain = untransposed.unwrap_or(text);
    let (extents, dtype) = plain.split_once(':').unwrap_or((plain, "f32"));
    let dtype: DType = dtype.parse().map_err(|error| refuse(&error))?;
    let shape: Option<Vec<usize>> =
        extents.split('x').map(|extent| extent.parse().ok().filter(|&extent| extent > 0)).collect();
    let malformed = "write it as positive extents with x between them, such as 20000x13 or 100:u32";
    let shape = shape.ok_or_else(|| refuse(&malformed))?;
    let mut order: Vec<_> = (0..shape.len() as isize).collect();
    match (untransposed, &mut order[..]) {
        (None, _) => {}
        (Some(_), [.., rows, columns]) => std::mem::swap(rows, columns),
        (Some(_), _) => return Err(refuse(&"`:t` needs two axes to transpose")),
    }
    let stored: Vec<_> = order.iter().map(|&axis| shape[axis as usize]).collect();
    match gpu.zeros(stored, dtype).and_then(|array| array.permute(order)) {
        Ok(array) => Ok(Given::Array(array)),
        Err(error @ (Error::OutOfMemory { .. } | Error::DeviceLost | Error::Vulkan { .. })) => {
            Err(error.into())
        }
        Err(error) => Err(refuse(&error)),
    }
}
