use super::launch::SHADER;
use vkarray::extend::{AlgorithmBuilder, Guarantees, Kernel, NamedLaunch, Score};
use vkarray::{DType, Registry, Result};

/// The kernel reads each cell five times. Above this much work for a cell, storing it once is faster.
const CHEAP: u32 = 11;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let kernel = Kernel::linked(&SHADER)?;
    let algorithm = AlgorithmBuilder::new("stored-first")
        .suitability(|call| {
            let is_costly = call.input().work() > CHEAP;
            call.validate().require(is_costly, "the input is cheap to read").score(Score::Good)
        })
        .guarantees(Guarantees::default().takes_expressions().honours(&["rate"]))
        .digest(kernel.digest())
        .may_rehearse()
        .prepare(|preparation| {
            let shape = preparation.call().input().shape().to_vec();
            preparation.dense_output()?;
            preparation.temporary(shape, DType::F32)
        })
        .record(move |call, encoder| {
            let stored = &call.scratch()[0];
            encoder.map_into(call.input().clone(), stored)?;
            let launch = NamedLaunch::of(call, &kernel)?.input("heat", stored.clone());
            encoder.launch_named(&kernel, launch)
        });
    registry.add_algorithm("diffuse", algorithm)
}
