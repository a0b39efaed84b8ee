//! Times calls whose job is much smaller than their arrays, or which are easily done the long way round. Each stands
//! beside a yardstick: the plain call that it should cost about as much as.
//!
//! Usage: `jobs [TEXT]`, which takes the jobs whose names have that text.

#[path = "../timing.rs"]
mod timing;

use timing::{Cost, Result};
use vkarray::DType::{F32, F64, I32, I64, U32};
use vkarray::autodiff::vjp;
use vkarray::{Accuracy, Array, Combine, Context, DType, Expr, Padding, Reduce};

struct Jobs {
    gpu: Context,
    wanted: String,
}

impl Jobs {
    fn floats(&self, shape: &[usize]) -> Result<Array> {
        Ok(self.gpu.random(1).uniform(shape, F32).eval()?)
    }

    fn below(&self, bound: usize, shape: &[usize], dtype: DType) -> Result<Array> {
        Ok((self.gpu.random(2).random_bits(shape) % bound as u32).cast(dtype).eval()?)
    }

    fn compare<A, B>(
        &self,
        (name, job): (&str, impl Fn() -> vkarray::Result<A>),
        (against, yardstick): (&str, impl Fn() -> vkarray::Result<B>),
    ) -> Result<()> {
        if !name.contains(&self.wanted) {
            return Ok(());
        }
        let usual = Cost::of(&self.gpu, || Ok(yardstick()?))?.seconds;
        match Cost::of(&self.gpu, || Ok(job()?)) {
            Ok(Cost { seconds, dispatches, bytes }) => {
                let (ms, mib, ratio) = (1e3 * seconds, bytes as f64 / 1048576.0, seconds / usual);
                println!("| {name} | {ms:.2} | {dispatches} | {mib:.1} | {ratio:.2} | {against} |");
            }
            Err(error) => println!("| {name} | {error} | | | | |"),
        }
        self.gpu.release_spare_memory();
        Ok(())
    }

    fn scatters(&self) -> Result<()> {
        let (large, small) = (self.floats(&[10_000_000])?, self.floats(&[1000])?);
        let (at, values) = (self.below(1000, &[10], U32)?, self.floats(&[10])?);
        for how in [Combine::Replace, Combine::Add, Combine::Max] {
            let into = |base: &Array| base.scatter_in_place(0, &at, &values, how);
            let name = format!("scatter_in_place of 10 into 10^7, {how:?}");
            self.compare((&name, || into(&large)), ("into 1000", || into(&small)))?;
        }
        let (table, rows) = (self.floats(&[50_000, 384])?, self.below(50_000, &[64], U32)?);
        let (seed, pullback) = vjp(&table, |table| Ok(table.take(0, &rows)))?;
        self.compare(
            ("gradient of 64 rows taken from 50000 x 384", || pullback.apply(&seed)),
            ("a fill of the table", || self.gpu.ones(table.shape(), F32)),
        )
    }

    fn products(&self) -> Result<()> {
        let (batch, weight) = (self.floats(&[64, 16, 768])?, self.floats(&[768, 768])?);
        let (seed, pullback) = vjp(&weight, |weight| batch.matmul(weight))?;
        self.compare(
            ("gradient of a weight that a batch shares", || pullback.apply(&seed)),
            ("the product", || batch.matmul(&weight)),
        )?;
        for columns in [16, 64, 256, 1024] {
            let (x, weight) = (self.floats(&[512, 1024])?, self.floats(&[1024, columns])?);
            self.compare(
                (&format!("matmul of x.erf(), {columns} columns"), || x.erf().matmul(&weight)),
                ("storing it first", || x.erf().eval()?.matmul(&weight)),
            )?;
        }
        let integers = self.below(1 << 20, &[100_000, 32], I64)?;
        let floats = integers.cast(F64).eval()?;
        self.compare(("cov of i64", || integers.cov(0)), ("of f64", || floats.cov(0)))
    }

    fn joins(&self) -> Result<()> {
        let parts = (0..40_000).map(|_| self.floats(&[4])).collect::<Result<Vec<_>>>()?;
        self.compare(
            ("concat of 40000 parts", || self.gpu.concat(0, &parts)),
            ("of 4000", || self.gpu.concat(0, &parts[..4000])),
        )?;
        for side in [64, 500, 2000] {
            let image = self.floats(&[side, side])?;
            for (mode, padding) in [("zeros", Padding::from(0)), ("a reflection", Padding::Reflect)]
            {
                let name = format!("pad of {side} x {side} with {mode}");
                self.compare(
                    (&name, || image.pad(1, [3, 3], padding)),
                    ("a map", || (&image + 1).eval()),
                )?;
            }
        }
        Ok(())
    }

