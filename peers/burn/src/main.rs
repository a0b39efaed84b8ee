//! Burn's side of the comparisons.
//!
//! - `peer-burn time WORKLOAD` prints a line of JSON, as `vkarray bench --json` does.
//! - `peer-burn reduce sum|var COLUMNS` reduces the columns of raw f32 rows on standard input.

use burn::tensor::{Device, DeviceKind, Tensor, TensorData};
use std::io::Read;
use std::time::{Duration, Instant};

const FLAT: usize = 1 << 24;
const SQUARE: [usize; 2] = [4096, 4096];
const SMALL: [usize; 2] = [1000, 1000];
const TALL: [usize; 2] = [1 << 22, 3];

fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.try_into_vec_as().expect("f32 elements")
}

struct Bench {
    device: Device,
    name: String,
}

impl Bench {
    /// Evenly spread over [0, 1), in a scrambled order.
    fn uniform<const D: usize>(&self, shape: [usize; D]) -> Tensor<D> {
        let scrambled =
            |i: usize| ((i as u32).wrapping_mul(0x9e37_79b9) >> 8) as f32 / 16_777_216.0;
        let data: Vec<_> = (0..shape.iter().product()).map(scrambled).collect();
        Tensor::from_data(TensorData::new(data, shape), &self.device)
    }

    /// On such data, the elements of a right result average `expected`.
    fn time<const D: usize, const E: usize>(
        &self,
        shape: [usize; D],
        expected: f64,
        work: impl Fn(Tensor<D>) -> Tensor<E>,
    ) {
        let input = self.uniform(shape);
        let run = || {
            let start = Instant::now();
            let result = work(input.clone());
            if self.name == "sum-all-1k" {
                values(result.clone());
            } else {
                self.device.sync().expect("a working device");
            }
            (start.elapsed(), result)
        };
        // The first run compiles and tunes.
        let result = values(run().1);
        let average = result.iter().map(|&x| f64::from(x)).sum::<f64>() / result.len() as f64;
        let times_for = |span: Duration| {
            let start = Instant::now();
            let more = |&run: &usize| run < 3 || start.elapsed() < span;
            (0..).take_while(more).map(|_| run().0.as_secs_f64() * 1e6).collect::<Vec<_>>()
        };
        times_for(Duration::from_millis(300));
        let mut times = times_for(Duration::from_millis(700));
        times.sort_by(f64::total_cmp);
        println!(
            r#"{{"peer":"burn","workload":"{}","median_us":{:.1},"min_us":{:.1},"correct":{}}}"#,
            self.name,
            times[times.len() / 2],
            times[0],
            (average / expected - 1.0).abs() < 0.02,
        );
    }

    fn run(&self) {
        const VARIANCE: f64 = 1.0 / 12.0;
        match self.name.as_str() {
            // A clone shares its buffer, so something has to be computed.
            "copy-16m" => self.time([FLAT], 0.5, |x| x + 0.0),
            "sum-all-16m" => self.time([FLAT], FLAT as f64 / 2.0, |x| x.sum()),
            "mean-all-16m" => self.time([FLAT], 0.5, |x| x.mean()),
            "var-all-16m" => self.time([FLAT], VARIANCE, |x| x.var(0)),
            "sum-rows-4096x4096" => self.time(SQUARE, 2048.0, |x| x.sum_dim(1)),
            "sum-cols-4096x4096" => self.time(SQUARE, 2048.0, |x| x.sum_dim(0)),
            "var-rows-4096x4096" => self.time(SQUARE, VARIANCE, |x| x.var(1)),
            "var-cols-4096x4096" => self.time(SQUARE, VARIANCE, |x| x.var(0)),
            "var-rows-1000x1000" => self.time(SMALL, VARIANCE, |x| x.var(1)),
            "var-cols-1000x1000" => self.time(SMALL, VARIANCE, |x| x.var(0)),
            "mean-sqrt-rows-10000x1000" => {
                self.time([10_000, 1000], 2.0 / 3.0, |x| x.sqrt().mean_dim(1))
            }
            "mean-tall-4mx3" => self.time(TALL, 0.5, |x| x.mean_dim(0)),
            "sum-short-rows-4mx3" => self.time(TALL, 1.5, |x| x.sum_dim(1)),
            // Burn's `var` takes one axis.
            "var-nchw-32x64x56x56" => self.time([32, 64, 56, 56], VARIANCE, |x| {
                let (axes, count) = ([0, 2, 3], 32.0 * 56.0 * 56.0);
                (x.clone() - x.sum_dims(&axes) / count).square().sum_dims(&axes) / (count - 1.0)
            }),
            "scalar-mul-16m" => self.time([FLAT], 1.25, |x| x * 2.5),
            "bias-add-4096x4096" => {
                let row = self.uniform([1, SQUARE[1]]);
                self.time(SQUARE, 1.0, |x| x + row.clone());
            }
            "fused-chain-16m" => {
                self.time([FLAT], 0.8987, |x| (x.clone() * 2.0 + 1.0).abs().sqrt() - x)
            }
            "exp-16m" => self.time([FLAT], 1.7183, |x| x.exp()),
            "sin-16m" => self.time([FLAT], 0.4597, |x| x.sin()),
            "softmax-rows-4096x4096" => {
                self.time(SQUARE, 1.0 / 4096.0, |x| burn::tensor::activation::softmax(x, 1))
            }
            "matmul-1024" => self.time([1024, 1024], 256.0, |x| x.clone().matmul(x)),
            "sum-all-1k" => self.time([1024], 512.0, |x| x.sum()),
            "chain-100-tiny" => self.time([1024], 100.5, |x| (0..100).fold(x, |y, _| y + 1.0)),
            other => panic!("there is no workload {other}"),
        }
    }
}

fn reduce(device: &Device, statistic: &str, columns: usize) {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).expect("rows on standard input");
    let data: Vec<_> = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    let shape = [data.len() / columns, columns];
    let x = Tensor::<2>::from_data(TensorData::new(data, shape), device);
    println!("{:?}", values(if statistic == "sum" { x.sum_dim(0) } else { x.var(0) }));
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let device = Device::vulkan(DeviceKind::DefaultDevice);
    match &arguments[..] {
        [mode, name] if mode == "time" => Bench { device, name: name.clone() }.run(),
        [mode, statistic, columns] if mode == "reduce" => {
            reduce(&device, statistic, columns.parse().expect("a count"))
        }
        _ => panic!("usage: peer-burn time WORKLOAD | peer-burn reduce sum|var COLUMNS"),
    }
}
