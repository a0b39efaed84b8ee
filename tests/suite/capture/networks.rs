//! A whole network, compiled.

use super::{assert_close, run};
use crate::support::{floats, restricted};
use vkarray::{Array, Context, DType, DeviceKind, Expr, Norm, Result};

const TOKENS: usize = 128;
const WIDTH: usize = 384;
const HEADS: usize = 12;
const INSIDE: usize = 1536;

struct Linear([Array; 2]);

/// One layer of a BERT encoder.
struct Layer {
    attention: [Linear; 4],
    feed_forward: [Linear; 2],
    norms: [[Array; 2]; 2],
}

impl Linear {
    fn of(&self, x: impl Into<Expr>) -> Result<Expr> {
        Ok(x.into().matmul(&self.0[0])? + &self.0[1])
    }
}

impl Layer {
    fn random(gpu: &Context, seed: u64) -> Self {
        let mut random = gpu.random(seed);
        let mut weights =
            |shape: &[usize]| ((random.uniform(shape, DType::F32) - 0.5) * 0.2).eval().unwrap();
        let mut linear = |from, to| Linear([weights(&[from, to]), weights(&[to])]);
        let (attention, feed_forward) = (
            [(); 4].map(|()| linear(WIDTH, WIDTH)),
            [linear(WIDTH, INSIDE), linear(INSIDE, WIDTH)],
        );
        Self {
            attention,
            feed_forward,
            norms: [(); 2].map(|()| [(weights(&[WIDTH]) + 1).eval().unwrap(), weights(&[WIDTH])]),
        }
    }

    fn of(&self, x: &Array) -> Result<Array> {
        let heads = |at: usize| {
            Ok::<_, vkarray::Error>(
                self.attention[at].of(x)?.reshape([TOKENS, HEADS, WIDTH / HEADS]).swap_axes(0, 1),
            )
        };
        let norm = |x: Expr, [scale, shift]: &[Array; 2]| {
            x.standardize(Norm::over(-1).eps(1e-12).scale(scale).shift(shift))
        };
        let (queries, keys, values) = (heads(0)?, heads(1)?, heads(2)?);
        let scores = queries.matmul(keys.swap_axes(1, 2))? / ((WIDTH / HEADS) as f32).sqrt();
        let mixed = scores
            .softmax(-1)?
            .matmul(values)?
            .swap_axes(0, 1)?
            .copy()?
            .reshape([TOKENS, WIDTH])?;
        let x = norm(self.attention[3].of(mixed)? + x, &self.norms[0])?;
        norm(self.feed_forward[1].of(self.feed_forward[0].of(&x)?.gelu())? + &x, &self.norms[1])
    }
}

#[test]
fn a_bert_encoder_takes_few_dispatches_and_little_memory() {
    let gpu = restricted(|all| all.kind(DeviceKind::Cpu));
    let layers = Vec::from_iter((0..6).map(|seed| Layer::random(&gpu, seed)));
    let tokens = gpu.random(9).uniform([TOKENS, WIDTH], DType::F32).eval().unwrap();
    let encode = || layers.iter().try_fold(tokens.clone(), |x, layer| layer.of(&x));
    let (encoded, sequence, took) = run(&gpu, encode);
    let (explanation, largest) = (sequence.explain(), (TOKENS * INSIDE * 4) as u64);
    assert!(took.dispatches <= 60 && explanation.temporary_bytes() <= 3 * largest, "{explanation}");
    assert_close(&floats(&encoded), &floats(&encode().unwrap()), 1e-5, explanation);
}
