//! Any walk of any reduction is planned within the limits of the device and of its own scratch.

use super::{MAX_PARTS, Reduction, ReductionPlan, fold};
use crate::device::{Capabilities, Restrictions};
use crate::dtype::DType::F32;
use crate::launch::tiling::{MAX_SCRATCH, scratch_room};
use crate::launch::{Accumulator, Direction, Input, Operand, Walk};
use crate::layout::arbitrary::{reduced_view, seeded};
use crate::link::{Shader, built_in};
use proptest::prelude::*;
use proptest::sample::select;

static SUM: Shader = built_in!("reduce/sum_f32");

/// Settings beyond the limits too, as an extension may ask for those.
fn walk() -> impl Strategy<Value = Walk> {
    let direction =
        select(&[Direction::Along, Direction::Across, Direction::Bands, Direction::Streams][..]);
    let team = prop_oneof![Just(1), 0..600u32];
    let steps = prop_oneof![0..5usize, 0..5000usize, Just(usize::MAX)];
    (0..600u32, direction, team, 0..20u32, 0..6u32, steps).prop_map(
        |(group, direction, team, block, span, steps)| {
            Walk::new(group).direction(direction).team(team).block(block).span(span).steps(steps)
        },
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn parts_cover_each_tile_and_their_states_fit_the_scratch(
        (layout, axes) in reduced_view(1 << 20),
        walk in walk(),
        range in prop_oneof![4096..1u64 << 20, Just(1 << 30)],
    ) {
        let device = Capabilities::imagined(&Restrictions::new().max_binding_range(range));
        let output = Operand::pending(&axes.reduce(layout.shape(), false), F32).unwrap();
        let input = Operand::pending(&[], F32).unwrap().with_layout(layout.clone());
        let accumulator = Accumulator::new(&SUM, F32, F32);
        let reduction = Reduction {
            inputs: &[Input::from(input)],
            axes,
            skip_nan: false,
            accumulator: &accumulator,
            output: &output,
            per_output: None, epilogue: None,
        };
        let plan = ReductionPlan::new(reduction, walk, &device).unwrap();

        let mut elements = 0;
        for tiling in &plan.tilings {
            prop_assert!(plan.scratch_for(tiling) <= scratch_room(MAX_SCRATCH, &device));
            for tile in tiling.tiles().unwrap() {
                // Slot 0 carries the total of the tiles before.
                let mut slots = usize::from(!tile.first);
                for (piece, slots_per_part) in fold::pieces(&tile.space, plan.folds(tiling)) {
                    let (shares, (outputs, reduced)) = (plan.shares(&piece), piece.counts());
                    prop_assert!((shares.parts - 1) * shares.run < shares.steps, "a part is empty");
                    prop_assert!(shares.parts * shares.run >= shares.steps);
                    prop_assert!(4 * plan.walk.span as usize * shares.units * shares.steps >= outputs * reduced);
                    prop_assert!(shares.parts <= MAX_PARTS);
                    slots += shares.parts * slots_per_part;
                    elements += outputs * reduced;
                }
                let is_direct = tile.first && tile.last && plan.shares(&tile.space).parts == 1 && !plan.folds(tiling);
                let states = slots * tile.space.counts().0;
                prop_assert!(is_direct || states <= plan.states_in_scratch(tiling));
            }
        }
        prop_assert_eq!(elements, layout.len());
    }
}
