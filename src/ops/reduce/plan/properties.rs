//! Strategies and walks of any view.

use super::{Geometry, Strategy, tuning};
use crate::dtype::DType;
use crate::launch::Operand;
use crate::layout::arbitrary::{reduced_view, seeded};
use crate::layout::{AxisSet, Layout, Slice};
use proptest::prelude::*;

fn geometry(layout: Layout, axes: AxisSet) -> Geometry {
    Geometry::new(&Operand::pending(&[], DType::F32).unwrap().with_layout(layout).into(), axes)
}

proptest! {
#![proptest_config(seeded())]

#[test]
fn the_order_and_the_direction_of_the_axes_change_no_plan(
    (layout, axes) in reduced_view(1 << 30),
) {
    let mirrored = AxisSet::from_bits(axes.bits().reverse_bits() >> (8 - layout.rank()));
    let mut turned = layout.transpose();
    for axis in 0..layout.rank() as isize {
        turned = turned.slice(axis, Slice::from(..).step(-1)).unwrap();
    }
    prop_assert_eq!(geometry(turned, mirrored), geometry(layout, axes));
}

/// Otherwise the algorithm that scores best would refuse the call.
#[test]
fn a_strategy_is_named_only_where_it_applies((layout, axes) in reduced_view(1 << 30)) {
    let geometry = geometry(layout, axes);
    let applies = match Strategy::of(geometry) {
        Strategy::Strided => geometry.kept_axis.stride != 1 && geometry.reduced_axis.stride != 1,
        Strategy::Whole => geometry.outputs == 1,
        Strategy::LongRows => geometry.reduced > tuning::SHORT_ROW,
        Strategy::ShortRows => geometry.reduced <= tuning::SHORT_ROW,
        Strategy::Columns => geometry.outputs > 1,
        Strategy::Tall => geometry.outputs <= tuning::FEW_OUTPUTS,
    };
    prop_assert!(applies, "{geometry:?}");
}

}
