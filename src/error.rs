//! Everything that can go wrong.

mod names;

use crate::dtype::DType;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Except after [`Error::DeviceLost`], the context goes on working, and the call
/// has changed no array.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what its fields are")]
pub enum Error {
    /// The system has no Vulkan library.
    #[error("cannot load Vulkan; {cause}")]
    NoLoader { cause: String },
    /// No driver offers a usable device.
    #[error("no Vulkan 1.1 device can compute ({cause}); install a GPU driver, or lavapipe")]
    NoDevice { cause: String },
    /// The device asked for is not among those present.
    #[error("no device matches `{wanted}`; the devices are: {}", available.join(", "))]
    UnknownDevice { wanted: String, available: Vec<String> },
    /// The call needs something that this device or installation lacks.
    #[error("{needed_by} needs {feature}, which is missing here; {remedy}")]
    MissingFeature { needed_by: String, feature: &'static str, remedy: &'static str },
    /// The device or the host has no memory left.
    #[error("out of memory in {during}; drop some arrays, or work in pieces")]
    OutOfMemory { during: &'static str },
    /// The driver gave up on the device, or on work queued for it.
    #[error("the device was lost, and its arrays with it; make a new context")]
    DeviceLost,
    /// Any other failure of the driver.
    #[error("{call} failed: {cause}")]
    Vulkan { call: &'static str, cause: String },

    /// More axes than [`MAX_RANK`](crate::MAX_RANK).
    #[error("rank {rank} is above the limit of {}; merge axes first", crate::layout::MAX_RANK)]
    RankTooHigh { rank: usize },
    /// The shape has more elements than can be counted.
    #[error("the size of shape {shape:?} overflows")]
    SizeOverflow { shape: Vec<usize> },
    /// More than the device, or the library, takes at once.
    #[error("{what} of {size} is above the limit of {limit}; work in pieces")]
    TooLarge { what: &'static str, size: u128, limit: u64 },
    /// Host data does not fill its shape exactly.
    #[error("shape {shape:?} takes {expected} {unit}, but the data has {actual}")]
    DataLength { shape: Vec<usize>, unit: &'static str, expected: usize, actual: usize },
    /// Two shapes cannot be broadcast together.
    #[error("{operation}: shapes {left:?} and {right:?} do not broadcast")]
    Broadcast { operation: String, left: Vec<usize>, right: Vec<usize> },
    /// Two shapes do not go together, for another reason than that.
    #[error("{operation}: shapes {left:?} and {right:?} do not go together: {cause}")]
    Incompatible { operation: String, left: Vec<usize>, right: Vec<usize>, cause: &'static str },
    /// An array does not have the one shape that would do.
    #[error("{what} has shape {actual:?}, but must have shape {expected:?}")]
    ShapeMismatch { what: &'static str, expected: Vec<usize>, actual: Vec<usize> },
    /// An axis that the array does not have.
    #[error("axis {axis} is out of range for rank {rank}")]
    AxisOutOfRange { axis: isize, rank: usize },
    /// An axis that is named twice.
    #[error("axis {axis} is given more than once")]
    RepeatedAxis { axis: usize },
    /// A reduction that has no value for no elements.
    #[error("{operation} of no elements has no value (shape {shape:?})")]
    EmptyReduction { operation: String, shape: Vec<usize> },

    /// An index of `take`, `scatter` or their `_along_axis` forms was outside its axis.
    ///
    /// Only the device sees indices, so the call itself succeeds. The error comes once, from the next read,
    /// [`sync`](crate::Context::sync), [`latest`](crate::RecordedRead::latest), [`replay`](crate::Sequence::replay) or
    /// [`mark_finished`](crate::embed::Recording::mark_finished) after the work has run, and the context goes on working.
    /// It stands for all the calls made until then, and names the first of them that had such an index or key.
    #[error(
        "an earlier {operation} had an index out of range; if that is meant, {}",
        if operation.contains("take") { format!("use `{operation}_or`, or give it a `fill`") } else { "ask for `drop_out_of_range`".to_owned() }
    )]
    IndexOutOfRange { operation: String },
    /// A key of [`by`](crate::Reduce::by) or `bincount` was past the last group. It comes as late as
    /// [`Self::IndexOutOfRange`] does.
    #[error(
        "an earlier {operation} had a key past the last group; ask for more groups, or for `drop_out_of_range`"
    )]
    KeyOutOfRange { operation: String },
    /// A range of [`within`](crate::Reduce::within) left its axis, or all of them together were longer than their [bound](crate::Reduce::max_total). It comes as late as
    /// [`Self::IndexOutOfRange`] does.
    #[error("an earlier {operation} had {cause}")]
    BadRanges { operation: String, cause: &'static str },
    /// A combination or a permutation past the last.
    #[error("rank {rank} is past the last of {count} arrangements")]
    ArrangementOutOfRange { rank: u64, count: u64 },
    /// More arrangements than ranks can number.
    #[error("the number of these {operation} of {n} elements does not fit in 64 bits")]
    CountOverflow { operation: String, n: u64 },

    /// A name that is not a dtype's.
    #[error("unknown dtype `{name}`; the dtypes are: {}", DType::all().map(DType::name).collect::<Vec<_>>().join(", "))]
    UnknownDType { name: String },
    /// An array does not have the one dtype that would do.
    #[error("{}", mismatch(what, *expected, *actual))]
    DTypeMismatch { what: &'static str, expected: DType, actual: DType },
    /// An operation that has no form for this dtype.
    #[error("{operation} does not take {dtype}: {cause}")]
    UnsupportedDType { operation: String, dtype: DType, cause: String },
    /// No dtype holds the values of both operands.
    #[error("{operation}: no dtype holds both {left} and {right}; `cast` one of them")]
    Promotion { operation: String, left: DType, right: DType },
    /// A number outside the range of the dtype that it takes on.
    #[error("{value} does not fit in {dtype}; use a wider dtype")]
    ScalarRange { value: String, dtype: DType },

    /// Arrays of different contexts in one call.
    #[error("the arrays belong to different contexts; copy one over through the host")]
    MixedContexts,
    /// A write to a virtual array, or to a broadcast view.
    #[error("a virtual or broadcast array cannot be written; make a dense one with `copy`")]
    NotWritable,
    /// An expression outlived the values that it was built on.
    #[error("an input was written after the expression was built; build the expression again")]
    StaleExpr,
    /// A read, or a call that runs now, of an array that only captured or recorded calls write, or that was made in the body of a condition or a loop.
    #[error(
        "the array is only recorded, or is read inside a capture; there, use `read_recorded`, or else read it after a replay, or after its command buffer is submitted and `mark_submitted`. One that was made in the body of `when` or `repeat_while` cannot be used outside it"
    )]
    OnlyRecorded,
    /// A draw in a capture or a recording, which would give the same numbers at each run although nothing asked for that.
    #[error(
        "the generator or its draw was made outside this capture, so each replay would repeat the same random numbers; for fresh ones, draw inside from a `random_on_device` generator, and for fixed ones, make the generator inside or `eval` the draw outside"
    )]
    RepeatedDraw,
    /// A call needs a new pipeline, and [builds are forbidden](crate::Context::forbid_builds).
    #[error("{call} needs a new pipeline ({kernel}), and builds are forbidden; warm it up first")]
    BuildForbidden { call: String, kernel: String },
    /// A layout that reaches bytes which its buffer does not have.
    #[error("the layout reaches bytes {reached:?}, outside the range {range:?}")]
    OutsideBuffer { reached: std::ops::Range<i128>, range: std::ops::Range<u64> },
    /// An image whose format cannot be an array.
    #[error(
        "an image of format {format} cannot be an array; convert it to 1, 2 or 4 channels of 8, 16 or 32 bits, or to B10G11R11, A2B10G10R10 unorm or depth"
    )]
    UnsupportedFormat { format: String },
    /// An image with several samples for each pixel.
    #[error("the image has {samples} samples for each pixel; resolve it to one first")]
    Multisampled { samples: u32 },
    /// A buffer or an image that was not created for this use.
    #[error("{needed_by} needs the usage {usage}; create the resource with it")]
    MissingUsage { needed_by: &'static str, usage: &'static str },
    /// A mip level or an array layer that the image does not have.
    #[error("{what} {index} is out of range, as the image has {count}; the first is 0")]
    SubresourceOutOfRange { what: &'static str, index: u32, count: u32 },
    /// A resource that another device made.
    #[error("the {what} belongs to another device; use those of the context's own")]
    ForeignResource { what: &'static str },
    /// Stored bytes that are damaged, or are not for this use.
    #[error("{what} cannot be used: {cause}")]
    InvalidData { what: String, cause: String },
    /// Stored bytes from a later release.
    #[error(
        "{what} has format version {version}, and this release reads up to {supported}; upgrade vkarray"
    )]
    NewerFormat { what: String, version: u64, supported: u32 },
    /// A file cannot be read or written, or is damaged.
    #[error("{file}: {cause}")]
    File { file: String, cause: String },
    /// An array in a file has elements that no dtype holds, such as strings or complex numbers.
    #[error("{file}: {cause}")]
    UnsupportedElements { file: String, cause: String },
    /// A file has no array of that name, or has several and no name was given.
    #[error("{file} has {}", lacking(wanted.as_deref(), known))]
    UnknownArray { file: String, wanted: Option<String>, known: Vec<String> },
    /// A derivative that cannot be taken.
    #[error("cannot differentiate {operation}: {cause}")]
    NotDifferentiable { operation: String, cause: String },
    /// Any other mistake in a call.
    #[error("{operation}: {cause}")]
    InvalidArgument { operation: String, cause: String },

    /// A name that is not in the registry.
    #[error("unknown operation `{name}`; there are {}", names::offer(name, known))]
    UnknownOperation { name: String, known: Vec<String> },
    /// A name that is not among the operation's parameters.
    #[error("{operation} has no parameter `{name}`; it {}", if known.is_empty() { "takes none".to_owned() } else { format!("has: {}", known.join(", ")) })]
    UnknownParameter { operation: String, name: String, known: Vec<String> },
    /// A parameter's value is missing, of the wrong type or out of range.
    #[error("{operation}: the parameter `{name}` takes {allowed}, and was given {given}")]
    InvalidParameter { operation: String, name: &'static str, allowed: String, given: String },
    /// A name that is not among the operation's algorithms.
    #[error("{operation} has no algorithm `{name}`; it has {}", names::offer(name, known))]
    UnknownAlgorithm { operation: String, name: String, known: Vec<String> },
    /// The pinned algorithm refused the call.
    #[error("the pinned algorithm `{name}` does not suit this {operation}: {reason}")]
    UnsuitableAlgorithm { operation: String, name: String, reason: String },
    /// Every algorithm refused the call.
    #[error("no algorithm suits this {operation}: {}", reasons.join("; "))]
    NoAlgorithm { operation: String, reasons: Vec<String> },
    /// A second operation, or algorithm of one operation, under the same name.
    #[error("`{name}` is already registered")]
    DuplicateName { name: String },
    /// An algorithm broke the registry's rules.
    #[error("the algorithm `{name}` failed: {cause}")]
    AlgorithmFailed { name: String, cause: String },
    /// SPIR-V that is malformed, or does not offer what was declared.
    #[error("shader `{name}`: {cause}")]
    InvalidShader { name: String, cause: String },
    /// A kernel that needs subgroup operations, more shared memory or a larger workgroup than the device has.
    #[error("shader `{name}` cannot run here: {cause}")]
    UnsupportedKernel { name: String, cause: String },
}

