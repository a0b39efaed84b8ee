//! Shows the extension at work.

use vkarray::{Context, DType, Result};
use vkarray_example_extension::{SMOOTHSTEP, extension};

fn main() -> Result<()> {
    let gpu = Context::builder().extension(extension).build()?;

    for shape in [[1000, 4], [1000, 5]] {
        let request = gpu.request("sum").operand(gpu.ones(shape, DType::F32)?).reduce(1);
        let explanation = request.explain()?;
        println!("{explanation}\n");
        assert_eq!(explanation.chosen() == Some("rgba"), shape[1] == 4);
        assert_eq!(request.run()?.to_vec::<f32>()?, [shape[1] as f32; 1000]);
    }

    let ramp = gpu.arange(0.0005, 1.0, 0.001, DType::F32)?;
    let skewness = (-ramp.log()).reduce("skewness", ..)?.item::<f32>()?;
    let mean = ramp.map(&SMOOTHSTEP).mean(..)?.item::<f32>()?;
    println!(
        "skewness of an exponential sample: {skewness:.2}\nmean of smoothstep on [0, 1]: {mean:.4}"
    );
    assert!((skewness - 2.0).abs() < 0.1 && (mean - 0.5).abs() < 1e-5);
    Ok(())
}