    fn several_results(&self) -> Result<()> {
        let matrices = self.floats(&[100_000, 9])?;
        let entry = |at| Ok(Expr::from(matrices.index(1, at)?));
        let start: Vec<_> = (0..9).map(entry).collect::<Result<_>>()?;
        let steps = |count| (0..count).fold(towards_rotation(&start), |m, _| towards_rotation(&m));
        let (once, often, copy) = (steps(0), steps(7), || (&matrices + 1).eval());
        self.compare(("eval_all of nine", || self.gpu.eval_all(once.clone())), ("a map", copy))?;
        let outputs: Vec<_> = (0..9).map(|_| self.floats(&[100_000])).collect::<Result<_>>()?;
        let into = || self.gpu.eval_all_into(once.clone(), std::array::from_fn(|at| &outputs[at]));
        self.compare(("eval_all_into of nine", into), ("a map", copy))?;
        self.compare(("stack of nine, 8 iterations", || self.gpu.stack(1, &often)), ("a map", copy))
    }

    fn orders(&self) -> Result<()> {
        let x = self.floats(&[70_000])?;
        self.compare(("top_k of 7 from 70000", || x.top_k(7, 0)), ("argmax", || x.argmax(0)))?;
        let rows = self.floats(&[8000, 256])?;
        let long = rows.reshape([125, 16384])?;
        self.compare(("sort of 8000 rows of 256", || rows.sort(1)), ("of 16384", || long.sort(1)))?;
        let (rows, kept) = (self.floats(&[4096, 4096])?, self.floats(&[4096])?.less(0.01).eval()?);
        self.compare(
            ("compress to 1% of 4096 long rows", || rows.compress(0, &kept)),
            ("a fill", || self.gpu.ones(rows.shape(), F32)),
        )
    }

    fn groups(&self) -> Result<()> {
        let (x, keys) = (self.floats(&[9])?, self.below(700_000, &[9], U32)?);
        let by = |level| x.var(Reduce::over(0).by(&keys, 700_000).accuracy(level));
        self.compare(
            ("Exact var of 9 elements in 700000 groups", || by(Accuracy::Exact)),
            ("Fast", || by(Accuracy::Fast)),
        )?;
        let (x, keys) = (self.floats(&[1 << 22])?, self.below(100_000, &[1 << 22], I32)?);
        let sorted = keys.sort(0)?;
        let by = |keys: &Array| x.sum(Reduce::over(0).by(keys, 100_000));
        self.compare(("sum by 100000 sorted keys", || by(&sorted)), ("unsorted", || by(&keys)))
    }

    fn short_lines(&self) -> Result<()> {
        let rows = self.floats(&[1 << 20, 3])?;
        let exactly = || rows.var(Reduce::over(1).accuracy(Accuracy::Exact));
        self.compare(("Exact var of rows of 3", exactly), ("a map", || (&rows + 1).eval()))?;
        for shape in [[2, 1 << 23], [1 << 23, 2], [4, 1 << 22], [1 << 22, 4], [1 << 20, 16]] {
            let (x, axis) = (self.floats(&shape)?, isize::from(shape[0] < shape[1]));
            let (view, map) = (x.transpose(), || (&x + 1).eval());
            let name = |name| format!("{name} along the short axis of transposed {shape:?}");
            self.compare((&name("cumsum"), || view.cumsum(axis)), ("a map", map))?;
            self.compare((&name("softmax"), || view.softmax(axis)), ("a map", map))?;
        }
        Ok(())
    }
}

/// One of Newton's steps from a 3 x 3 matrix to its nearest rotation: the mean of it and its inverse's transpose.
fn towards_rotation(m: &[Expr]) -> [Expr; 9] {
    let at = |row: usize, column: usize| &m[row % 3 * 3 + column % 3];
    let cofactors: [Expr; 9] = std::array::from_fn(|entry| {
        let (row, column) = (entry / 3, entry % 3);
        at(row + 1, column + 1) * at(row + 2, column + 2)
            - at(row + 1, column + 2) * at(row + 2, column + 1)
    });
    let determinant = &m[0] * &cofactors[0] + &m[1] * &cofactors[1] + &m[2] * &cofactors[2];
    std::array::from_fn(|entry| (&m[entry] + &cofactors[entry] / &determinant) * 0.5)
}

fn main() -> Result<()> {
    let jobs = Jobs { gpu: Context::new()?, wanted: std::env::args().nth(1).unwrap_or_default() };
    println!("| job | ms | dispatches | MiB | times the yardstick | yardstick |");
    println!("|---|---|---|---|---|---|");
    jobs.scatters()?;
    jobs.products()?;
    jobs.joins()?;
    jobs.several_results()?;
    jobs.orders()?;
    jobs.groups()?;
    jobs.short_lines()
}
