//! The kernels that calls link, taken from the library's trace events. Nothing runs.

#![allow(dead_code, reason = "each program uses a part")]

#[path = "../../tests/suite/support/listener.rs"]
mod listener;

use std::sync::{Mutex, Once};
use tracing::field::{Field, Visit};
use vkarray::{Accuracy, Array, Bins, Context, DType, Norm, Reduce, Result, Scan};

/// The first dispatch of a kernel.
#[derive(Clone, Default)]
pub(crate) struct Linked {
    pub(crate) spirv: Vec<u8>,
    pub(crate) invocations: u64,
    /// The simple operations that the library reckons it makes.
    pub(crate) work: u64,
}

static LINKED: Mutex<Vec<Linked>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
struct Keeper;

impl Visit for Keeper {
    fn record_bytes(&mut self, _: &Field, spirv: &[u8]) {
        LINKED.lock().unwrap().push(Linked { spirv: spirv.to_vec(), ..Linked::default() });
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match (LINKED.lock().unwrap().last_mut(), field.name()) {
            (Some(Linked { invocations: unset @ 0, .. }), "invocations")
            | (Some(Linked { work: unset @ 0, .. }), "work") => *unset = value,
            _ => {}
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

/// The kernels that `call` needs and that `gpu` has not built before.
pub(crate) fn kernels_of(
    gpu: &Context,
    call: impl FnOnce() -> Result<Array>,
) -> Result<Vec<Linked>> {
    static LISTENING: Once = Once::new();
    LISTENING
        .call_once(|| tracing::subscriber::set_global_default(listener::Listener(Keeper)).unwrap());
    LINKED.lock().unwrap().clear();
    gpu.warm_up(call)?;
    Ok(std::mem::take(&mut LINKED.lock().unwrap()))
}

/// The first kernel of each of the commonest calls on a matrix, with a name. Each has a context of its own.
pub(crate) fn main_kernels(open: impl Fn() -> Result<Context>) -> Result<Vec<(String, Linked)>> {
    let mut kernels = Vec::new();
    let mut note = |name: &str, call: &dyn Fn(&Array) -> Result<Array>| -> Result<()> {
        let x = open()?.zeros([4096, 4096], DType::F32)?;
        kernels.push((name.to_owned(), kernels_of(x.context(), || call(&x))?.swap_remove(0)));
        Ok(())
    };
    for (operation, level) in
        [("sum", Accuracy::Fast), ("var", Accuracy::Fast), ("sum", Accuracy::Exact)]
    {
        for (name, axes) in [("all", &[0, 1][..]), ("rows", &[1]), ("cols", &[0])] {
            note(&format!("{level}-{operation}-{name}"), &|x| {
                x.reduce(operation, Reduce::over(axes).accuracy(level))
            })?;
        }
    }
    note("compensated-sum-all", &|x| x.sum(Reduce::all().accuracy(Accuracy::Compensated)))?;
    note("scalar-mul", &|x| (x * 2.5).eval())?;
    note("exp", &|x| x.exp().eval())?;
    note("bias-add", &|x| (x + x.index(0, 0)?).eval())?;
    note("row-broadcast", &|x| {
        let add = x.context().request("add").operand(x).operand(x.index(0, 0)?);
        add.algorithm("row-broadcast-wide").run()
    })?;
    note("subgroup-tree", &|x| {
        x.context().request("var").operand(x).reduce(1).algorithm("subgroup-tree").run()
    })?;
    Ok(kernels)
}

/// Every kernel of some calls of the other operations on a matrix, each with a name and a number.
pub(crate) fn general_kernels(open: impl Fn() -> Result<Context>) -> Result<Vec<(String, Linked)>> {
    type Call = fn(&Array, &Array) -> Result<Array>;
    let calls: &[(&str, Call)] = &[
        ("cumsum", |_, flat| flat.cumsum(0)),
        ("cumsum-cols", |x, _| x.cumsum(0)),
        ("exact-cumsum", |_, flat| flat.cumsum(Scan::along(0).accuracy(Accuracy::Exact))),
        ("cumsum-one-pass", |_, flat| flat.cumsum(Scan::along(0).dtype(DType::U32))),
        ("compress", |_, flat| Ok(flat.compress(0, flat.less(0.5))?.values().clone())),
        ("take", |_, flat| flat.take(0, flat.cast(DType::U32)).eval()),
        ("sort-pairs", |_, flat| Ok(flat.sort_by_key(flat, 0)?.1)),
        ("argsort-f64", |_, flat| flat.cast(DType::F64).argsort(0)),
        ("sort-by-masks", |_, flat| {
            flat.context().request("sort").operand(flat).algorithm("radix-wide").run()
        }),
        ("sort-rows-16", |x, _| x.reshape([1 << 20, 16])?.sort(1)),
        ("sort-rows-64", |x, _| x.reshape([1 << 18, 64])?.sort(1)),
        ("top-k", |_, flat| Ok(flat.top_k(100, 0)?.0)),
        ("median", |_, flat| flat.median(0)),
        ("histogram", |_, flat| Ok(flat.histogram(Bins::even(256).range(0.0, 1.0))?.0)),
        ("group-mean", |_, flat| flat.mean(Reduce::over(0).by(flat.cast(DType::U32), 100))),
        ("matmul", |x, _| x.matmul(x)),
        ("matmul-transposed", |x, _| x.transpose().matmul(x.transpose())),
        ("matmul-f64", |x, _| x.cast(DType::F64).eval()?.matmul(x)),
        ("matmul-small", |x, _| x.reshape([1 << 22, 4])?.matmul(x.slice(0, ..4)?.slice(1, ..4)?)),
        ("cov", |x, _| x.reshape([1 << 17, 128])?.cov(0)),
        ("cov-long", |x, _| x.reshape([1 << 21, 8])?.cov(0)),
        ("softmax", |x, _| x.softmax(1)),
        ("softmax-long", |x, _| x.reshape([512, 1 << 15])?.softmax(1)),
        ("layer-norm", |x, _| {
            x.standardize(Norm::over(1).scale(x.index(0, 0)?).shift(x.index(0, 1)?))
        }),
        ("norm-slopes", |x, _| {
            let request = x.context().request("norm_slopes").operand(x).operand(x.copy()?);
            Ok(request.operand(x.index(0, 0)?).parameter("of", "standardize").run_all()?.remove(0))
        }),
        ("summary", |_, flat| Ok(flat.summary(0)?.mean().clone())),
        ("normal", |x, _| x.context().random(0).normal(x.shape(), DType::F32).eval()),
        ("many-groups", |_, flat| flat.mean(Reduce::over(0).by(flat.cast(DType::U32), 1 << 20))),
    ];
    let mut kernels = Vec::new();
    for (name, call) in calls {
        let x = open()?.zeros([4096, 4096], DType::F32)?;
        let linked = kernels_of(x.context(), || call(&x, &x.reshape([x.len()])?))?;
        kernels.extend(
            linked.into_iter().enumerate().map(|(at, kernel)| (format!("{name}-{at}"), kernel)),
        );
    }
    Ok(kernels)
}
