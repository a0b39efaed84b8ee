//! The demo: per-pixel statistics of 8 × 8 images of handwritten digits, stored as u8.

use std::{error::Error, path::PathBuf};
use vkarray::{Context, DType, Reduce};

const SHADES: [char; 5] = [' ', '░', '▒', '▓', '█'];

fn main() -> Result<(), Box<dyn Error>> {
    let path: PathBuf = std::env::args_os().nth(1).ok_or("usage: digits IMAGES.npy")?.into();
    let gpu = Context::new()?;
    let images = vkarray::files::load(&gpu, &path)?;
    println!("Device: {} ({})", gpu.device().name(), gpu.device().kind());
    println!("Data:   {} {:?}", images.dtype(), images.shape());

    for statistic in ["mean", "std"] {
        let request = gpu.request(statistic).operand(&images).reduce(0);
        let algorithm = request.explain()?.into_choice()?;
        println!(
            "\nPer-pixel {statistic}, by the algorithm {algorithm}:\n{:7.4}",
            request.run()?.reshape([8, 8])?
        );
    }

    let mean = images.mean(Reduce::over(0).dtype(DType::F32))?;
    let shades =
        (&mean / mean.max(..)? * (SHADES.len() as u8 - 1)).round().cast(DType::U8).eval()?;
    println!("\nThe mean digit:");
    for row in shades.to_vec::<u8>()?.chunks(8) {
        println!(
            "  {}",
            row.iter().flat_map(|&shade| [SHADES[usize::from(shade)]; 2]).collect::<String>()
        );
    }
    Ok(())
}