impl Error {
    /// An [`Error::InvalidArgument`].
    pub fn invalid(operation: &str, cause: impl Into<String>) -> Self {
        Self::InvalidArgument { operation: operation.to_owned(), cause: cause.into() }
    }

    pub(crate) fn unsupported(operation: &str, dtype: DType, cause: impl Into<String>) -> Self {
        Self::UnsupportedDType { operation: operation.to_owned(), dtype, cause: cause.into() }
    }

    pub(crate) fn check_shape(
        what: &'static str,
        expected: &[usize],
        actual: &[usize],
    ) -> Result<()> {
        if expected == actual {
            return Ok(());
        }
        Err(Self::ShapeMismatch { what, expected: expected.to_vec(), actual: actual.to_vec() })
    }

    pub(crate) fn check_dtype(what: &'static str, expected: DType, actual: DType) -> Result<()> {
        if expected == actual {
            Ok(())
        } else {
            Err(Self::DTypeMismatch { what, expected, actual })
        }
    }

    pub(crate) fn not_differentiable(operation: &str, cause: impl Into<String>) -> Self {
        Self::NotDifferentiable { operation: operation.to_owned(), cause: cause.into() }
    }

    /// Refuses a `size` beyond `limit`.
    ///
    /// # Errors
    /// [`Self::TooLarge`], which names `what` it is the size of.
    pub fn check_limit(what: &'static str, size: u128, limit: u64) -> Result<()> {
        if size > limit.into() { Err(Self::TooLarge { what, size, limit }) } else { Ok(()) }
    }

