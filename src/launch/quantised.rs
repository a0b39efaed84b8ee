//! Recognises a matrix of quantised weights in an expression: packed codes, and a function that decodes each with the values of its block.

use super::fields::{BLOCK_OF, SIGNED_FIELD, UNSIGNED_FIELD};
use super::gatherer::ELEMENTS;
use super::{Input, Operand, Storage};
use crate::dtype::DType;
use crate::layout::Layout;
use crate::program::Node;

/// A matrix whose rows are packed codes.
pub(crate) struct Quantised {
    /// The codes as u32, with a row for each of the matrix.
    pub(crate) words: Operand,
    pub(crate) bits: u32,
    pub(crate) is_signed: bool,
    /// The elements of a row that share their values.
    pub(crate) block: usize,
    /// The function of a code, which is [result](Operand::result) 0. Its shape is [rows, blocks of a row].
    pub(crate) decoder: Input,
}

/// What one node of the expression gives.
enum Part {
    /// The element at each place of a matrix, with the places in a row that each stands for.
    Blocks(Operand, usize),
    /// The fields of the bytes of such a matrix.
    Fields { bytes: Operand, bits: u32 },
}

impl Input {
    /// These elements as quantised weights, if they are a matrix whose codes and blocks lie along its rows.
    pub(crate) fn as_quantised(&self) -> Option<Quantised> {
        let (&[rows, length], nodes) = (self.shape(), &self.program.nodes) else { return None };
        // The parts are found from the result down, so that the steps inside each are not copied.
        let (mut parts, mut is_needed) = (Vec::new(), vec![false; nodes.len()]);
        *is_needed.last_mut()? = true;
        for at in (0..nodes.len()).rev() {
            let part = if is_needed[at] { self.part_at(at as u32) } else { None };
            if is_needed[at] && part.is_none() {
                nodes[at]
                    .arguments()
                    .iter()
                    .for_each(|&argument| is_needed[argument as usize] = true);
            }
            parts.push(part);
        }
        parts.reverse();
        let of_blocks = parts.iter().flatten().filter_map(|part| {
            if let &Part::Blocks(_, block @ 2..) = part { Some(block) } else { None }
        });
        let block = of_blocks.min().unwrap_or(length).min(length);
        let mut decoder =
            Self { shape: [rows, length / block.max(1)].into_iter().collect(), ..Self::empty() };
        let (mut codes, mut landed) = (None, vec![0; nodes.len()]);
        for (at, part) in parts.into_iter().enumerate().filter(|&(at, _)| is_needed[at]) {
            let dtype = nodes[at].dtype();
            landed[at] = match (part, nodes[at]) {
                (Some(Part::Blocks(bytes, 1)), _)
                    if !matches!(bytes.dtype, DType::I8 | DType::U8) =>
                {
                    return None;
                }
                (Some(Part::Blocks(bytes, 1)), _) if codes.is_none() => {
                    codes = Some((bytes, 8, dtype));
                    decoder.push_input(Operand::result(0, dtype))
                }
                (Some(Part::Fields { bytes, bits }), _) if codes.is_none() => {
                    codes = Some((bytes, bits, dtype));
                    decoder.push_input(Operand::result(0, dtype))
                }
                (Some(Part::Blocks(values, own)), _) if own == block || own >= length => {
                    decoder.push_input(values)
                }
                (None, Node::Input { operand, .. }) => decoder.push_input(
                    Some(&self.operands[operand as usize])
                        .filter(|own| own.as_number().is_some())?
                        .clone(),
                ),
                (None, step) => decoder.program.push(step.renumbered(|old| landed[old as usize])),
                _ => return None,
            };
        }
        let (bytes, bits, dtype) = codes?;
        Some(Quantised {
            words: bytes.as_words()?,
            bits,
            is_signed: dtype == DType::I8,
            block,
            decoder,
        })
    }

    /// The operand that `node` reads, if it is no step.
    pub(super) fn operand_at(&self, node: u32) -> Option<&Operand> {
        let Node::Input { operand, .. } = self.program.nodes[node as usize] else { return None };
        Some(&self.operands[operand as usize])
    }

