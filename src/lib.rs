//! Array computing on any Vulkan device.
//!
//! Open a [`Context`], upload an [`Array`], build an [`Expr`] with operators and functions, and
//! evaluate or reduce it. Every operation has several algorithms, and a registry picks one for each
//! call; a [`Request`] can explain or pin that choice.
//!
//! ```
//! use vkarray::{Context, Reduce};
//!
//! # fn main() -> vkarray::Result<()> {
//! let gpu = Context::new()?;
//! let x = gpu.array(&[1.0f32, 4.0, 9.0, 16.0, 25.0, 36.0], [2, 3])?;
//!
//! let y = (&x * 0.5 + 1.0).eval()?; // one kernel
//! let m = x.sqrt().mean(1)?; // sqrt(x) is never stored
//! let v = x.sqrt().var(Reduce::over(1).mean(&m))?;
//!
//! assert_eq!(y.to_vec::<f32>()?, [1.5, 3.0, 5.5, 9.0, 13.5, 19.0]);
//! assert_eq!(m.to_vec::<f32>()?, [2.0, 5.0]);
//! assert_eq!(v.to_vec::<f32>()?, [1.0, 1.0]);
//! # Ok(()) }
//! ```

// With every feature on, as in the tests, nothing may be unused.
#![cfg_attr(
    not(feature = "tune"),
    allow(dead_code, unreachable_pub, unused_imports, reason = "only `tune` uses its hooks")
)]

#[cfg(target_endian = "big")]
compile_error!("the kernels read narrow elements out of little-endian words");

// A module uses only those above it.
mod dtype;
mod envelope;
mod error;
mod layout;
mod short_sort;
#[doc(hidden)]
pub mod table;

mod device;

mod link;
mod program;

mod launch;

mod dispatch;
mod registry;

mod kernel_operation;
mod kinds;

mod graph;
mod tape;

mod array;

pub mod autodiff;

pub mod profiler;

mod ops;

mod capture;
mod stream;

#[cfg(feature = "conformance")]
pub mod conformance;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "tune")]
mod profile;
#[cfg(feature = "tune")]
pub mod tune;

pub use array::{
    Array, Completion, Context, ContextBuilder, Expr, Indices, KernelCall, OPEN, Readback,
    RecordedRead, Reduce, Request, number,
};
pub use capture::{Sequence, WarmUp};
pub use device::{Capabilities, Counters, DeviceKind, Restrictions};
pub use dispatch::{Decision, Explanation};
pub use dtype::{DType, Element, Scalar};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use launch::{Accuracy, DispatchSize, Plan};
pub use layout::{Axes, Layout, MAX_RANK, Padding, Slice};
pub use ops::convolutions::Conv;
pub use ops::counting::Bins;
pub use ops::indexing::{Combine, Counted, Scatter, Unique};
pub use ops::matrices::Svd;
pub use ops::neighbours::Interpolation;
pub use ops::order::{Quantile, QuantileMethod, SearchSide, Sort, TopK};
pub use ops::random::Random;
pub use ops::reduce::{Summary, Weighting};
pub use ops::rows::Norm;
pub use ops::scan::Scan;
pub use registry::{Extension, Registry, Timing, Value};
pub use stream::{Mergeable, Partial, PartialCovariance, PartialHistogram, QuantileSearch};
pub use tape::SequenceExplanation;

/// Working inside an engine that already owns a Vulkan device.
///
/// Describe the device once, wrap its buffers as arrays, and record calls into its command buffers:
///
/// ```
/// use vkarray::embed::{Features, HostBuffer, HostCommandBuffer, HostDevice, HostGpu, Recording};
/// use vkarray::{Array, Context, DType, Result};
///
/// /// # Safety
/// /// As for `HostDevice::new`.
/// unsafe fn adopt(gpu: &HostGpu, device: u64, queue_family: u32) -> Result<Context> {
///     let device = unsafe { HostDevice::new(gpu, device, queue_family, Features::none())? };
///     Context::builder().adopt(device).build()
/// }
///
/// /// Keep the recording until the frame has finished.
/// fn mean_red(gpu: &Context, rgba: &HostBuffer, frame: &HostCommandBuffer) -> Result<(Array, Recording)> {
///     let pixels = gpu.wrap(rgba, [1920 * 1080, 4], DType::F32)?;
///     gpu.record(frame, || pixels.index(1, 0)?.mean(..))
/// }
/// ```
pub mod embed {
    pub use crate::array::{KeptMemory, RawArray};
    pub use crate::device::{
        Features, HostBuffer, HostCommandBuffer, HostDevice, HostGpu, HostImage, HostMemory,
        HostSemaphore, HostSubmission, HostSubmitter, ImageInfo, Loader, MemoryRequest, Recording,
    };
}

