//! Operations that are described by a value, for those too small to need a type of their own.

use crate::extend::{
    Algorithm, Call, Class, Estimate, Input, Kind, Operation, Options, Signature, TestCall,
};
use crate::graph::Formula;
use crate::ops::common::{float_dtype, moving};
use crate::{DType, Result, Scalar};
use std::ops::RangeInclusive;

/// The shape and the dtype of each result of a call.
pub(super) type Results = Result<Vec<(Vec<usize>, DType)>>;
type FindResults = dyn Fn(&[Input], &Options) -> Results + Send + Sync;
type References = dyn Fn(&Call<'_>, &[Vec<Estimate>]) -> Vec<Vec<Estimate>> + Send + Sync;
type Reference = fn(&Call<'_>, &[Estimate]) -> Vec<Estimate>;

/// Whether anything in this build can ask for a reference. If not, none is kept, so that none is linked.
const IS_CHECKED: bool = cfg!(feature = "conformance");

/// An [`Operation`] whose fields stand for the trait's methods of the same names. Start from
/// [`Self::new`] or [`Self::reduction`], and set any other field by struct update.
pub(super) struct Definition {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    pub(super) signature: Signature,
    pub(super) neutral_element: Option<Scalar>,
    pub(super) results: Box<FindResults>,
    pub(super) references: Box<References>,
    pub(super) reference: Reference,
    pub(super) test_call: fn(&mut TestCall),
    pub(super) valid_values: fn(&TestCall, usize) -> Option<RangeInclusive<f64>>,
    pub(super) class: fn(&Call<'_>) -> Option<Class>,
}

impl Definition {
    /// A general operation, with the trait's defaults for everything else.
    pub(super) fn new(
        name: &'static str,
        signature: Signature,
        results: impl Fn(&[Input], &Options) -> Results + Send + Sync + 'static,
        references: impl Fn(&Call<'_>, &[Vec<Estimate>]) -> Vec<Vec<Estimate>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            kind: Kind::General,
            signature,
            neutral_element: None,
            results: Box::new(results),
            references: if IS_CHECKED { Box::new(references) } else { Box::new(|_, _| Vec::new()) },
            reference: |_, _| Vec::new(),
            test_call: |_| {},
            valid_values: |_, _| None,
            class: Class::of,
        }
    }

    /// A reduction, whose `reference` gets the elements of one output at a time.
    pub(super) fn reduction(
        name: &'static str,
        signature: Signature,
        results: impl Fn(&[Input], &Options) -> Results + Send + Sync + 'static,
        reference: Reference,
    ) -> Self {
        let general = Self::new(name, signature, results, move |call, inputs| {
            vec![reference(call, &inputs.concat())]
        });
        let reference = if IS_CHECKED { reference } else { general.reference };
        Self { kind: Kind::Reduction, reference, ..general }
    }
}

impl Operation for Definition {
    fn name(&self) -> &str {
        self.name
    }

    fn kind(&self) -> Kind {
        self.kind
    }

    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    fn neutral_element(&self) -> Option<Scalar> {
        self.neutral_element
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Results {
        (self.results)(inputs, options)
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        (self.references)(call, inputs)
    }

    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        (self.reference)(call, elements)
    }

    fn test_call(&self, call: &mut TestCall) {
        (self.test_call)(call);
    }

    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        (self.valid_values)(call, input)
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        (self.class)(call)
    }
}

/// The result of an operation that gives one float for each element of its first input.
pub(super) fn float_result(inputs: &[Input], _: &Options) -> Results {
    Ok(vec![(inputs[0].shape().to_vec(), float_dtype(inputs[0].dtype()))])
}

impl Formula {
    /// The formula's one result, as a [`Definition`] takes it.
    pub(super) fn results(&'static self) -> impl Fn(&[Input], &Options) -> Results + Send + Sync {
        move |inputs, options| Ok(vec![(self.result)(inputs, options)?])
    }

    /// The algorithm that stores the formula's expression with one map.
    pub(super) fn algorithm(&'static self, name: &'static str) -> impl Algorithm {
        moving(name).record(move |call, encoder| {
            encoder.map_into(
                (self.build)(call.inputs(), call.options(), call.device())?,
                call.output(),
            )
        })
    }
}
