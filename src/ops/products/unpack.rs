//! `unpack`, which gives the codes of quantised weights.

use crate::extend::{Call, Estimate, Input, Options, Param, Parameter, Signature, TestCall};
use crate::graph::{Formula, Node};
use crate::ops::definition::Definition;
use crate::{Capabilities, DType, Error, Expr, Registry, Result, Scalar};

static BITS: Param<u32> = Param::new(|| Parameter::integer("bits").within(1..=4).trying([1, 2, 4]));
static SIGNED: Param<bool> = Param::new(|| Parameter::flag("signed"));

static UNPACK: Formula = Formula { operation: "vkarray::unpack", result, build };

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).parameter(&BITS).parameter(&SIGNED);
    registry.add_operation(Definition {
        test_call,
        ..Definition::new("unpack", signature, UNPACK.results(), references)
    })?;
    registry.add_algorithm("unpack", UNPACK.algorithm("fields"))
}

fn result(inputs: &[Input], options: &Options) -> Result<(Vec<usize>, DType)> {
    let (x, bits) = (&inputs[0], BITS.of(options));
    if !matches!(x.dtype(), DType::U8 | DType::I8) {
        return Err(Error::unsupported("unpack", x.dtype(), "it takes bytes, as u8 or i8"));
    }
    if ![1, 2, 4].contains(&bits) {
        return Err(Error::invalid("unpack", format!("`bits` is {bits}, and must be 1, 2 or 4")));
    }
    Ok((
        [x.shape(), &[8 / bits as usize]].concat(),
        if SIGNED.of(options) { DType::I8 } else { DType::U8 },
    ))
}

fn build(inputs: &[Input], options: &Options, _: &Capabilities) -> Result<Input> {
    inputs[0].clone().unpacked(BITS.of(options), SIGNED.of(options))
}

fn test_call(call: &mut TestCall) {
    let dtype = if call.dtype(0).is_signed_integer() { DType::I8 } else { DType::U8 };
    call.set_dtype(0, dtype);
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let (codes, is_signed) = (1 << BITS.of(call.options()), SIGNED.of(call.options()));
    let fields = |byte: &Estimate| {
        let rests =
            std::iter::successors(Some(byte.value().to_integer().rem_euclid(256)), move |rest| {
                Some(rest / codes)
            });
        rests.take(256i128.ilog(codes) as usize).map(move |rest| {
            rest % codes - if is_signed && rest % codes >= codes / 2 { codes } else { 0 }
        })
    };
    vec![
        inputs[0]
            .iter()
            .flat_map(fields)
            .map(|code| Estimate::exact(Scalar::Integer(code)))
            .collect(),
    ]
}

on_both! {
    /// Quantised weights.
    {
        /// The fields of `bits` bits of each byte, along a new last axis, with the lowest first. `bits` is 1, 2 or 4. They are i8 in two's
        /// complement if `signed`, and otherwise u8.
        ///
        /// ```
        /// let bytes = vkarray::Context::new()?.array(&[0x78u8], [1])?;
        /// assert_eq!(bytes.unpack(4, true).to_vec::<i8>()?, [-8, 7]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        pub fn unpack(&self, bits: u32, signed: bool) -> Expr {
            let options = Options::default().with(&BITS, bits).with(&SIGNED, signed);
            Expr::derived([Expr::from(self)], |nodes| Node::formula(&UNPACK, options, nodes))
        }
    }
}
