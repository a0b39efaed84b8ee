//! Random programs give, compiled, what they give call by call.

use super::{assert_close, data};
use crate::support::{builder, floats, is_thorough, seed};
use fastrand::Rng;
use vkarray::autodiff::grad;
use vkarray::{
    Accuracy, Array, Context, DType, DeviceKind, Expr, Padding, Reduce, Restrictions, Result, Slice,
};

/// A program that is being made up as it runs. Which calls it makes depends only on its seed.
struct Program<'a> {
    gpu: &'a Context,
    rng: Rng,
    arrays: Vec<Array>,
}

impl Program<'_> {
    /// Any array, and most often one of the latest.
    fn any(&mut self) -> Array {
        let back = self.rng.usize(..self.arrays.len()) >> self.rng.u32(..4);
        self.arrays[self.arrays.len() - 1 - back].clone()
    }

    fn axis(&mut self, x: &Array) -> isize {
        self.rng.isize(0..x.rank().max(1) as isize)
    }

    fn view(&mut self, x: Array) -> Array {
        let axis = self.axis(&x);
        let view = match self.rng.u8(..14) {
            0 => Ok(x.transpose()),
            1 => x.flip(axis),
            2 => x.slice(axis, Slice::from(1..).step(self.rng.isize(1..3))),
            3 => x.index(axis, -1),
            4 => x.reshape([2, x.len() / 2]),
            5 if x.rank() < 3 => x.windows(axis, 2, 1),
            6 if x.rank() < 3 => x.unsqueeze(axis),
            _ => Ok(x.clone()),
        };
        view.ok().filter(|view| !view.is_empty()).unwrap_or(x)
    }

    /// An array that broadcasts to the shape of `x`.
    fn partner(&mut self, x: &Array) -> Array {
        let candidates = std::iter::repeat_with(|| {
            let other = self.any();
            self.view(other)
        });
        candidates.take(8).find(|other| other.broadcast_to(x.shape()).is_ok()).unwrap_or(x.clone())
    }

    /// An expression of `x`, which neither grows much nor is sensitive to its last bits.
    fn expression(&mut self, x: &Array) -> Expr {
        let other = self.partner(x);
        match self.rng.u8(..8) {
            0 => (x + other) * 0.5,
            1 => x * other.clamp(-1, 1),
            2 => x.maximum(other) - 0.25,
            3 => x.tanh() - other * 0.25,
            4 => x.cast(DType::F16),
            5 => x.cast(DType::F32) * 0.75,
            _ => x.into(),
        }
    }

    fn step(&mut self) -> Result<()> {
        let x = self.any();
        let x = self.view(x);
        let (gpu, axis, expr) = (self.gpu, self.axis(&x), self.expression(&x));
        let axes = if self.rng.bool() { Reduce::over(axis).keepdims() } else { Reduce::over(axis) };
        let names = ["sum", "mean", "min", "max", "logsumexp"];
        let new = match self.rng.u8(..18) {
            0..=2 => vec![expr.eval()?],
            3 | 4 => vec![expr.reduce(names[self.rng.usize(..5)], axes)?],
            5 => {
                let [a, b] = [(); 2].map(|()| x.reduce(names[self.rng.usize(..4)], axes.clone()));
                vec![
                    (a? * 0.125 - b? * 0.125 + if self.rng.bool() { expr } else { 0.into() })
                        .eval()?,
                ]
            }
            6 => vec![(expr.cumsum(axis)? * 0.125).eval()?],
            7 => vec![expr.softmax(axis)?],
            8 => {
                let partner = self.partner(&x).broadcast_to(x.shape())?.swap_axes(-1, -2)?;
                [x.matmul(&partner)?, x.matmul(partner.flip(-1)?)?]
                    .iter()
                    .map(|own| (own * 0.125).tanh().eval())
                    .collect::<Result<_>>()?
            }
            9 => vec![expr.pad(
                axis,
                [self.rng.usize(..3), 1],
                [Padding::from(0.5), Padding::Edge][self.rng.usize(..2)],
            )?],
            10 => vec![gpu.concat(axis, [expr, x.slice(axis, ..1)?.into()])?],
            11 if x.rank() < 3 => {
                vec![gpu.stack(axis, [expr, self.expression(&x), x.clone().into()])?]
            }
            12 => gpu.eval_all([expr, self.expression(&x)])?.into(),
            13 | 14 => return x.assign(expr.cast(x.dtype())),
            15 => vec![gpu.request("sum").operand(expr).reduce(axes).algorithm("strided").run()?],
            16 => {
                let weights = self.partner(&x);
                vec![grad(&x, |x| {
                    ((&x * weights).eval()?.tanh().mean(axes)?.square() * 0.25).sum(..)
                })?]
            }
            _ => vec![expr.take(axis, gpu.array(&[0, -1, 0], [3])?).eval()?],
        };
        self.arrays.extend(new.into_iter().filter(|own| own.len() <= 4000));
        Ok(())
    }
}

