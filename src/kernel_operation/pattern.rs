//! The shapes of an operation's inputs and results, written as in `(m,k),(k,n)->(m,n)`.

use crate::error::{Error, Result};
use crate::launch::{Input, Kernel};
use crate::layout::{Shape, broadcast};
use crate::registry::{Call, Options, Parameter, Signature, TestCall};

/// The extents that the kit gives a name which the first input does not have.
const TRIED_EXTENTS: [usize; 8] = [1, 2, 3, 5, 9, 17, 33, 70];
/// The most that the extents of a made-up call multiply to. The kit picks among [`TRIED_EXTENTS`] to stay within it.
const MAX_TRIED_WORK: usize = 1 << 18;

#[derive(Clone, PartialEq)]
enum Extent {
    Fixed(usize),
    Parameter(&'static str),
    /// A name that an input gives its value. Names are numbered in the order of their first use.
    Free(usize),
    /// In a result, a name with an operator and a number, as in `n/2`.
    Derived(usize, char, usize),
}

/// The last axes of each operand, which are its **core**. Those in front are batches.
pub(super) struct Pattern {
    text: String,
    /// The cores of the inputs, and then those of the results.
    cores: Vec<Vec<Extent>>,
    inputs: usize,
}

impl Pattern {
    /// Reads `text` as the shapes of `kernel`'s operands, or says why it cannot be. `parameters` are those that the author has described.
    pub(super) fn parse(
        text: &str,
        kernel: &Kernel,
        parameters: &[Parameter],
    ) -> Result<Self, String> {
        let (text, declared): (String, _) =
            (text.split_whitespace().collect(), &kernel.declared.names);
        let malformed = || format!("its shapes `{text}` are not of the form `(m,k),(k,n)->(m,n)`");
        let (inputs, results) = text.split_once("->").ok_or_else(malformed)?;
        let [inputs, results] = [inputs, results].map(|side| match side {
            "" => Some(Vec::new()),
            _ => Some(side.strip_prefix('(')?.strip_suffix(')')?.split("),(").collect()),
        });
        let (inputs, results): (Vec<_>, Vec<_>) = inputs.zip(results).ok_or_else(malformed)?;
        let counts = (declared.inputs().count(), declared.outputs().count());
        if (inputs.len(), results.len()) != counts {
            return Err(format!(
                "its shapes `{text}` are not for the kernel's inputs and outputs, which are {} and {}",
                counts.0, counts.1
            ));
        }
        let known = parameters
            .iter()
            .map(Parameter::name)
            .chain(declared.parameters.iter().map(|own| own.name));
        let (mut cores, mut names) = (Vec::new(), Vec::<String>::new());
        for (position, core) in inputs.iter().chain(&results).enumerate() {
            let mut extents = Vec::new();
            for word in core.split_terminator(',') {
                extents.push(if let Ok(extent) = word.parse() {
                    Extent::Fixed(extent)
                } else if let Some(name) = known.clone().find(|name| *name == word) {
                    Extent::Parameter(name)
                } else if let Some(at) = names.iter().position(|name| name == word) {
                    Extent::Free(at)
                } else if let Some(derived) = Extent::derived(word, &names).filter(|_| position >= inputs.len()) {
                    derived
                } else if word.is_empty() || !word.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
                    return Err(malformed());
                } else if position < inputs.len() {
                    names.push(word.to_owned());
                    Extent::Free(names.len() - 1)
                } else {
                    return Err(format!("in its shapes `{text}`, `{word}` is no extent of an input, and no parameter"));
                });
            }
            if extents.len() > kernel.axis_count() {
                return Err(format!(
                    "in its shapes `{text}`, `({core})` has more axes than the kernel's {}",
                    kernel.axis_count()
                ));
            }
            cores.push(extents);
        }
        Ok(Self { cores, inputs: inputs.len(), text: text.clone() })
    }

    /// `signature`, with what a launch needs to know of the pattern.
    pub(super) fn noted_in(&self, mut signature: Signature) -> Signature {
        let parameter =
            |extent: &Extent| if let Extent::Parameter(name) = *extent { Some(name) } else { None };
        signature.notes.core_ranks = self.cores.iter().map(Vec::len).collect();
        signature.notes.sizing_parameters =
            self.cores.iter().flatten().filter_map(parameter).collect();
        signature
    }

