//! The workloads that are layers of neural networks, with random weights. Each is captured, and its weights are frozen.

use super::on_host::{self, Tensor};
use vkarray::{Array, Context, DType, Expr, Request, Result, Sequence};

/// The weights that share a scale.
const BLOCK: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) enum Network {
    /// One convolution with a bias and a ReLU, padded by half its taps.
    Layer(Shape),
    /// ResNet-18, with its batch norms folded into its weights.
    Resnet18,
    /// A product with the transposed weights of this many outputs. They have this many bits, with an f16 scale for each block if those are under 32.
    Linear { outputs: usize, bits: usize },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) channels: usize,
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) groups: usize,
}

/// One step of a network. It reads the results of earlier steps by their numbers, among which 0 is the input.
enum Step {
    Conv {
        from: usize,
        shape: Shape,
        weights: Tensor,
        bias: Tensor,
        plus: Option<usize>,
        is_rectified: bool,
    },
    /// The greatest of 3 × 3 elements, at every other place.
    Pool,
    Mean,
    Linear(Tensor),
    /// Codes of this many bits, from 0 up; and their scales.
    Quantised(usize, Tensor, Tensor),
}

/// A network with its weights on the host.
pub(super) struct Weights {
    steps: Vec<Step>,
    rng: fastrand::Rng,
}

/// A network that has been captured on a device.
pub(super) struct Running {
    pub(super) weights: Weights,
    pub(super) output: Array,
    pub(super) sequence: Sequence,
}

impl Network {
    /// Whether a run includes an upload of the input, as ncnn's does. Every run includes a download of the result.
    pub(super) fn uploads(self) -> bool {
        !matches!(self, Self::Linear { .. })
    }

    fn weights(self, input: &[usize]) -> Weights {
        let mut all = Weights { steps: Vec::new(), rng: fastrand::Rng::with_seed(2) };
        match self {
            Self::Layer(shape) => drop(all.conv((0, input[1]), shape, None, true)),
            Self::Resnet18 => all.resnet18(),
            Self::Linear { outputs, bits: 32 } => all.linear([outputs, input[1]]),
            Self::Linear { outputs, bits } => {
                let codes = Tensor::new(&[outputs, input[1]], || all.rng.u32(..1 << bits) as f32);
                // An f16 holds these exactly.
                let scales = Tensor::new(&[outputs, input[1] / BLOCK, 1], || {
                    all.rng.u32(1..1024) as f32 / 65536.0
                });
                all.steps.push(Step::Quantised(bits, codes, scales));
            }
        }
        all
    }

    /// Captures the network on `input`. `pinned` completes each of its convolutions and products.
    pub(super) fn capture(
        self,
        input: &Array,
        pinned: impl for<'a> Fn(Request<'a>) -> Request<'a>,
    ) -> Result<Running> {
        let (gpu, weights) = (input.context(), self.weights(input.shape()));
        let arrays =
            weights.steps.iter().map(|step| step.upload(gpu)).collect::<Result<Vec<_>>>()?;
        let (output, sequence) = gpu.capture(|| {
            let mut results = vec![input.clone()];
            for (step, arrays) in weights.steps.iter().zip(&arrays) {
                results.push(step.run(&results, arrays, &pinned)?);
            }
            Ok(results.swap_remove(weights.steps.len()))
        })?;
        Ok(Running { weights, output, sequence })
    }
}

impl Weights {
    /// Random values that keep the variance of a sum of this many `terms` near that of one.
    fn random(&mut self, shape: &[usize], terms: usize) -> Tensor {
        Tensor::new(shape, || (self.rng.f32() - 0.5) * (12.0 / terms as f32).sqrt())
    }

    /// Adds a convolution of a result with some channels, and returns the number of its own.
    fn conv(
        &mut self,
        (from, sources): (usize, usize),
        shape: Shape,
        plus: Option<usize>,
        is_rectified: bool,
    ) -> usize {
        let Shape { channels, taps, groups, .. } = shape;
        let weights =
            self.random(&[channels, sources / groups, taps, taps], sources / groups * taps * taps);
        let bias = self.random(&[channels], 1);
        self.steps.push(Step::Conv { from, shape, weights, bias, plus, is_rectified });
        self.steps.len()
    }

    fn linear(&mut self, shape: [usize; 2]) {
        let weights = self.random(&shape, shape[1]);
        self.steps.push(Step::Linear(weights));
    }

