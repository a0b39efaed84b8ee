//! Tiles fit the device, and together they are the whole call.

use super::{QUAD_BYTES, Tiling, work};
use crate::device::{Capabilities, Restrictions};
use crate::dtype::DType;
use crate::launch::Operand;
use crate::layout::arbitrary::{reduced_view, seeded};
use crate::layout::{AxisSet, Layout, Space};
use proptest::prelude::*;
use proptest::sample::select;
use std::collections::BTreeSet;

/// Each element's place in the input and in the output.
fn places(space: &Space) -> Vec<[usize; 2]> {
    let mut all = vec![[space.offsets[0], space.offsets[1]]];
    for axis in &space.axes {
        let along = |start: [usize; 2]| {
            (0..axis.extent as isize)
                .map(move |at| [0, 1].map(|n| start[n].wrapping_add_signed(at * axis.strides[n])))
        };
        all = all.into_iter().flat_map(along).collect();
    }
    all
}

/// A reduction of `input` into a dense output, and its two operands.
fn reduction(input: Layout, axes: AxisSet, dtype: DType) -> (Space, [Operand; 2]) {
    let output = Operand::pending(&axes.reduce(input.shape(), true), dtype).unwrap();
    let space = Space::new(input.shape(), axes, &[&input, output.layout()], 0);
    (space, [Operand::pending(&[], dtype).unwrap().with_layout(input), output])
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn tiles_fit_and_hold_each_element_once(
        (input, axes) in reduced_view(5000),
        dtype in select(&[DType::U8, DType::F32, DType::F64][..]),
        range in 1024..20_000u64,
        cost in prop_oneof![0..400u32, 0..100_000_000u32],
    ) {
        let device = Capabilities::imagined(&Restrictions::new().max_binding_range(range));
        let (space, operands) = reduction(input, axes, dtype);
        let operands = operands.iter().map(|operand| (operand, 0));
        let tiling = Tiling::whole(space.clone(), false).fit(operands, cost, &device).unwrap();

        let (mut covered, mut finished, mut open) = (Vec::new(), BTreeSet::new(), None);
        for tile in tiling.tiles().unwrap() {
            prop_assert!(work(&tile.space, cost) <= device.max_work());
            for operand in 0..2 {
                // A binding may start an alignment early, and end a quad late.
                let bytes = (tile.space.span(operand).len() * dtype.size()) as u64;
                prop_assert!(device.binding_alignment() + bytes + QUAD_BYTES <= range);
            }
            // The tiles of some outputs follow each other, from a first to a last.
            let elements = places(&tile.space);
            let outputs: BTreeSet<_> = elements.iter().map(|[_, output]| *output).collect();
            prop_assert!(finished.is_disjoint(&outputs));
            prop_assert_eq!(open.take(), (!tile.first).then(|| outputs.clone()));
            if tile.last { finished.extend(outputs) } else { open = Some(outputs) }
            covered.extend(elements);
        }
        prop_assert_eq!(open, None);
        let mut all = places(&space);
        all.sort_unstable();
        covered.sort_unstable();
        prop_assert!(covered == all);
    }

    #[test]
    fn a_call_that_fits_is_one_tile((input, axes) in reduced_view(100_000)) {
        let device = Capabilities::imagined(&Restrictions::new());
        let (space, operands) = reduction(input, axes, DType::F32);
        let operands = operands.iter().map(|operand| (operand, 0));
        let tiling = Tiling::whole(space.clone(), false).fit(operands, 400, &device).unwrap();
        let tiles: Vec<_> = tiling.tiles().unwrap().map(|tile| tile.space).collect();
        prop_assert_eq!(tiles, [space]);
    }
}
