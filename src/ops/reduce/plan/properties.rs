//! Regimes and walks of any view.

use super::{Geometry, KernelShape, Regime, tuning};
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
    fn a_regime_is_named_only_where_its_strategy_applies((layout, axes) in reduced_view(1 << 30)) {
        let geometry = geometry(layout, axes);
        let applies = match Regime::of(geometry) {
            Regime::Strided => geometry.kept_axis.stride != 1 && geometry.reduced_axis.stride != 1,
            Regime::Whole => geometry.outputs == 1,
            Regime::LongRows => geometry.reduced > tuning::SHORT_ROW,
            Regime::ShortRows => geometry.reduced <= tuning::SHORT_ROW,
            Regime::Columns => geometry.outputs > 1,
            Regime::Tall => geometry.outputs <= tuning::FEW_OUTPUTS,
        };
        prop_assert!(applies, "{geometry:?}");
    }

    /// The suite relies on this, to leave them out.
    #[test]
    fn three_strategies_are_twins_of_two_others((layout, axes) in reduced_view(1 << 30)) {
        let geometry = geometry(layout, axes);
        for shape in KernelShape::BOTH {
            let walk = |regime: Regime| regime.walk(shape, geometry);
            let distinct = [Regime::LongRows, Regime::Columns].map(walk);
            for twin in [Regime::Strided, Regime::Whole, Regime::ShortRows] {
                prop_assert!(distinct.contains(&walk(twin)), "{twin:?} of {geometry:?}");
            }
        }
    }
}