/// What operations and algorithms are written with, the built-in ones included.
///
/// An [`Operation`](extend::Operation) says what is computed, and each of its
/// [`Algorithm`](extend::Algorithm)s says how. This one needs no GLSL, as it calls other operations.
/// For a kernel of your own, compile a [`Shader`](extend::Shader) with `vkarray-build`, and run it with [`Context::launch`].
/// A [`KernelOperation`](extend::KernelOperation) makes an operation of that, and a [`Family`](extend::Family) gives it variants.
///
/// ```
/// use vkarray::extend::{AlgorithmBuilder, Call, Estimate, Input, Kind, Operation, Options, Score, functions};
/// use vkarray::{Context, DType, Registry, Result};
///
/// struct Range;
///
/// impl Operation for Range {
///     fn name(&self) -> &str { "range" }
///
///     fn kind(&self) -> Kind { Kind::Reduction }
///
///     fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
///         Ok((options.axes.reduce(input.shape(), options.keepdims), input.dtype()))
///     }
///
///     fn reference(&self, _: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
///         let values = || elements.iter().map(|x| x.value().to_integer());
///         let range = values().max().zip(values().min()).map_or(0, |(max, min)| max - min);
///         vec![Estimate::exact(range as i64)]
///     }
/// }
///
/// fn extension(registry: &mut Registry) -> Result<()> {
///     let two_passes = AlgorithmBuilder::new("two-passes")
///         .suitability(|call| call.validate().dtype(&[DType::I32]).score(Score::Okay))
///         .record(|call, encoder| {
///             let options = call.options().unpinned();
///             let max = encoder.call("max", call.input().clone(), &options, None)?;
///             let min = encoder.call("min", call.input().clone(), &options, None)?;
///             let range = Input::from(max).apply(&functions::SUB, &[min])?;
///             encoder.call("sub", range, &Options::default(), Some(call.output())).map(drop)
///         });
///     registry.add_operation(Range)?;
///     registry.add_algorithm("range", two_passes)
/// }
///
/// let gpu = Context::builder().extension(extension).build()?;
/// assert_eq!(gpu.array(&[3, 9, 4], [3])?.reduce("range", ..)?.item::<i32>()?, 6);
/// # Ok::<(), vkarray::Error>(())
/// ```
pub mod extend {
    pub use crate::device::Feature;
    pub use crate::dispatch::{Encoder, NamedLaunch};
    pub use crate::kernel_operation::{KernelOperation, Point};
    pub use crate::launch::{
        Accumulator, Direction, Indexing, Input, Kernel, KernelShape, Launch, Ledger, Operand,
        RowMap, Usage, Variant, Walk,
    };
    pub use crate::layout::AxisSet;
    pub use crate::link::{Needs, Shader, Shortfall};
    pub use crate::ops::elementwise::{add_function, functions};
    pub use crate::ops::reduce::{Statistic, add_accumulator};
    pub use crate::ops::rows::add_row_map;
    pub use crate::ops::scan::add_scan;
    pub use crate::program::{Estimate, Function, Typing};
    pub use crate::registry::{
        Algorithm, AlgorithmBuilder, Autodiff, Call, Class, Family, FromValue, Guarantees, Kind,
        Operation, Options, Param, Parameter, Preparation, Reason, Score, Signature, Suitability,
        TestCall, Validator,
    };
}

/// The manual's pages, so that their code is tested. Other crates test those on extending and embedding.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal),*) => {$(
            #[doc = include_str!($path)]
            struct $name;
        )*};
    }
    pages!(
        Readme: "../README.md",
        Accuracy: "../docs/accuracy.md",
        Autodiff: "../docs/autodiff.md",
        Files: "../docs/files.md",
        Frames: "../docs/frames.md",
        Guide: "../docs/guide.md",
        Operations: "../docs/operations.md",
        Programs: "../docs/programs.md",
        Semantics: "../docs/semantics.md",
        Tuning: "../docs/tuning.md"
    );
}
