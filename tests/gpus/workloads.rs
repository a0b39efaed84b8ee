//! The workloads that have targets on a GPU. An operation that gets such a target adds its call here.

use vkarray::DType::{self, F16, F32, U32};
use vkarray::{Accuracy, Array, Reduce, Request};

/// A call on one array.
pub(crate) struct Workload {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) dtype: DType,
    call: Box<dyn Fn(&Array) -> Request<'_>>,
}

impl Workload {
    pub(crate) fn new(
        name: &str,
        shape: &[usize],
        dtype: DType,
        call: impl Fn(&Array) -> Request<'_> + 'static,
    ) -> Self {
        let name = format!("{name} of {dtype} {shape:?}");
        Self { name, shape: shape.to_vec(), dtype, call: Box::new(call) }
    }

    pub(crate) fn request<'a>(&self, x: &'a Array) -> Request<'a> {
        (self.call)(x)
    }
}

pub(crate) fn of<'a>(operation: &'a str, x: &'a Array) -> Request<'a> {
    x.context().request(operation).operand(x)
}

/// `request`, in `groups` groups. The array's own bits serve as the keys, which spares the memory of a second one.
pub(crate) fn grouped<'a>(request: Request<'a>, x: &Array, groups: usize) -> Request<'a> {
    request.by(x.bitcast(U32), groups).axis(0)
}

/// The workloads that read `side` squared elements once or a few times.
pub(crate) fn streaming(side: usize) -> Vec<Workload> {
    let (flat, square, rows) = ([side * side], [side, side], [side * side / 4096, 4096]);
    let mut all = Vec::new();
    for name in ["sum", "mean", "var"] {
        all.push(Workload::new(name, &flat, F32, move |x| of(name, x)));
        for axis in [0, 1] {
            let along = format!("{name} along {axis}");
            all.push(Workload::new(&along, &square, F32, move |x| of(name, x).axis(axis)));
        }
    }
    all.extend([
        Workload::new("exact sum", &flat, F32, |x| of("sum", x).accuracy(Accuracy::Exact)),
        Workload::new("cumsum", &flat, F32, |x| of("cumsum", x).axis(0)),
        Workload::new("cumsum along 0", &square, F32, |x| of("cumsum", x).axis(0)),
        Workload::new("cumsum", &flat, U32, |x| of("cumsum", x).reduce(Reduce::over(0).dtype(U32))),
        Workload::new("sort", &flat, U32, |x| of("sort", x)),
        Workload::new("median", &flat, F32, |x| of("median", x)),
        Workload::new("histogram", &flat, F32, |x| {
            of("histogram", x).parameter("bins", 256).parameter("range", [0, 1])
        }),
        Workload::new("mean in 100 groups", &flat, F32, |x| grouped(of("mean", x), x, 100)),
        Workload::new("softmax", &rows, F32, |x| of("softmax", x).axis(1)),
        Workload::new("standardize", &rows, F32, |x| of("standardize", x).axis(1)),
        Workload::new("3 x 3 filter", &[side / 2, side / 2, 4], F32, |x| {
            of("filter", x)
                .operand(x.index(2, 0).unwrap().slice(0, ..3).unwrap().slice(1, ..3).unwrap())
        }),
        Workload::new("gaussian", &[side / 2, side / 2, 4], F32, |x| {
            of("gaussian", x).parameter("sigma", 1.0)
        }),
    ]);
    all
}

/// Layers of networks: convolutions of a batch, and products of f16, of bytes and of quantised weights.
pub(crate) fn layers() -> Vec<Workload> {
    let conv = |name: &str, dtype, [channels, groups]: [usize; 2]| {
        Workload::new(name, &[64, 64, 64, 64], dtype, move |x| {
            let weights =
                x.flatten().unwrap().slice(0, ..(channels * 64 / groups * 9) as isize).unwrap();
            of("conv", x)
                .operand(weights.reshape([channels, 64 / groups, 3, 3]).unwrap())
                .parameter("padding", 1)
                .parameter("groups", groups)
        })
    };
    vec![
        conv("conv", F32, [64, 1]),
        conv("conv", F16, [64, 1]),
        conv("depthwise conv", F32, [64, 64]),
        Workload::new("matmul", &[4096; 2], DType::I8, |x| of("matmul", x).operand(x.transpose())),
        Workload::new("quantised matmul", &[16384, 128, 16], DType::U8, |x| {
            let scales = x
                .flatten()
                .unwrap()
                .slice(0, ..16384 * 128)
                .unwrap()
                .reshape([16384, 128, 1])
                .unwrap();
            let weights = (x.unpack(4, true).reshape([16384, 128, 32]) * scales.cast(F32))
                .reshape([16384, 4096]);
            x.context()
                .request("matmul")
                .operand(weights)
                .operand(x.context().splat(1, [4096], F32).unwrap())
        }),
    ]
}

/// Small matrices in registers and in a workgroup, and a sum over ranges, whose ends are the array's own bits.
pub(crate) fn simulations() -> Vec<Workload> {
    let factorised = [("inv", 3), ("inv", 4), ("svd", 4), ("eigh", 32)]
        .map(|(name, side)| Workload::new(name, &[1 << 14, side, side], F32, move |x| of(name, x)));
    let products = Workload::new("matmul", &[1 << 20, 3, 3], F32, |x| of("matmul", x).operand(x));
    let ranges = Workload::new("sum over ranges", &[1 << 24], F32, |x| {
        let [start, end] = [0, 1].map(|first| x.bitcast(U32).slice(0, first..first + (1 << 20)));
        of("sum", x).reduce(Reduce::over(0).within(start, end))
    });
    factorised.into_iter().chain([products, ranges]).collect()
}

/// The products of two matrices of `side` by `side`.
pub(crate) fn products(side: usize) -> [Workload; 2] {
    [F32, F16]
        .map(|dtype| Workload::new("matmul", &[side; 2], dtype, |x| of("matmul", x).operand(x)))
}
