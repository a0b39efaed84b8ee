//! lampshade's side of the comparisons. Its elements are always u32.
//!
//! `peer-lampshade time WORKLOAD` prints a line of JSON, as `vkarray bench --json` does.

use lampshade::{Compactor, Context, Histogram, KeyValueSorter, Scanner, Sorter};
use std::error::Error;
use std::time::Instant;
use wgpu::util::{BufferInitDescriptor, DeviceExt, DownloadBuffer};
use wgpu::{Buffer, BufferUsages, PollType};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FLAT: u32 = 1 << 24;
const KEYS: u32 = 1 << 22;
/// After the one that compiles.
const TIMED_RUNS: usize = 3;

struct Bench {
    gpu: Context,
    name: String,
}

fn random(count: u32, greatest: u32) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(greatest.into());
    (0..count).map(|_| rng.u32(..=greatest)).collect()
}

impl Bench {
    fn buffer(&self, words: &[u32]) -> Buffer {
        self.gpu.device.create_buffer_init(&BufferInitDescriptor {
            label: Some(&self.name),
            contents: bytemuck::cast_slice(words),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        })
    }

    fn words_of(&self, buffer: &Buffer) -> Result<Vec<u32>> {
        let (sender, receiver) = std::sync::mpsc::channel();
        DownloadBuffer::read_buffer(
            &self.gpu.device,
            &self.gpu.queue,
            &buffer.slice(..),
            move |bytes| {
                sender.send(bytes.map(|bytes| bytemuck::pod_collect_to_vec(&bytes))).ok();
            },
        );
        self.gpu.device.poll(PollType::wait_indefinitely())?;
        Ok(receiver.recv()??)
    }

    /// `work` reads the first buffer, which holds `input`, and writes one as long.
    fn time(
        &self,
        input: &[u32],
        expected: &[u32],
        mut work: impl FnMut(&Buffer, &Buffer) -> Result<()>,
    ) -> Result<()> {
        let [from, to] = [input; 2].map(|words| self.buffer(words));
        let mut times = Vec::new();
        for _ in 0..=TIMED_RUNS {
            let start = Instant::now();
            work(&from, &to)?;
            self.gpu.device.poll(PollType::wait_indefinitely())?;
            times.push(start.elapsed().as_micros());
        }
        times[1..].sort_unstable();
        println!(
            r#"{{"peer":"lampshade","workload":"{}","median_us":{},"correct":{}}}"#,
            self.name,
            times[1 + TIMED_RUNS / 2],
            self.words_of(&to)?[..expected.len()] == *expected,
        );
        Ok(())
    }

    fn run(&self) -> Result<()> {
        match self.name.as_str() {
            "cumsum-16m" => {
                let (x, mut scanner) = (random(FLAT, 99), Scanner::from_context(&self.gpu));
                let mut sums = x.clone();
                (1..sums.len()).for_each(|at| sums[at] += sums[at - 1]);
                self.time(&x, &sums, |from, to| Ok(scanner.scan_gpu_to_gpu(from, to, FLAT)?))
            }
            // Its mask has to be stored, and that is not timed.
            "compress-16m" => {
                let (x, mask) = (random(FLAT, u32::MAX), random(FLAT, 1));
                let kept: Vec<_> = x
                    .iter()
                    .zip(&mask)
                    .filter(|&(_, &keeps)| keeps == 1)
                    .map(|(&x, _)| x)
                    .collect();
                let (mask, count) = (self.buffer(&mask), self.buffer(&[0]));
                let mut compactor = Compactor::from_context(&self.gpu);
                self.time(&x, &kept, |from, to| {
                    Ok(compactor.compact_gpu_to_gpu(from, &mask, to, &count, FLAT)?)
                })
            }
            // Its elements are their own bins.
            "histogram-16m" => {
                let (bins, histogram) = (random(FLAT, 255), Histogram::from_context(&self.gpu));
                let mut counts = [0; 256];
                bins.iter().for_each(|&bin| counts[bin as usize] += 1);
                self.time(&bins, &counts, |from, to| {
                    Ok(histogram.histogram_gpu_to_gpu(from, to, FLAT, 256)?)
                })
            }
            "sort-4m" => {
                let (keys, mut sorter) = (random(KEYS, u32::MAX), Sorter::from_context(&self.gpu));
                let mut sorted = keys.clone();
                sorted.sort_unstable();
                self.time(&keys, &sorted, |from, to| Ok(sorter.sort_gpu_to_gpu(from, to, KEYS)?))
            }
            // Each key lies before its value.
            "sort-pairs-4m" => {
                let (pairs, mut sorter) =
                    (random(2 * KEYS, u32::MAX), KeyValueSorter::from_context(&self.gpu));
                let mut sorted = pairs.clone();
                sorted.as_chunks_mut::<2>().0.sort_by_key(|&[key, _]| key);
                self.time(&pairs, &sorted, |from, to| Ok(sorter.sort_gpu_to_gpu(from, to, KEYS)?))
            }
            other => Err(format!("there is no workload {other}").into()),
        }
    }
}

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [mode, name] if mode == "time" => {
            Bench { gpu: pollster::block_on(Context::init())?, name: name.clone() }.run()
        }
        _ => Err("usage: peer-lampshade time WORKLOAD".into()),
    }
}
