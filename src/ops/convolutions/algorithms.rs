//! The algorithms of both convolutions, and the calls that each is for.

use super::convolution::Convolution;
use super::direct::{self, Taps};
use super::pieces::Room;
use super::{Direction, tuning, winograd};
use crate::extend::{
    Algorithm, AlgorithmBuilder, Call, Encoder, Guarantees, KernelShape, Reason, Score,
};
use crate::ops::common::moving;
use crate::ops::products::{Strategy, may_be_exact, meeting, tiles_would_spill};
use crate::{Accuracy, Error, Registry, Result};

/// An algorithm whose kernels take a convolution in pieces.
struct InPieces {
    builder: AlgorithmBuilder,
    /// What one piece may have, if the algorithm can do the convolution.
    room: fn(&Convolution, &Call<'_>) -> Result<Room, Reason>,
    score: fn(&Convolution, &Call<'_>) -> Score,
    record: fn(&Convolution, &Call<'_>, &mut Encoder<'_>) -> Result<()>,
}

pub(super) fn register(registry: &mut Registry, direction: Direction) -> Result<()> {
    let windows = moving("windows").suitability(move |call| {
        let first = Convolution::first_of(direction, call);
        let is_wanted = first.as_ref().is_some_and(|own| tiles_would_spill(call, own.dtype));
        let is_small = may_be_exact(call, first.map_or(0, |own| own.sizes().multiplications()));
        Ok(if is_wanted {
            Score::Excellent
        } else if is_small {
            Score::Bad
        } else {
            Score::Terrible
        })
    });
    let windows = windows.record(move |call, encoder| {
        Convolution::record_each(direction, call, encoder, |own, encoder| {
            own.record_by_windows(call.options().accuracy, encoder)
        })
    });
    registry.add_algorithm(direction.name(), windows)?;
    all_in_pieces()
        .into_iter()
        .try_for_each(|own| registry.add_algorithm(direction.name(), own.completed(direction)))
}

fn all_in_pieces() -> Vec<InPieces> {
    let named = |name, digest| AlgorithmBuilder::new(name).digest(digest).may_rehearse();
    let of_direct = direct::SHADERS.iter().fold(0, |all, own| all ^ own.digest());
    let of_winograd = winograd::SHADERS.iter().fold(0, |all, own| all ^ own.digest());
    vec![
        InPieces {
            builder: Strategy::algorithm("patches", true),
            room: |own, call| Ok(Room::new(own, call)),
            score: |_, call| KernelShape::of(call).grade(call, Score::Good),
            record: |own, call, encoder| {
                own.record_over_patches(
                    &|sizes| Strategy::best(call, sizes, own.dtype),
                    call,
                    encoder,
                )
            },
        },
        InPieces {
            builder: Strategy::algorithm("cooperative", false),
            room: |own, call| Strategy::cooperative(call).map(|_| Room::new(own, call)),
            score: |own, call| {
                Strategy::cooperative(call)
                    .and_then(|it| it.suitability(call, own.sizes(), own.dtype))
                    .unwrap_or(Score::Terrible)
            },
            record: |own, call, encoder| {
                own.record_over_patches(
                    &|_| Strategy::cooperative(call).unwrap_or(Strategy::Small),
                    call,
                    encoder,
                )
            },
        },
        InPieces {
            builder: named("direct", of_direct).variants_by(tuning::rows_to_try),
            room: |own, call| own.direct_room(Taps::InALoop, call),
            score: |own, _| if is_for_one_invocation(own) { Score::VeryGood } else { Score::Okay },
            record: |own, call, encoder| own.record_directly(Taps::InALoop, call, encoder),
        },
        InPieces {
            builder: named("depthwise", of_direct).variants_by(tuning::rows_to_try),
            room: |own, call| own.direct_room(Taps::Unrolled, call),
            score: |own, _| if is_for_one_invocation(own) { Score::Excellent } else { Score::Okay },
            record: |own, call, encoder| own.record_directly(Taps::Unrolled, call, encoder),
        },
        InPieces {
            builder: named(winograd::NAME, of_winograd).variants_by(tuning::tiles_to_try),
            room: Convolution::winograd_room,
            score: |own, call| {
                if tuning::winograd_pays(own, call) { Score::VeryGood } else { Score::NotGood }
            },
            record: Convolution::record_by_winograd,
        },
    ]
}

/// Whether a tile of a product would have too few rows to share its loads.
fn is_for_one_invocation(convolution: &Convolution) -> bool {
    convolution.channels()[1] <= tuning::FEW_CHANNELS
}

impl InPieces {
    fn completed(self, direction: Direction) -> impl Algorithm {
        let Self { builder, room, score, record } = self;
        let first_with_room = move |call: &Call<'_>| {
            let first = Convolution::first_of(direction, call)
                .ok_or(Reason::new("there is nothing to multiply"))?;
            let room = room(&first, call)?;
            room.check(&first).map(|()| (first, room))
        };
        builder
            .suitability(move |call| Ok(score(&first_with_room(call)?.0, call)))
            .guarantees_by(|call| Guarantees {
                honours_all: true,
                ..meeting(Accuracy::Fast, call).takes_epilogue()
            })
            .record(move |call, encoder| {
                let (_, room) = first_with_room(call)
                    .map_err(|reason| Error::invalid(direction.name(), reason.to_string()))?;
                Convolution::record_each(direction, call, encoder, |own, encoder| {
                    own.in_pieces(room, encoder, &|piece, encoder| record(&piece, call, encoder))
                })
            })
    }
}