    /// The error for two operands whose shapes do not go together.
    pub(crate) fn incompatible(
        operation: &str,
        [left, right]: [&[usize]; 2],
        cause: &'static str,
    ) -> Self {
        Self::Incompatible {
            operation: operation.to_owned(),
            left: left.to_vec(),
            right: right.to_vec(),
            cause,
        }
    }

    /// This error; but if a build was forbidden, as the error of this `call`.
    pub(crate) fn in_call(self, call: impl std::fmt::Display) -> Self {
        match self {
            Self::BuildForbidden { kernel, .. } => {
                Self::BuildForbidden { call: call.to_string(), kernel }
            }
            other => other,
        }
    }

    /// [`Self::in_call`], unless the error names a call already.
    pub(crate) fn in_unnamed_call(self, call: &str) -> Self {
        if matches!(&self, Self::BuildForbidden { call, .. } if call.is_empty()) {
            self.in_call(call)
        } else {
            self
        }
    }

    pub(crate) fn no_float64(needed_by: &str) -> Self {
        Self::MissingFeature {
            needed_by: needed_by.to_owned(),
            feature: "shaderFloat64",
            remedy: "f64 in software has arithmetic, comparisons, rounding and conversions, of numbers and vectors",
        }
    }
}

fn lacking(wanted: Option<&str>, known: &[String]) -> String {
    match wanted {
        _ if known.is_empty() => "no array".to_owned(),
        Some(wanted) => format!("no array {wanted:?}; it has {}", names::offer(wanted, known)),
        None => format!("{} arrays, so name one of: {}", known.len(), names::first(known)),
    }
}

/// The `what`s of mismatches that are the value's fault, and not the array's.
pub(crate) const ASSIGNED_TO: &str = "the array that it is assigned to";
pub(crate) const UPDATED_IN_PLACE: &str = "the array that is updated in place";

fn mismatch(what: &str, expected: DType, actual: DType) -> String {
    if what == ASSIGNED_TO {
        return format!(
            "the value is {expected}, but {what} is {actual}; `cast` the value to {actual}"
        );
    }
    if what != UPDATED_IN_PLACE {
        return format!("{what} is {actual}, but must be {expected}; convert with `cast`");
    }
    let division = if expected.is_float() && !actual.is_float() {
        "; `floor_div` divides integers"
    } else {
        ""
    };
    format!(
        "the result is {expected}, and cannot replace {actual} elements in place; `cast` it to {actual} and \
         `assign` that{division}"
    )
}
