//! The list of workloads.

use super::Job::{self, General, Map, NewPipeline, Reduce, SmallCalls};
use super::Variant::{AboutGivenMean, OfSqrt, Plain, ReadBack, WideRange};
use super::networks::{Network, Shape};
use super::{Floor, Workload, general, matrices, neighbours};

pub(super) const TINY: usize = 1024;
pub(super) const FLAT: usize = 1 << 24;
/// The f32 elements of 1 GiB.
pub(super) const GIB: usize = 1 << 28;

const COPY: Job = Map(|x, _| x.into(), |x, _| x);

const fn workload(name: &'static str, shape: &'static [usize], job: Job) -> Workload {
    Workload { name, shape, job }
}

const fn layer(channels: usize, taps: usize, stride: usize, groups: usize) -> Job {
    Job::Network(Network::Layer(Shape { channels, taps, stride, groups }))
}

const fn linear(outputs: usize, bits: usize) -> Job {
    Job::Network(Network::Linear { outputs, bits })
}

/// Every workload.
#[rustfmt::skip]
pub static WORKLOADS: &[Workload] = &[
    workload("floor-read", &[FLAT], Job::Floor(Floor::Read)),
    workload("floor-map", &[FLAT], Job::Floor(Floor::Map)),
    workload("copy-16m", &[FLAT], COPY),
    workload("sum-all-16m", &[FLAT], Reduce("sum", &[0], Plain)),
    workload("mean-all-16m", &[FLAT], Reduce("mean", &[0], Plain)),
    workload("var-all-16m", &[FLAT], Reduce("var", &[0], Plain)),
    workload("sum-wide-range-16m", &[FLAT], Reduce("sum", &[0], WideRange)),
    workload("var-wide-range-16m", &[FLAT], Reduce("var", &[0], WideRange)),
    workload("sum-rows-4096x4096", &[4096, 4096], Reduce("sum", &[1], Plain)),
    workload("sum-cols-4096x4096", &[4096, 4096], Reduce("sum", &[0], Plain)),
    workload("var-rows-4096x4096", &[4096, 4096], Reduce("var", &[1], Plain)),
    workload("var-cols-4096x4096", &[4096, 4096], Reduce("var", &[0], Plain)),
    workload("var-rows-1000x1000", &[1000, 1000], Reduce("var", &[1], Plain)),
    workload("var-cols-1000x1000", &[1000, 1000], Reduce("var", &[0], Plain)),
    workload("var-given-mean-1000x1000", &[1000, 1000], Reduce("var", &[1], AboutGivenMean)),
    workload("copy-1000x1000", &[1000, 1000], COPY),
    workload("mean-sqrt-rows-10000x1000", &[10_000, 1000], Reduce("mean", &[1], OfSqrt)),
    workload("mean-tall-4mx3", &[1 << 22, 3], Reduce("mean", &[0], Plain)),
    workload("sum-short-rows-4mx3", &[1 << 22, 3], Reduce("sum", &[1], Plain)),
    workload("var-nchw-32x64x56x56", &[32, 64, 56, 56], Reduce("var", &[0, 2, 3], Plain)),
    workload("scalar-mul-16m", &[FLAT], Map(|x, _| x * 2.5, |x, _| x * 2.5)),
    workload("bias-add-4096x4096", &[4096, 4096], Map(|x, row| x + row, |x, row| x + row)),
    workload("fused-chain-16m", &[FLAT],
        Map(|x, _| (x * 2.0 + 1.0).abs().sqrt() - x, |x, _| (x * 2.0 + 1.0).abs().sqrt() - x)),
    workload("exp-16m", &[FLAT], Map(|x, _| x.exp(), |x, _| x.exp())),
    workload("sin-16m", &[FLAT], Map(|x, _| x.sin(), |x, _| x.sin())),
    workload("pow-16m", &[FLAT], Map(|x, _| x.pow(2.2), |x, _| x.powf(2.2f32.into()))),
    workload("uniform-16m", &[FLAT], General(&general::UNIFORM)),
    workload("cumsum-16m", &[FLAT], General(&general::CUMSUM)),
    workload("cumsum-cols-4096x4096", &[4096, 4096], General(&general::CUMSUM_OF_COLUMNS)),
    workload("compress-16m", &[FLAT], General(&general::COMPRESS)),
    workload("take-16m", &[FLAT], General(&general::TAKE)),
    workload("sort-4m", &[1 << 22], General(&general::SORT)),
    workload("sort-pairs-4m", &[1 << 22], General(&general::SORT_PAIRS)),
    workload("sort-rows-65536x64", &[65536, 64], General(&general::SORT_ROWS)),
    workload("top-k-16m", &[FLAT], General(&general::TOP_K)),
    workload("median-16m", &[FLAT], General(&general::MEDIAN)),
    workload("histogram-16m", &[FLAT], General(&general::HISTOGRAM)),
    workload("histogram-skewed-16m", &[FLAT], General(&general::SKEWED_HISTOGRAM)),
    workload("group-mean-16m", &[FLAT], General(&general::GROUP_MEAN)),
    workload("masked-mean-16m", &[FLAT], General(&general::MASKED_MEAN)),
    workload("matmul-1024", &[1024, 1024], General(&general::MATMUL)),
    workload("matrix-vector-4096x4096", &[4096, 4096], General(&general::MATRIX_VECTOR)),
    workload("vector-matrix-4096x4096", &[4096, 4096], General(&general::VECTOR_MATRIX)),
    workload("cov-262144x64", &[262_144, 64], General(&general::COV)),
    workload("softmax-rows-4096x4096", &[4096, 4096], General(&general::SOFTMAX)),
    workload("standardize-rows-4096x4096", &[4096, 4096], General(&general::STANDARDIZE)),
    workload("summary-16m", &[FLAT], General(&general::SUMMARY)),
    workload("filter-3x3-4096x4096", &[4096, 4096], General(&neighbours::FILTER)),
    workload("laplacian-4096x4096", &[4096, 4096], General(&neighbours::LAPLACIAN)),
    workload("gaussian-2048x2048x4", &[2048, 2048, 4], General(&neighbours::GAUSSIAN)),
    workload("sample-4096x4096", &[4096, 4096], General(&neighbours::SAMPLE)),
    workload("resize-2048x2048x4", &[2048, 2048, 4], General(&neighbours::RESIZE)),
    workload("matmul-3x3-1m", &[1 << 20, 3, 3], General(&matrices::PRODUCTS)),
    workload("inv-4x4-1m", &[1 << 20, 4, 4], General(&matrices::INVERSES)),
    workload("svd-3x3-256k", &[1 << 18, 3, 3], General(&matrices::SVD)),
    workload("sparse-16m", &[FLAT], General(&matrices::SPARSE)),
    workload("conv3-64x56x56", &[1, 64, 56, 56], layer(64, 3, 1, 1)),
    workload("conv3-512x7x7", &[1, 512, 7, 7], layer(512, 3, 1, 1)),
    workload("conv7-stem", &[1, 3, 224, 224], layer(64, 7, 2, 1)),
    workload("conv1-256x56x56", &[1, 256, 56, 56], layer(64, 1, 1, 1)),
    workload("conv3-depthwise-144x56x56", &[1, 144, 56, 56], layer(144, 3, 1, 144)),
    workload("resnet18", &[1, 3, 224, 224], Job::Network(Network::Resnet18)),
    workload("linear-32x384x1536", &[32, 384], linear(1536, 32)),
    workload("matrix-vector-q8-4096x4096", &[1, 4096], linear(4096, 8)),
    workload("matrix-vector-q4-4096x4096", &[1, 4096], linear(4096, 4)),
    workload("sum-all-1k", &[TINY], Reduce("sum", &[0], ReadBack)),
    workload("chain-100-tiny", &[TINY],
        Map(|x, _| (0..100).fold(x.into(), |y, _| y + 1.0), |x, _| x + 100.0)),
    workload("calls-1000-tiny", &[TINY], SmallCalls(1000)),
    workload("new-pipeline-10-nodes", &[TINY], NewPipeline),
    workload("floor-read-1g", &[GIB], Job::Floor(Floor::Read)),
    workload("floor-map-1g", &[GIB], Job::Floor(Floor::Map)),
    workload("copy-1g", &[GIB], COPY),
    workload("sum-all-1g", &[GIB], Reduce("sum", &[0], Plain)),
    workload("mean-all-1g", &[GIB], Reduce("mean", &[0], Plain)),
    workload("var-all-1g", &[GIB], Reduce("var", &[0], Plain)),
    workload("var-rows-1g", &[1 << 14, 1 << 14], Reduce("var", &[1], Plain)),
    workload("var-cols-1g", &[1 << 14, 1 << 14], Reduce("var", &[0], Plain)),
    workload("cumsum-1g", &[GIB], General(&general::CUMSUM)),
    workload("sort-1g", &[GIB], General(&general::SORT)),
    workload("median-1g", &[GIB], General(&general::MEDIAN)),
];
