//! Whatever the scores and the profile say, the choice is an algorithm that may run the call.

use crate::device::{Capabilities, Restrictions};
use crate::dispatch::Decision;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Input, Operand, Variant};
use crate::layout::arbitrary::seeded;
use crate::registry::{AlgorithmBuilder, Guarantees, Kind, Operation, Options, Order, Pin};
use crate::registry::{Reason, Registry, Score, TimedClass, Timing};
use proptest::{option, prelude::*, sample::select};
use std::time::Duration;

const LEVELS: [Accuracy; 3] = [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact];
const SCORES: [Score; 4] = [Score::Terrible, Score::Okay, Score::Good, Score::Perfect];

struct Total;

impl Operation for Total {
    fn name(&self) -> &str {
        "total"
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    fn result(&self, _: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((vec![], DType::F32))
    }
}

#[derive(Clone, Copy, Debug)]
struct Candidate {
    score: Option<Score>,
    level: Accuracy,
    enabled: bool,
    /// Whether the profile has it, and then its milliseconds, or none if it was wrong.
    timed: Option<Option<u64>>,
}

impl Candidate {
    fn may_run(&self, asked: Accuracy) -> bool {
        self.enabled && self.score.is_some() && self.level >= asked
    }
}

fn candidates() -> impl Strategy<Value = Vec<Candidate>> {
    let timed = option::weighted(0.8, option::weighted(0.8, 1..5u64));
    let fields = (option::weighted(0.8, select(&SCORES)), select(&LEVELS), 0..8, timed);
    let one = fields.prop_map(|(score, level, odds, timed)| Candidate {
        score,
        level,
        enabled: odds > 0,
        timed,
    });
    prop::collection::vec(one, 1..7)
}

/// The position of the candidate that is chosen.
fn choose(all: &[Candidate], asked: Accuracy, pin: Option<usize>) -> Result<(usize, Decision)> {
    let mut registry = Registry::empty();
    registry.add_operation(Total)?;
    for (position, &Candidate { score, level, enabled, .. }) in all.iter().enumerate() {
        let algorithm = AlgorithmBuilder::new(position.to_string())
            .suitability(move |_| score.ok_or(Reason::new("it refuses")))
            .top_score(score.unwrap_or(Score::Perfect))
            .guarantees(Guarantees::default().accuracy(level))
            .record(|_, _| Ok(()));
        registry.add_algorithm("total", algorithm)?;
        registry.set_enabled("total", &position.to_string(), enabled)?;
    }
    let device = Capabilities::imagined(&Restrictions::default());
    let options = Options { accuracy: asked, ..Options::default() };
    let inputs = || Operand::pending(&[64], DType::F32).map(|x| [x.into()].into());
    let class = Order::new(registry.entry("total")?, inputs()?, options.clone(), &[])
        .check(&device)?
        .class();
    let suitable = all.iter().enumerate().filter(|(_, one)| one.may_run(asked));
    let default = suitable.max_by_key(|(_, one)| one.score).map(|(position, _)| position);
    let timings = all.iter().enumerate().filter_map(|(position, candidate)| {
        Some(Timing {
            algorithm: position.to_string(),
            variant: Variant::default(),
            time: candidate.timed?.map(Duration::from_millis),
            noise: Duration::ZERO,
            is_default: Some(position) == default,
            is_provisional: false,
            digest: 0,
        })
    });
    registry
        .set_timings([("total", TimedClass::new(class.unwrap(), timings.collect(), false))].into());
    let call = Order::new(registry.entry("total")?, inputs()?, options, &[]).check(&device)?;
    let choice = call.entry.choose(
        &call,
        pin.map(|slot| crate::registry::Pinned {
            pin: Pin { slot, wanted: Default::default() },
            values: Variant::default(),
        }),
    )?;
    Ok((choice.candidate.slot, choice.decision))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_best_scored_wins_unless_the_profile_knows_a_faster_one(
        all in candidates(),
        asked in select(&LEVELS),
    ) {
        let allowed = || {
            all.iter().enumerate().filter(|(_, one)| one.may_run(asked) && one.timed != Some(None))
        };
        let outcome = choose(&all, asked, None);
        let Some((best, default)) = allowed().max_by_key(|(_, one)| one.score) else {
            let is_refused = matches!(outcome, Err(Error::NoAlgorithm { .. }));
            prop_assert!(is_refused, "{outcome:?}");
            return Ok(());
        };
        let (chosen, _) = outcome?;
        let fastest = allowed().filter_map(|(_, one)| one.timed?).min();
        if default.timed.is_none() || default.timed == Some(fastest) {
            prop_assert_eq!(chosen, best);
        } else {
            prop_assert!(all[chosen].may_run(asked));
            prop_assert_eq!(all[chosen].timed, Some(fastest));
        }
    }

    #[test]
    fn a_pin_wins_or_is_refused(
        all in candidates(),
        asked in select(&LEVELS),
        pin in any::<prop::sample::Index>(),
    ) {
        let pin = pin.index(all.len());
        match choose(&all, asked, Some(pin)) {
            Ok(choice) => prop_assert!(choice == (pin, Decision::Pin) && all[pin].may_run(asked)),
            Err(Error::UnsuitableAlgorithm { .. }) => prop_assert!(!all[pin].may_run(asked)),
            Err(other) => return Err(other.into()),
        }
    }
}
