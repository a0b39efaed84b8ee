//! The algorithm of `matmul` for a few vectors and a matrix of quantised weights. `glsl/products/quantised.comp` is the other side.

use super::matmul::product_of;
use super::multiply::{Product, cheap_to_read};
use super::sums::meeting;
use super::tuning::{MAX_QUANTISED_VECTORS, QUANTISED_ROWS};
use crate::extend::{
    AlgorithmBuilder, AxisSet, Call, Encoder, Input, Kernel, Launch, Operand, Reason, Score,
    Shader, TestCall,
};
use crate::launch::Quantised;
use crate::link::built_in;
use crate::ops::common::{binding_room, is_cpu, span, with_values};
use crate::{Accuracy, DType, Error, Registry, Result};

static SHADER: Shader = built_in!("products/quantised");

/// The codes that an invocation takes at a time.
const CHUNK: usize = 32;
/// The longest rows, whose sums stay within the bound of a product.
const MAX_INNER: usize = 1 << 17;
/// The name of the variants' value that says how many rows of the matrix a line has.
const ROWS: &str = "ROWS";
/// The simple operations of cutting a code out of its word, and of multiplying it.
const CODE_COST: u32 = 4;

/// A product in which one factor is quantised.
struct Decoding {
    weights: Quantised,
    /// Its shape is [vectors, inner axis].
    vectors: Input,
    /// Its shape is [rows of the weights, vectors].
    output: Operand,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let algorithm = AlgorithmBuilder::new("quantised")
        .digest(SHADER.digest())
        .may_rehearse()
        .suitability(|call| Decoding::of(call).map(|_| Score::Perfect))
        .guarantees_by(|call| meeting(Accuracy::Fast, call).takes_epilogue())
        .variants_by(|_| with_values(ROWS, &[1, 2, 4]))
        .record(|call, encoder| {
            Decoding::of(call)
                .map_err(|reason| Error::invalid("matmul", reason.to_string()))?
                .record(call, encoder)
        });
    registry.add_algorithm("matmul", algorithm)
}

/// Makes a test call one that this algorithm takes: of some vectors, and of a matrix of bytes.
pub(super) fn test_call(call: &mut TestCall) {
    let (rows, inner) = ([1, 6, 70][call.pick(0..3)], CHUNK * [1, 3, 70][call.pick(0..3)]);
    let vectors = call.pick(1..MAX_QUANTISED_VECTORS + 1);
    call.set_shape(0, [rows, inner]);
    call.set_shape(1, [inner, vectors]);
    call.set_dtype(0, [DType::I8, DType::U8][usize::from(inner > CHUNK)]);
    call.set_dtype(1, DType::F32);
}

/// Whether `factor` is a matrix of quantised weights, or its transpose. No product stores those as floats.
pub(super) fn is_quantised(factor: &Input) -> bool {
    reads_bytes(factor)
        && (factor.as_quantised().is_some()
            || factor.clone().permute([1, 0]).is_ok_and(|own| own.as_quantised().is_some()))
}

/// A cheap test that rules most factors out before their steps are examined.
fn reads_bytes(factor: &Input) -> bool {
    factor.operands().iter().any(|own| own.dtype().size() == 1)
}

impl Decoding {
    fn of(call: &Call<'_>) -> Result<Self, Reason> {
        let unquantised = Reason::new(
            "no factor is a matrix of packed codes along the inner axis, in blocks of 32 or more",
        );
        if !call.inputs().iter().any(reads_bytes) {
            return Err(unquantised);
        }
        let Product { left, right, output, dtype, .. } =
            product_of(call).map_err(|_| unquantised)?;
        let matrix = |mut factor: Input| {
            while factor.shape().len() > 2 && factor.shape()[0] == 1 {
                factor = factor.index(0, 0).ok()?;
            }
            Some(factor).filter(|own| own.shape().len() == 2 && !own.shape().contains(&0))
        };
        let (left, right) = matrix(left)
            .zip(matrix(right))
            .ok_or(Reason::new("it takes one matrix on each side"))?;
        let output =
            output.reshape([left.shape()[0], right.shape()[0]]).map_err(|_| unquantised)?;
        let (matrix, vectors, output) =
            if left.shape()[0] > right.shape()[0] || right.as_quantised().is_none() {
                (left, right, output)
            } else {
                (right, left, output.transpose())
            };
        let weights = matrix
            .as_quantised()
            .filter(|own| own.block.is_multiple_of(CHUNK))
            .ok_or(unquantised)?;
        let is_near =
            |own: &Operand| own.layout().span().len() <= binding_room(call.device(), own.dtype());
        call.validate()
            .require(dtype == DType::F32, "it computes only in f32")
            .require(
                vectors.shape()[0] <= MAX_QUANTISED_VECTORS,
                "the other factor has too many rows",
            )
            .require(
                matrix.shape()[1] <= MAX_INNER
                    && vectors.operands().iter().chain([&output]).all(is_near),
                "the rows are too long",
            )
            .require(weights.decoder.loop_passes() == 0, "decoding has loops")
            .require(
                weights.decoder.bindings() + 3 <= call.device().max_bindings() as usize,
                "decoding takes too many arrays",
            )
            .verdict()?;
        Ok(Self { weights, vectors, output })
    }

    fn record(self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let Quantised { words, bits, is_signed, block, decoder } = self.weights;
        let ([count, inner], all) =
            ([0, 1].map(|axis| self.vectors.shape()[axis]), words.shape()[0]);
        let vectors = cheap_to_read(&self.vectors, all, encoder)?.unsqueeze(0)?;
        let usual = QUANTISED_ROWS[usize::from(!is_cpu(call))] / count.next_power_of_two();
        let rows = call.variant().value(ROWS).map_or(usual, |own| own as usize).clamp(1, 4);
        let kernel = Kernel::linked(&SHADER)?
            .constant("BITS", bits)?
            .constant("IS_SIGNED", is_signed)?
            .constant("VECTOR_COUNT", count as u32)?;
        let team = if is_cpu(call) { 1 } else { kernel.group_size() };
        let kernel = kernel
            .constant("TEAM", team)?
            .costing((32 / bits) * (CODE_COST * count as u32 + decoder.work()));
        let shift = if block == inner { 31 } else { (block / CHUNK).ilog2() };
        // The rows that are left over each have a line of their own.
        for (range, rows) in [(0..all / rows * rows, rows), (all / rows * rows..all, 1)] {
            let in_lines = |whole: Input| {
                let shape = [range.len() / rows, rows, whole.shape()[1]];
                whole.slice(0, span(range.clone()))?.viewed(|layout| layout.reshape(&shape))
            };
            let launch = Launch::along(AxisSet::from_bits(0b110));
            let of_words = in_lines(words.clone().into())?;
            let launch = if bits >= 4 {
                launch.read_rows(of_words, DType::U32)
            } else {
                launch.read(of_words, DType::U32)
            };
            let launch = launch
                .read(in_lines(decoder.clone())?, DType::F32)
                .read_rows(vectors.clone(), DType::F32)
                .write(
                    &self.output.slice(0, span(range.clone()))?.reshape([
                        range.len() / rows,
                        rows,
                        count,
                    ])?,
                    DType::F32,
                )
                .params(&[(inner / CHUNK) as u32, (inner / block) as u32, shift]);
            encoder.launch(
                &kernel.clone().constant("ROWS", rows as u32)?,
                launch.invocations_per_line(team),
            )?;
        }
        Ok(())
    }
}