    fn integer_at(&self, node: u32) -> Option<u32> {
        self.operand_at(node)?.as_number().map(|own| own.to_integer() as u32)
    }

    /// The first of the indices at `node`, and the distance between their rows, if they count along those in whole blocks of this length.
    fn indices_at(&self, node: u32, block: usize) -> Option<[usize; 2]> {
        let layout = self
            .operand_at(node)
            .filter(|own| matches!(own.storage, Storage::Index))?
            .layout
            .broadcast_to(self.shape())
            .ok()?;
        let [down, across] =
            [0, 1].map(|axis| usize::try_from(layout.broadcast_stride(axis, 2)).ok());
        let own = [layout.offset(), down?, self.shape[1]];
        (across == Some(1) && own.iter().all(|own| own.is_multiple_of(block)))
            .then(|| [own[0] / block, own[1] / block])
    }

    fn part_at(&self, node: u32) -> Option<Part> {
        match self.program.nodes[node as usize] {
            Node::Input { .. } => {
                let array = self
                    .operand_at(node)
                    .filter(|own| own.is_array())?
                    .broadcast_to(self.shape())
                    .ok()?;
                let is_constant = array.layout.broadcast_stride(1, 2) == 0;
                Some(if is_constant {
                    Part::Blocks(array.slice(1, ..1).ok()?, usize::MAX)
                } else {
                    Part::Blocks(array, 1)
                })
            }
            Node::Apply { function, arguments: [place, table, ..], .. }
                if ELEMENTS.contains(function) =>
            {
                let Node::Apply { function, arguments: [index, shift, ..], .. } =
                    self.program.nodes[place as usize]
                else {
                    return None;
                };
                let block = 1 << self.integer_at(shift).filter(|_| *function == BLOCK_OF)?;
                let ([first, down], table) =
                    (self.indices_at(index, block)?, self.operand_at(table)?);
                let (layout, _) =
                    Layout::strided(&[self.shape[0], self.shape[1] / block], &[down as isize, 1])
                        .ok()?;
                let (storage, layout) = (
                    Storage::Buffer(table.buffer()?.clone()),
                    layout.starting_at(table.footprint().offset() + first),
                );
                Some(Part::Blocks(Operand { storage, layout, dtype: table.dtype }, block))
            }
            Node::Apply { function, arguments: [byte, index, bits, _], .. }
                if [&SIGNED_FIELD, &UNSIGNED_FIELD].contains(&function) =>
            {
                let (Part::Blocks(bytes, fields), bits) =
                    (self.part_at(byte)?, self.integer_at(bits)?)
                else {
                    return None;
                };
                (fields == 8 / bits as usize && self.indices_at(index, fields).is_some())
                    .then_some(Part::Fields { bytes, bits })
            }
            _ => None,
        }
    }
}

impl Operand {
    /// These bytes as u32, each of which has four neighbours along the last axis. It is `None` unless they lie so.
    pub(crate) fn as_words(&self) -> Option<Self> {
        let (rank, layout) = (self.layout.rank(), &self.layout);
        let (mut shape, mut strides) = (
            layout.shape().to_vec(),
            Vec::from_iter((0..rank).map(|axis| layout.broadcast_stride(axis, rank))),
        );
        let (length, stride) = (shape.pop()?, strides.pop()?);
        let is_aligned = length.is_multiple_of(4)
            && layout.offset().is_multiple_of(4)
            && strides.iter().all(|own| own % 4 == 0);
        if !(self.is_array()
            && !self.is_image()
            && self.dtype.size() == 1
            && stride == 1
            && is_aligned)
        {
            return None;
        }
        let strides = Vec::from_iter(strides.iter().map(|own| own / 4).chain([1]));
        let (words, _) = Layout::strided(&[&shape[..], &[length / 4]].concat(), &strides).ok()?;
        Some(Self { dtype: DType::U32, ..self.with_layout(words.starting_at(layout.offset() / 4)) })
    }
}
