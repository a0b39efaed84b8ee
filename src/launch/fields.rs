//! Fields of bytes, and elements that repeat in blocks: the steps of quantised weights. Each finds its value from the element's
//! own row-major index, so that any later reshape is a view.

use super::gatherer::{ELEMENTS, Gatherer, of_dtype};
use super::tiling::room;
use super::{Input, Operand};
use crate::dtype::DType::{self, I8, U8, U32, U64};
use crate::dtype::Scalar;
use crate::error::Result;
use crate::layout::Layout;
use crate::link::{Shader, built_in};
use crate::program::Function;

static FIELDS: Shader = built_in!("operand/fields");
static SHADERS: [&Shader; 1] = [&FIELDS];

pub(super) static BLOCK_OF: Function =
    Function::fixed("block_of", (&[U64, U32], U32), &SHADERS, |x, _| {
        Scalar::Integer(x[0].to_integer() >> x[1].to_integer())
    });
pub(super) static UNSIGNED_FIELD: Function =
    Function::fixed("unsigned_field", (&[U8, U64, U32], U8), &SHADERS, field).costing(3);
pub(super) static SIGNED_FIELD: Function =
    Function::fixed("signed_field", (&[U8, U64, U32], I8), &SHADERS, |x, _| {
        let (own, sign) = (field(x, U8).to_integer(), 1 << (x[2].to_integer() - 1));
        Scalar::Integer((own ^ sign) - sign)
    })
    .costing(3);

fn field(x: &[Scalar], _: DType) -> Scalar {
    let [byte, index, bits] = [0, 1, 2].map(|at| x[at].to_integer());
    Scalar::Integer(byte >> (index * bits % 8) & ((1 << bits) - 1))
}

impl Input {
    /// The fields of `bits` bits of each of these bytes, along a new last axis, with the lowest first.
    pub(crate) fn unpacked(self, bits: u32, is_signed: bool) -> Result<Self> {
        let index = Operand::counting([self.shape(), &[8 / bits as usize]].concat())?;
        let function = if is_signed { &SIGNED_FIELD } else { &UNSIGNED_FIELD };
        self.unsqueeze(-1)?.apply(function, &[index, Operand::number(bits, U32)])
    }
}

impl Gatherer<'_> {
    /// The node that reads `operand`, whose `layout` has the result's elements in row-major order. It is `None` unless that is a dense
    /// array, each of whose elements repeats for a block of a power of two.
    pub(super) fn in_blocks(&mut self, operand: &Operand, layout: &Layout) -> Result<Option<u32>> {
        let repeats = layout
            .shape()
            .iter()
            .zip(layout.strides())
            .rev()
            .take_while(|&(&extent, &stride)| stride == 0 || extent == 1);
        let firsts =
            (layout.rank() - repeats.count()..layout.rank()).fold(layout.clone(), Layout::narrowed);
        let (block, fits) = (
            layout.len() / firsts.len(),
            firsts.len() as u64 <= room(operand, self.device).min(i32::MAX as u64),
        );
        if !(operand.is_array() && fits && firsts.is_contiguous() && block.is_power_of_two()) {
            return Ok(None);
        }
        let arguments = [
            self.result.read(&Operand::counting(self.result.shape())?),
            self.number(block.ilog2(), U32),
        ];
        let (place, table) =
            (self.apply(&BLOCK_OF, &arguments, U32), self.table(operand, firsts.span())?);
        Ok(Some(self.apply(of_dtype(&ELEMENTS, operand)?, &[place, table], operand.dtype)))
    }
}
