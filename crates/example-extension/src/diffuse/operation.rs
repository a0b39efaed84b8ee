use super::launch::SHADER;
use vkarray::extend::{Estimate, Kernel, KernelOperation, Point};

pub(super) fn operation() -> vkarray::Result<KernelOperation> {
    Ok(KernelOperation::new("diffuse", Kernel::linked(&SHADER)?, on_host))
}

fn on_host(point: &Point<'_>) -> Estimate {
    let ([x, y], rate) = (point.place(), point.parameter::<f64>("rate"));
    let here = point.at("heat", [x, y]);
    let neighbours = [[x - 1, y], [x + 1, y], [x, y - 1], [x, y + 1]];
    let inflows = neighbours.map(|place| rate * point.at("heat", place));
    Estimate::of_sum(inflows.into_iter().chain([here, -4.0 * rate * here]))
}