/// Makes the calls of the program with this `seed`. Returns the arrays that it keeps, and which of its steps failed.
fn calls(gpu: &Context, inputs: &[Array], seed: u64) -> (Vec<Array>, Vec<bool>) {
    let mut program = Program { gpu, rng: Rng::with_seed(seed), arrays: inputs.to_vec() };
    let failed = Vec::from_iter((0..program.rng.usize(3..12)).map(|_| program.step().is_err()));
    let Program { mut rng, mut arrays, .. } = program;
    let last = arrays.pop();
    (arrays.into_iter().filter(|_| rng.u8(..5) == 0).chain(last).collect(), failed)
}

/// Checks this many programs, and returns their dispatches: compiled, and call by call.
fn check(level: Accuracy, restrict: fn(Restrictions) -> Restrictions, count: u64) -> [u64; 2] {
    let (gpu, mut dispatches) = (builder(restrict).accuracy(level).build().unwrap(), [0; 2]);
    for number in 0..if is_thorough() { 10 * count } else { count } {
        let seed = seed((number, level, gpu.device().kind()));
        let columns = [3, 4, 21][seed as usize % 3];
        let inputs = || {
            [
                data(&gpu, &[6, columns], seed),
                data(&gpu, &[columns], !seed),
                data(&gpu, &[6, columns], seed / 2),
            ]
        };
        let (ours, theirs) = (inputs(), inputs());
        let ((compiled, failed), mut sequence) =
            gpu.capture(|| Ok(calls(&gpu, &ours, seed))).unwrap();
        let what = format!("program {seed}, which is\n{}", sequence.explain());
        for _ in 0..2 {
            let before = gpu.counters();
            let (plain, failed_alone) = calls(&gpu, &theirs, seed);
            dispatches = [
                dispatches[0] + sequence.explain().dispatches() as u64,
                dispatches[1] + (gpu.counters() - before).dispatches,
            ];
            sequence.replay().unwrap();
            assert_eq!(failed, failed_alone, "{what}");
            for (ours, theirs) in compiled.iter().chain(&ours).zip(plain.iter().chain(&theirs)) {
                assert_eq!(
                    (ours.shape(), ours.dtype()),
                    (theirs.shape(), theirs.dtype()),
                    "{what}"
                );
                if level == Accuracy::Exact {
                    assert!(
                        ours.to_bytes() == theirs.to_bytes(),
                        "{ours} is not {theirs} in {what}"
                    );
                } else {
                    // A last bit can decide how a half float is rounded, and later steps carry that on.
                    assert_close(
                        &floats(ours),
                        &floats(theirs),
                        if what.contains("f16") { 4e-3 } else { 1e-5 },
                        &what,
                    );
                }
            }
        }
    }
    dispatches
}

#[test]
fn random_programs_keep_their_bounds() {
    for restrict in [
        |all: Restrictions| all.kind(DeviceKind::Cpu),
        |all: Restrictions| all.kind(DeviceKind::DiscreteGpu),
    ] {
        let [compiled, plain] = check(Accuracy::Fast, restrict, 20);
        assert!(3 * compiled < 2 * plain, "{compiled} of {plain}");
    }
}

#[test]
fn random_programs_keep_their_bits_at_the_exact_level() {
    check(Accuracy::Exact, |none| none, 15);
}
