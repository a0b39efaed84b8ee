//! Finds the look-ups of an expression whose four lanes read one aligned quad, such as the channels of a sampled pixel, or a row that
//! is taken or shifted as a whole. One load then serves them all.

use super::gatherer::{ELEMENTS, PLACE_ALONG};
use super::roles::Roles;
use super::{Input, Storage};
use crate::program::Node;
use smallvec::SmallVec;

/// How a node's value changes from lane to lane.
#[derive(Clone, Copy, PartialEq)]
enum Lanes {
    Equal,
    /// The value rises by 1, from one that leaves this remainder when it is divided by 4.
    Counting(usize),
    Unrelated,
}

/// The positions of those look-ups in `input`, whose operands are those of the space from `first` on.
pub(super) fn quad_reads(input: &Input, roles: Roles<'_>, first: usize) -> SmallVec<[u32; 4]> {
    let (nodes, mut found) = (&input.program.nodes, SmallVec::new());
    if !input.operands.iter().any(|own| matches!(own.storage, Storage::Table(..))) {
        return found;
    }
    let keeps_alignment = |stride: u32| {
        input
            .operand_at(stride)
            .and_then(|own| own.as_number())
            .is_some_and(|own| own.to_integer() % 4 == 0)
    };
    let mut all = Vec::<Lanes>::with_capacity(nodes.len());
    for (position, node) in (0..).zip(nodes) {
        let of = |at: u32| all[at as usize];
        if let Node::Apply { function, arguments: [place, table, ..], .. } = *node
            && ELEMENTS.contains(function)
            && let (Lanes::Counting(remainder), Some(table)) = (of(place), input.operand_at(table))
        {
            let entries = table.footprint().span();
            let has_quads = table.image().map_or_else(
                || table.has_room_for(entries.end.next_multiple_of(4)),
                |image| image.texel().channels == 4,
            );
            found.extend(
                (has_quads && (entries.start + remainder).is_multiple_of(4)).then_some(position),
            );
        }
        all.push(match *node {
            Node::Input { operand, .. } => {
                let at = first + operand as usize;
                match input.operands[operand as usize].storage {
                    Storage::RowResult(_) | Storage::Faults(_) => Lanes::Unrelated,
                    Storage::Index if roles.is_vector(at, 0) => {
                        Lanes::Counting(roles.space.offsets[at] % 4)
                    }
                    _ if roles.column_stride(at) == 0 => Lanes::Equal,
                    _ => Lanes::Unrelated,
                }
            }
            _ if node.arguments().iter().all(|&at| of(at) == Lanes::Equal) => Lanes::Equal,
            Node::Apply { function, arguments: [moved, stride, from, _], .. }
                if *function == PLACE_ALONG
                    && of(moved) == Lanes::Equal
                    && keeps_alignment(stride) =>
            {
                of(from)
            }
            _ => Lanes::Unrelated,
        });
    }
    found
}
