//! Times every operation of the registry, and its gradient, against the floor for the bytes that it must touch. The worst come first.
//!
//! Usage: `operations [WORD...] > operations.csv`. A word is an operation, a dtype, a form such as `rows`, or a way: `rust`,
//! `gradient` or `command`. Of a kind that no word names, all are taken; the dtypes are then f32, f16 and i64.
//!
//! The last three columns are the time, the floor and the memory at ten times the size, over those at the form's own. The floor
//! grows by more than 10 where the arrays leave a cache. They are empty if the bytes to touch grow faster than the input does.

mod floors;
mod forms;
#[path = "../../timing.rs"]
mod timing;
mod ways;

use floors::Floors;
use forms::{Form, View};
use timing::Result;
use vkarray::conformance::{PlainCall, PlainInput};
use vkarray::{Array, Context, DType};
use ways::{Job, Timed, Way};

/// A call whose results have more elements than this is left out, such as the covariances of a million variables.
const MAX_RESULT: usize = 1 << 25;
const WAYS: [(&str, Way); 3] =
    [("rust", Way::Rust), ("gradient", Way::Gradient), ("command", Way::Command)];

struct Bench {
    gpu: Context,
    floors: Floors,
    ways: Vec<(&'static str, Way)>,
    /// The inputs that calls of one dtype and form have had so far, each with its position.
    arrays: Vec<(u64, PlainInput, Array)>,
    /// Each line of the table, with its ratio.
    lines: Vec<(f64, String)>,
}

/// The items that `words` name, or all if they name none.
fn named<T>(words: &[String], items: Vec<T>, name: impl Fn(&T) -> &str) -> Vec<T> {
    let is_named = |item: &T| words.iter().any(|word| word == name(item));
    let takes_all = !items.iter().any(is_named);
    items.into_iter().filter(|item| takes_all || is_named(item)).collect()
}

impl Bench {
    fn array(&mut self, view: View, input: &PlainInput, position: u64) -> vkarray::Result<Array> {
        if let Some((.., array)) =
            self.arrays.iter().find(|(at, own, _)| (*at, own) == (position, input))
        {
            return Ok(array.clone());
        }
        let array = view.array(&self.gpu, input, position)?;
        self.arrays.push((position, input.clone(), array.clone()));
        Ok(array)
    }

    fn floor(&mut self, timed: &Timed) -> Result<f64> {
        Ok(self.floors.seconds(&self.gpu, timed.bytes)? + timed.in_files)
    }

    /// What the call takes in each of the ways, or nothing if the operation refuses it.
    fn time(&mut self, operation: &str, dtype: DType, form: &Form) -> Result<Vec<Option<Timed>>> {
        let gpu = &self.gpu.clone();
        let Ok(call) = PlainCall::new(gpu, operation, &form.shape, dtype, form.axis) else {
            return Ok(Vec::new());
        };
        let inputs = || call.inputs.iter().filter(|input| input.number.is_none());
        let stand_in = |input: &PlainInput| gpu.splat(false, &input.shape, input.dtype);
        let results = call
            .request(gpu, stand_in)
            .and_then(|request| request.shapes_and_dtypes())
            .unwrap_or_default();
        let shapes =
            results.iter().map(|(shape, _)| shape).chain(inputs().map(|input| &input.shape));
        if results.is_empty()
            || shapes.map(|shape| shape.iter().product()).any(|len: usize| len > MAX_RESULT)
        {
            return Ok(Vec::new());
        }
        let arrays =
            (0..).zip(inputs()).map(|(position, input)| self.array(form.view, input, position));
        let job = Job { gpu, call: &call, arrays: arrays.collect::<vkarray::Result<_>>()? };
        // A file has no view.
        let time = |&(_, way): &(_, Way)| {
            if way == Way::Command && form.view != View::Dense { Ok(None) } else { job.time(way) }
        };
        self.ways.iter().map(time).collect()
    }

    fn add(&mut self, operation: &str, dtype: DType, form: &Form) -> Result<()> {
        let own = self.time(operation, dtype, form)?;
        let larger = form.ten_times().filter(|_| !own.is_empty());
        let larger = larger.map_or(Ok(Vec::new()), |form| self.time(operation, dtype, &form))?;
        for (at, timed) in own.iter().enumerate() {
            let Some(timed @ Timed { cost, bytes, .. }) = timed else { continue };
            let (floor, mut growth) = (self.floor(timed)?, ",,".to_owned());
            let ratio = cost.seconds / floor;
            if let Some(Some(large)) = larger.get(at)
                && large.bytes[0] + large.bytes[1] <= 11 * (bytes[0] + bytes[1])
            {
                let (time, floor) = (large.cost.seconds / cost.seconds, self.floor(large)? / floor);
                // Memory below a hundredth of the input's is no part of how a call grows.
                let memory =
                    large.cost.bytes as f64 / cost.bytes.max(bytes[0] as u64 / 100).max(1) as f64;
                growth = format!("{time:.1},{floor:.1},{memory:.1}");
            }
            let (way, ms, mib) =
                (self.ways[at].0, 1e3 * cost.seconds, cost.bytes as f64 / 1048576.0);
            let figures = format!("{ratio:.1},{ms:.2},{},{mib:.1},{growth}", cost.dispatches);
            self.lines.push((ratio, format!("{operation},{way},{dtype},{},{figures}", form.name)));
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let (words, gpu) = (Vec::from_iter(std::env::args().skip(1)), Context::new()?);
    let registry = gpu.registry();
    let operations = named(&words, registry.operations(), |name| name);
    let forms = named(&words, forms::all(), |form| form.name);
    let ways = named(&words, WAYS.to_vec(), |way| way.0);
    let mut dtypes: Vec<DType> = words.iter().filter_map(|word| word.parse().ok()).collect();

    let names = forms.iter().map(|form| form.name).chain(ways.iter().map(|way| way.0));
    let names: Vec<_> = names.chain(operations.iter().copied()).collect();
    if let Some(word) =
        words.iter().find(|word| !names.contains(&word.as_str()) && word.parse::<DType>().is_err())
    {
        return Err(format!("`{word}` is no operation, dtype, form or way").into());
    }
    if dtypes.is_empty() {
        dtypes = vec![DType::F32, DType::F16, DType::I64];
    }

    let mut failures = Vec::new();
    let mut bench =
        Bench { gpu, floors: Floors::default(), ways, arrays: Vec::new(), lines: Vec::new() };
    for (&dtype, form) in
        dtypes.iter().flat_map(|dtype| forms.iter().map(move |form| (dtype, form)))
    {
        eprintln!("{dtype}, {}", form.name);
        for operation in &operations {
            if let Err(error) = bench.add(operation, dtype, form) {
                failures.push(format!("{operation} of {dtype}, {}: {error}", form.name));
            }
        }
        bench.arrays.clear();
        bench.gpu.release_spare_memory();
    }
    bench.lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    println!(
        "operation,way,dtype,form,ratio,ms,dispatches,mib,time_growth,floor_growth,memory_growth"
    );
    for (_, line) in bench.lines {
        println!("{line}");
    }
    if failures.is_empty() {
        Ok(())
    } else {
        Err(format!("these could not be timed: {failures:#?}").into())
    }
}