    fn resnet18(&mut self) {
        let shape = |channels, taps, stride| Shape { channels, taps, stride, groups: 1 };
        self.conv((0, 3), shape(64, 7, 2), None, true);
        self.steps.push(Step::Pool);
        let mut x = (self.steps.len(), 64);
        for channels in [64, 64, 128, 128, 256, 256, 512, 512] {
            let stride = channels / x.1;
            let inner = self.conv(x, shape(channels, 3, stride), None, true);
            let skip = if stride == 1 {
                x.0
            } else {
                self.conv(x, shape(channels, 1, stride), None, false)
            };
            x = (self.conv((inner, channels), shape(channels, 3, 1), Some(skip), true), channels);
        }
        self.steps.push(Step::Mean);
        self.linear([1000, 512]);
    }

    /// The network's result for `input`, in f64.
    pub(super) fn on_host(&self, input: Tensor) -> Vec<f64> {
        let mut results = vec![input];
        for step in &self.steps {
            let last = &results[results.len() - 1];
            results.push(match step {
                &Step::Conv { from, shape, ref weights, ref bias, plus, is_rectified } => {
                    let mut sums = on_host::conv(&results[from], [weights, bias], shape.stride);
                    for (at, sum) in sums.values.iter_mut().enumerate() {
                        *sum += plus.map_or(0.0, |other| results[other].values[at]);
                        *sum = if is_rectified { sum.max(0.0) } else { *sum };
                    }
                    sums
                }
                Step::Pool => on_host::pool(last),
                Step::Mean => on_host::mean(last),
                Step::Linear(weights) => on_host::linear(last, weights),
                Step::Quantised(bits, codes, scales) => {
                    let decoded = codes.values.iter().enumerate().map(|(at, code)| {
                        (code - f64::from(1 << (bits - 1))) * scales.values[at / BLOCK]
                    });
                    on_host::linear(
                        last,
                        &Tensor { shape: codes.shape.clone(), values: decoded.collect() },
                    )
                }
            });
        }
        results.swap_remove(self.steps.len()).values
    }
}

impl Step {
    fn upload(&self, gpu: &Context) -> Result<Vec<Array>> {
        let frozen = |own: &Tensor| {
            gpu.array(&Vec::from_iter(own.values.iter().map(|&x| x as f32)), &own.shape)?.frozen()
        };
        Ok(match self {
            Self::Conv { weights, bias, .. } => vec![frozen(weights)?, frozen(bias)?],
            Self::Linear(weights) => vec![frozen(weights)?],
            Self::Quantised(bits, codes, scales) => {
                let shape = [scales.shape[0], scales.shape[1], BLOCK * bits / 8];
                let codes = match bits {
                    8 => gpu.array(
                        &Vec::from_iter(codes.values.iter().map(|code| (code - 128.0) as i8)),
                        shape,
                    )?,
                    _ => gpu.array(
                        &Vec::from_iter(
                            codes.values.chunks(2).map(|pair| (pair[0] + 16.0 * pair[1]) as u8),
                        ),
                        shape,
                    )?,
                };
                vec![codes, frozen(scales)?.cast(DType::F16).eval()?]
            }
            Self::Pool | Self::Mean => Vec::new(),
        })
    }

    fn run(
        &self,
        results: &[Array],
        arrays: &[Array],
        pinned: impl for<'a> Fn(Request<'a>) -> Request<'a>,
    ) -> Result<Array> {
        let last = &results[results.len() - 1];
        let times = |weights: Expr| {
            pinned(last.context().request("matmul").operand(last).operand(weights.transpose()))
                .run()
        };
        match *self {
            Self::Conv { from, shape, plus, is_rectified, .. } => {
                let request = last
                    .context()
                    .request("conv")
                    .operand(&results[from])
                    .operand(&arrays[0])
                    .operand(&arrays[1]);
                let request = request
                    .parameter("stride", shape.stride)
                    .parameter("padding", shape.taps / 2)
                    .parameter("groups", shape.groups);
                let sums = pinned(request).run()?;
                let joined = plus.map_or(Expr::from(&sums), |other| &sums + &results[other]);
                if is_rectified { joined.relu().eval() } else { Ok(sums) }
            }
            // The elements are never negative, so zeros serve as padding.
            Self::Pool => last
                .pad(2, [1, 1], 0)?
                .pad(3, [1, 1], 0)?
                .windows(2, 3, 2)?
                .windows(3, 3, 2)?
                .max([4, 5]),
            Self::Mean => last.mean([2, 3]),
            Self::Linear(_) => times((&arrays[0]).into()),
            Self::Quantised(bits, ref codes, ref scales) => {
                let blocks = [scales.shape[0], scales.shape[1], BLOCK];
                let fields = if bits == 8 {
                    Expr::from(&arrays[0])
                } else {
                    arrays[0].unpack(4, false).reshape(blocks).cast(DType::F32) - 8
                };
                times((fields * arrays[1].cast(DType::F32)).reshape(&codes.shape))
            }
        }
    }
}
