//! Random calls of every family, with views and batches.

use fastrand::Rng;
use vkarray::{Array, Context, DType, Request, Result, Slice};

/// Each family, with the operations that the standard sweep has of it.
pub(crate) const FAMILIES: [(&str, &[&str]); 8] = [
    ("reduce", &["sum", "mean", "var", "max", "grouped"]),
    ("scan", &["cumsum"]),
    ("rows", &["softmax", "standardize"]),
    ("products", &["matmul", "matmul", "matmul", "cov"]),
    ("elementwise", &["add", "mul", "map", "exp"]),
    ("order", &["sort", "top_k", "median"]),
    ("counting", &["histogram", "bincount"]),
    ("indexing", &["compress", "nonzero"]),
];

pub(crate) struct Maker<'a> {
    pub(crate) gpu: &'a Context,
    pub(crate) rng: Rng,
}

impl<'a> Maker<'a> {
    /// A call of one of `operations`, and the shapes and strides of its arrays, for people.
    pub(crate) fn call(&mut self, operations: &[&'static str]) -> Result<(Request<'a>, String)> {
        let operation = operations[self.rng.usize(..operations.len())];
        let is_costly = ["grouped", "softmax", "standardize", "cov", "sort", "top_k", "median"]
            .contains(&operation);
        let size = 12.0 + self.rng.f64() * if is_costly { 8.0 } else { 10.0 };
        let rank = match operation {
            "grouped" | "histogram" | "bincount" | "compress" | "nonzero" => 1,
            "cov" => 2,
            _ => [1, 2, 2, 2, 3, 3][self.rng.usize(..6)],
        };
        let (mut shape, count) = (self.shape(size, rank), self.between(1.0, 12.0));
        if operation == "cov" {
            let variables = self.between(1.0, 7.0);
            shape = vec![size.exp2() as usize / variables, variables];
        }
        if operation == "matmul" {
            return self.product(size + 3.0);
        }
        let (x, axis) = (self.view(&shape)?, self.rng.usize(..rank));
        let keys = || (&x * count as f64).cast(DType::U32).minimum(count as u32 - 1).eval();
        let (request, mut shown) = (self.gpu.request(operation), described(&x));
        let request = match operation {
            "grouped" => self.gpu.request("sum").operand(&x).axis(0).by(keys()?, count),
            "histogram" => request.operand(&x).parameter("bins", count),
            "bincount" => request.operand(keys()?).parameter("length", count),
            "compress" => request.operand(&x).operand(x.less(0.5).eval()?),
            "nonzero" => request.operand(x.less(0.5).eval()?),
            "cov" | "exp" => request.operand(&x),
            "top_k" => request
                .operand(&x)
                .axis(axis as isize)
                .parameter("k", self.between(0.0, 6.0).min(shape[axis])),
            "add" | "mul" | "map" => {
                let other = match self.rng.usize(..4) {
                    0 => self.view(&shape)?,
                    1 => self.gpu.array(&[2.5f32], [])?,
                    2 => self.view(&shape[rank - 1..])?,
                    _ => self.view(&[&shape[..rank - 1], &[1]].concat())?,
                };
                shown += &format!(" and {}", described(&other));
                if operation == "map" {
                    request.operand(&x * 3 - other)
                } else {
                    request.operand(&x).operand(other)
                }
            }
            _ => request.operand(&x).axis(axis as isize),
        };
        Ok((request, shown))
    }

    /// A product of about 2 to the power `work` multiplications.
    fn product(&mut self, work: f64) -> Result<(Request<'a>, String)> {
        let rank = 3 + usize::from(self.rng.usize(..3) == 0);
        let mut sizes = self.shape(work, rank);
        // No factor and no result has more than 2^22 elements.
        while sizes.iter().product::<usize>() / sizes[..3].iter().min().unwrap_or(&1) > 1 << 22 {
            sizes = self.shape(work - 1.0, rank);
        }
        let mut factor = |at: usize| self.view(&[&sizes[3..], &sizes[at..at + 2]].concat());
        let (a, b) = (factor(0)?, factor(1)?);
        let shown = format!("{} and {}", described(&a), described(&b));
        Ok((self.gpu.request("matmul").operand(a).operand(b), shown))
    }

    /// A number whose logarithm to base 2 lies evenly between the two.
    fn between(&mut self, least: f64, most: f64) -> usize {
        (least + (most - least) * self.rng.f64()).exp2().round() as usize
    }

    /// A shape of about 2 to the power `size` elements. Half of them have extents that are multiples of 8, as most real ones have.
    fn shape(&mut self, size: f64, rank: usize) -> Vec<usize> {
        let shares: Vec<_> = (0..rank).map(|_| self.rng.f64()).collect();
        let (all, is_round) = (shares.iter().sum::<f64>(), self.rng.bool());
        let extent = |share: f64| (size * share / all).exp2().round() as usize;
        shares
            .into_iter()
            .map(extent)
            .map(|extent| if is_round && extent > 8 { extent / 8 * 8 } else { extent })
            .collect()
    }

    /// Random data of `shape`. One in three is transposed, a part of wider rows, or every second element.
    fn view(&mut self, shape: &[usize]) -> Result<Array> {
        let (last, mut stored, mut random) =
            (shape.len() - 1, shape.to_vec(), self.gpu.random(self.rng.u64(..)));
        let mut order: Vec<_> = (0..=last as isize).collect();
        let mut along = Slice::from(..);
        match self.rng.usize(..12) {
            0 | 1 if last > 0 => {
                stored.swap(last - 1, last);
                order.swap(last - 1, last);
            }
            2 => (stored[last], along) = (shape[last] + 3, Slice::from(3..)),
            3 => (stored[last], along) = (2 * shape[last], along.step(2)),
            _ => {}
        }
        random.uniform(stored, DType::F32).eval()?.slice(-1, along)?.permute(order)
    }
}

fn described(array: &Array) -> String {
    format!("{:?} by {:?}", array.shape(), array.layout().strides())
}
