//! The workloads of `vkarray bench`, under criterion.

use criterion::{Criterion, Throughput};
use std::time::Duration;
use vkarray_cli::workloads::{Choices, WORKLOADS};

fn main() -> vkarray::Result<()> {
    let gpu = vkarray::Context::new()?;
    let second = Duration::from_secs(1);
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(second)
        .measurement_time(2 * second)
        .configure_from_args();
    let mut group = criterion.benchmark_group("workloads");
    for workload in WORKLOADS.iter().filter(|workload| !workload.is_large()) {
        let prepared = workload.prepare(&gpu, &Choices::default())?;
        assert!(prepared.gives(&prepared.expected())?, "{} gave a wrong result", workload.name());
        group.throughput(Throughput::Elements(workload.elements() as u64));
        group.bench_function(workload.name(), |bencher| bencher.iter(|| prepared.run()));
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
