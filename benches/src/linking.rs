//! The kernels that calls link, taken from the library's trace events. Nothing runs.

#![allow(dead_code, reason = "each program uses a part")]

#[path = "../../tests/suite/support/listener.rs"]
mod listener;

use std::sync::{Mutex, Once};
use tracing::field::{Field, Visit};
use vkarray::{Accuracy, Array, Context, DType, Reduce, Result};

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
    // A capture links each kernel as it plans its dispatch. A warm-up would plan them all first.
    gpu.compile_captures(false);
    gpu.capture(call)?;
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
    note("matmul", &|x| x.matmul(x))?;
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
