//! The standard sweep.

use super::Calls;
use crate::array::Context;
use crate::device::DeviceKind;
use crate::dtype::DType::F32;
use crate::error::Result;
use crate::launch::{Input, Operand};
use crate::layout::Axes;
use crate::ops::elementwise::functions::{ADD, MUL};
use crate::registry::{Options, Order};

/// Logarithms to base 2 of the elements. The last is for GPUs only. A short budget is best spent
/// on the first two, as smaller calls are mostly overhead.
const SIZES: [u32; 4] = [17, 20, 14, 24];
/// Logarithms to base 2 of the short side of a matrix. The strategies change most among the smallest.
const SIDES: [u32; 5] = [2, 4, 6, 9, 12];

impl Calls {
    /// `sum`, `mean` and `var` of f32 matrices of many sizes and proportions on either axis, and
    /// elementwise arithmetic.
    ///
    /// # Errors
    /// A built-in operation is missing from the registry.
    pub fn standard(gpu: &Context) -> Result<Self> {
        let (mut calls, registry) = (Self::default(), gpu.registry());
        let mut add = |operation: &str, input: Input, axes: &[isize]| {
            let axes = Axes::from(axes).resolve(input.shape().len())?;
            let order =
                Order::new(registry.entry(operation)?, [input].into(), Options::over(axes), &[]);
            order.check(gpu.device()).map(|call| calls.note(&call))
        };
        let matrix = |rows: u32, columns: u32| Operand::pending(&[1 << rows, 1 << columns], F32);
        for &size in &SIZES[..if gpu.device().kind() == DeviceKind::Cpu { 3 } else { 4 }] {
            let sides = SIDES.into_iter().filter(|side| 2 * side <= size);
            let shapes = sides.flat_map(|side| [(side, size - side), (size - side, side)]);
            for operation in ["vkarray::sum", "vkarray::mean", "vkarray::var"] {
                add(operation, matrix(0, size)?.into(), &[1])?;
                for (rows, columns) in shapes.clone() {
                    add(operation, matrix(rows, columns)?.into(), &[0])?;
                    add(operation, matrix(rows, columns)?.into(), &[1])?;
                }
            }
            let (square, two) = (matrix(size / 2, size / 2)?, [Operand::number(2, F32)]);
            let x = Input::from(square.clone());
            for other in [[square], [matrix(0, size / 2)?], two.clone()] {
                add("vkarray::add", x.clone().apply(&ADD, &other)?, &[])?;
                add("vkarray::mul", x.clone().apply(&MUL, &other)?, &[])?;
                add("vkarray::map", x.clone().apply(&MUL, &two)?.apply(&ADD, &other)?, &[])?;
            }
        }
        Ok(calls)
    }
}
