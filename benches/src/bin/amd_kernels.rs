//! Builds the kernels of every function and reduction on AMD's driver, which prints their assembly. After each call, this prints
//! what the library reckons for its kernels. `scripts/amd_budget.py` runs it, and compares the two.

#[path = "../linking.rs"]
mod linking;

use linking::{Linked, kernels_of};
use vkarray::DType::{self, F32, F64, I32, I64};
use vkarray::extend::{Variant, functions};
use vkarray::{Accuracy, Array, Context, Reduce, Result};

const DTYPES: [DType; 4] = [F32, F64, I32, I64];

/// An array whose elements are never written, as the driver runs nothing.
fn unwritten(gpu: &Context, shape: &[usize], dtype: DType) -> Result<Array> {
    Ok(gpu.capture(|| gpu.zeros(shape, dtype))?.0)
}

/// Builds the kernels of `call`. A line marks where their assembly starts.
fn built(gpu: &Context, call: impl FnOnce() -> Result<Array>) -> Result<Vec<Linked>> {
    eprintln!("CALL");
    kernels_of(gpu, call)
}

/// `given` is the passes of the kernel's loop that depends on the data.
fn describe(name: &str, kind: &str, given: usize, kernel: &Linked) {
    eprintln!("KERNEL {name} {kind} {} {} {given}", kernel.invocations, kernel.work);
}

/// Every function of every dtype, and the conversions among them.
fn maps(gpu: &Context) -> Result<()> {
    for dtype in DTYPES {
        let x = unwritten(gpu, &[4096], dtype)?;
        for function in functions::ALL {
            let operands = (0..function.arity()).map(|_| unwritten(gpu, &[4096], dtype));
            let operands = operands.collect::<Result<Vec<_>>>()?;
            let request =
                operands.iter().fold(gpu.request(function.name()), |request, x| request.operand(x));
            let request =
                request.algorithm("broadcast-wide").variant(Variant::default().with_width(4));
            if request.shape_and_dtype().is_err() {
                continue;
            }
            // From the GLSL: a pass for each bit of an exponent, or for each run of a quotient's digits.
            let passes = match dtype {
                F32 => (254 + 2 * 23usize).div_ceil(16),
                F64 => (2046 + 2 * 52usize).div_ceil(30),
                _ => 8 * dtype.size(),
            };
            let name = format!("{}-{dtype}", function.name());
            built(gpu, || request.run())?
                .iter()
                .for_each(|kernel| describe(&name, "map", passes, kernel));
        }
        for to in DTYPES {
            let linked = built(gpu, || x.cast(to).eval())?;
            let name = format!("{dtype}-to-{to}");
            linked.iter().for_each(|kernel| describe(&name, "map", 0, kernel));
        }
    }
    Ok(())
}

/// Every reduction at every level: of rows that a team takes in one block, and of rows of one element.
fn reductions(gpu: &Context) -> Result<()> {
    let registry = gpu.registry();
    let reduces =
        |name: &&str| registry.algorithms(name).is_ok_and(|all| all.contains(&"long-rows-wide"));
    for operation in registry.operations().into_iter().filter(reduces) {
        for (dtype, length) in DTYPES.into_iter().flat_map(|dtype| [(dtype, 1024), (dtype, 1)]) {
            let x = unwritten(gpu, &[1024, length], dtype)?;
            for level in [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact] {
                let name = format!("{level}-{operation}-{dtype}-of-{length}");
                let request =
                    gpu.request(operation).operand(&x).reduce(Reduce::over(1).accuracy(level));
                let has_ledger = request.explain()?.into_choice()?.starts_with("exact-");
                for (position, kernel) in built(gpu, || request.run())?.iter().enumerate() {
                    match position {
                        // Any element of a block may miss the window.
                        0 if has_ledger => describe(&name, "ledger", length.min(16), kernel),
                        _ if has_ledger => describe(
                            &format!("{name}-settle"),
                            "settle",
                            words_of_a_sum(dtype),
                            kernel,
                        ),
                        // The digits of an integer mean.
                        _ => describe(&format!("{name}-{position}"), "walk", 55, kernel),
                    }
                }
            }
        }
    }
    Ok(())
}

/// On a ledger.
fn words_of_a_sum(dtype: DType) -> usize {
    match dtype {
        F64 => 68,
        F32 => 11,
        _ => 4,
    }
}

fn main() -> Result<()> {
    let gpu = Context::builder().device("RADV").build()?;
    maps(&gpu)?;
    reductions(&gpu)
}
