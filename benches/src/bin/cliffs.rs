//! Looks for shapes, views and dtypes that fall behind. It runs an operation on 2^24 elements in every proportion, and
//! prints each time over its floor.
//!
//! Usage: `cliffs [OPERATION [STEP [DTYPE...]]] > cliffs.csv`. The operation is `sum` by default, and may be any with one
//! operand and an axis, such as `var`, `max`, `cumsum` or `softmax`. STEP thins out the proportions.

use std::error::Error;
use std::time::Instant;
use vkarray::{Array, Context, DType};
use vkarray_cli::workloads::{Choices, Workload};

const LOG_ELEMENTS: usize = 24;
const TURNS: usize = 5;
const VIEWS: [&str; 4] = ["dense", "odd", "offset", "transposed"];
const AXES: [&str; 3] = ["first", "last", "middle"];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn seconds(work: impl Fn() -> vkarray::Result<Array>) -> Result<f64> {
    let start = Instant::now();
    work()?.context().sync()?;
    Ok(start.elapsed().as_secs_f64())
}

/// A view of `flat`, and the axis of it to reduce, which has about `2^log` elements.
fn arrange(flat: &Array, view: &str, axis: &str, log: usize) -> Result<(Array, isize)> {
    let rest = LOG_ELEMENTS - log;
    let (logs, reduced) = match axis {
        "first" => (vec![log, rest], 0),
        "last" => (vec![rest, log], 1),
        _ => (vec![rest / 2, log, rest - rest / 2], 1),
    };
    let extent = |&log: &usize| (1 << log) - usize::from(view == "odd" && log > 1);
    let mut shape: Vec<_> = logs.iter().map(extent).collect();
    let (start, len) = (isize::from(view == "offset"), shape.iter().product::<usize>() as isize);
    let elements = flat.slice(0, start..start + len)?;
    if view != "transposed" {
        return Ok((elements.reshape(shape)?, reduced));
    }
    shape.reverse();
    Ok((elements.reshape(shape)?.transpose(), reduced))
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let operation = arguments.next().unwrap_or_else(|| "sum".to_owned());
    let step = arguments.next().map_or(Ok(1), |step| step.parse())?;
    let mut dtypes = arguments.map(|name| name.parse()).collect::<vkarray::Result<Vec<DType>>>()?;
    if dtypes.is_empty() {
        dtypes = vec![DType::F32, DType::F16, DType::U8, DType::I32];
    }
    let gpu = Context::new()?;
    let prepare = |name| {
        Ok::<_, Box<dyn Error>>(
            Workload::named(name).ok_or(name)?.prepare(&gpu, &Choices::default())?,
        )
    };
    let (read, map) = (prepare("floor-read")?, prepare("floor-map")?);
    println!("operation,dtype,view,axis,log2_reduced,ratio");
    for dtype in dtypes {
        let flat = (gpu.indices([(1 << LOG_ELEMENTS) + 1]) % 3).cast(dtype).eval()?;
        for (view, axis) in VIEWS.iter().flat_map(|view| AXES.map(|axis| (view, axis))) {
            for log in (0..=LOG_ELEMENTS).step_by(step) {
                let (x, reduced) = arrange(&flat, view, axis, log)?;
                let request = gpu.request(&operation).operand(&x).reduce(reduced);
                // The first run warms up. A result of an eighth of the elements or more is large.
                let floor = if 8 * request.run()?.len() >= x.len() { &map } else { &read };
                gpu.sync()?;
                let scale = x.len() as f64 / (1 << LOG_ELEMENTS) as f64;
                let turn = |_| Ok(seconds(|| request.run())? / seconds(|| floor.run())? / scale);
                let mut ratios = (0..TURNS).map(turn).collect::<Result<Vec<_>>>()?;
                ratios.sort_by(f64::total_cmp);
                println!("{operation},{dtype},{view},{axis},{log},{:.2}", ratios[TURNS / 2]);
            }
        }
    }
    Ok(())
}