    /// The shape of each result of a call of `operation`.
    pub(super) fn results(
        &self,
        operation: &str,
        inputs: &[Input],
        options: &Options,
    ) -> Result<Vec<Vec<usize>>> {
        let (batch, mut values) = self.bind(operation, inputs, options)?;
        let shape = |core: &Vec<Extent>| {
            let extents = core.iter().map(|extent| extent.value(options, &mut values, || 0));
            batch.iter().copied().map(Ok).chain(extents).collect()
        };
        self.cores[self.inputs..].iter().map(shape).collect()
    }

    /// The number of a call's batches, and the value of each name.
    pub(super) fn sizes(&self, call: &Call<'_>) -> Option<(usize, Vec<usize>)> {
        let (batch, values) = self.bind(call.operation(), call.inputs(), call.options()).ok()?;
        Some((batch.iter().copied().fold(1, usize::saturating_mul), values))
    }

    /// The shape that the batches of `inputs` broadcast to, and the value of each name.
    fn bind(
        &self,
        operation: &str,
        inputs: &[Input],
        options: &Options,
    ) -> Result<(Shape, Vec<usize>)> {
        let (mut batch, mut values) = (Shape::new(), Vec::new());
        let misfit = || {
            let shapes: Vec<_> =
                inputs.iter().map(|input| format!("{:?}", input.shape())).collect();
            Error::invalid(
                operation,
                format!("the shapes {} do not fit {}", shapes.join(", "), self.text),
            )
        };
        for (input, core) in inputs.iter().zip(&self.cores) {
            let (own_batch, extents) = input
                .shape()
                .split_at(input.shape().len().checked_sub(core.len()).ok_or_else(misfit)?);
            batch = broadcast(operation, &batch, own_batch)?;
            for (wanted, &extent) in core.iter().zip(extents) {
                if wanted.value(options, &mut values, || extent)? != extent {
                    return Err(misfit());
                }
            }
        }
        Ok((batch, values))
    }

    /// Gives the inputs of a made-up call shapes that fit. The first keeps what it can of its own.
    pub(super) fn make_valid(&self, call: &mut TestCall) {
        let (first, options, mut values) =
            (call.shape(0).to_vec(), call.options().clone(), Vec::new());
        let (batch, own) = first.split_at(first.len().saturating_sub(self.cores[0].len()));
        let (mut own, mut work) = (own.iter().copied(), first.iter().product::<usize>().max(1));
        for (position, core) in self.cores[..self.inputs].iter().enumerate() {
            let mut shape =
                if position > 0 && call.pick(0..3) == 0 { Vec::new() } else { batch.to_vec() };
            for extent in core {
                let made_up = || {
                    own.next().unwrap_or_else(|| {
                        let usual = TRIED_EXTENTS[call.pick(0..TRIED_EXTENTS.len())]
                            .min(MAX_TRIED_WORK / work)
                            .max(1);
                        work *= usual;
                        call.extent(usual)
                    })
                };
                shape.push(extent.value(&options, &mut values, made_up).unwrap_or(0));
            }
            call.set_shape(position, shape);
        }
    }
}

impl Extent {
    /// Reads `word` as one of `names` with an operator and a positive number.
    fn derived(word: &str, names: &[String]) -> Option<Self> {
        let (name, rest) = word.split_at(word.find(['+', '-', '*', '/'])?);
        let number = rest[1..].parse().ok().filter(|&number| number > 0)?;
        Some(Self::Derived(names.iter().position(|own| own == name)?, rest.chars().next()?, number))
    }

    /// The extent in a call. `values` has those of the names that have been met, and a new one gets what `first` gives.
    fn value(
        &self,
        options: &Options,
        values: &mut Vec<usize>,
        first: impl FnOnce() -> usize,
    ) -> Result<usize> {
        match *self {
            Self::Fixed(extent) => Ok(extent),
            Self::Parameter(name) => options.parameter(name).map_err(|_| {
                Error::invalid(name, "it is an extent, and must be a whole number from 0 on")
            }),
            Self::Derived(at, '+', number) => Ok(values[at].saturating_add(number)),
            Self::Derived(at, '-', number) => Ok(values[at].saturating_sub(number)),
            Self::Derived(at, '*', number) => Ok(values[at].saturating_mul(number)),
            Self::Derived(at, _, number) => Ok(values[at].div_ceil(number)),
            Self::Free(at) => {
                values.extend((at == values.len()).then(first));
                Ok(values[at])
            }
        }
    }
}
