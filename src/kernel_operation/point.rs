//! What a reference on the host sees of a call: one element of a result, and the inputs around it.

use crate::dispatch::{aligned, with_core_of};
use crate::dtype::Scalar;
use crate::error::Error;
use crate::launch::Kernel;
use crate::layout::{AxisSet, Padding, Shape};
use crate::program::Estimate;
use crate::registry::{Call, FromValue};

/// A call, with its operands' shapes as its kernel sees them.
pub(super) struct Scene<'a> {
    call: &'a Call<'a>,
    /// The axes of the grid or the line, from x on.
    axes: Vec<usize>,
    inputs: Vec<HostInput>,
    outputs: Vec<(&'static str, Shape)>,
}

struct HostInput {
    name: &'static str,
    shape: Shape,
    border: Padding,
    /// In row-major order, and in the slot's dtype.
    elements: Vec<Scalar>,
}

/// One element of a result of a [`KernelOperation`](super::KernelOperation), for its reference to compute. It sees the inputs as the
/// kernel does: in its own batch, in their slots' types, and with their borders. Coordinates are in the kernel's order, so x comes first
/// and is on the last axis.
///
/// A name that the kernel does not have, or a wrong number of coordinates, makes the check fail with an error that says so.
pub struct Point<'a> {
    scene: &'a Scene<'a>,
    output: usize,
    /// The element's index on each axis.
    index: Shape,
}

impl<'a> Scene<'a> {
    pub(super) fn new(call: &'a Call<'a>, kernel: &Kernel, elements: &[Vec<Estimate>]) -> Self {
        let (names, core_ranks, count) =
            (&kernel.declared.names, &call.signature().notes.core_ranks, kernel.axis_count());
        let given = call
            .inputs()
            .iter()
            .map(|input| input.shape())
            .chain(call.outputs().iter().map(|output| output.shape()));
        let padded = |(position, shape): (usize, &[usize])| {
            core_ranks.get(position).map_or(shape.into(), |&core| with_core_of(count, shape, core))
        };
        let shapes: Vec<Shape> = given.enumerate().map(padded).collect();
        let rank = shapes.iter().map(Shape::len).max().unwrap_or(0);
        let last = || AxisSet::within(rank - count..rank);
        let axes = if core_ranks.is_empty() { call.options().axes } else { last() };
        let mut shapes = shapes.iter().map(|shape| aligned(shape, rank, axes));
        let inputs =
            names.inputs().zip(elements).zip(shapes.by_ref()).map(|((slot, elements), shape)| {
                HostInput {
                    name: slot.name,
                    shape,
                    border: kernel.border_of(slot.name),
                    elements: elements
                        .iter()
                        .map(|element| element.value().cast(slot.dtype))
                        .collect(),
                }
            });
        let inputs = inputs.collect();
        let mut axes: Vec<_> = axes.iter().collect();
        axes.reverse();
        Self {
            call,
            axes,
            inputs,
            outputs: names.outputs().map(|slot| slot.name).zip(shapes).collect(),
        }
    }

    /// The element of the result at position `output` that has this row-major index.
    pub(super) fn point(&self, output: usize, mut rest: usize) -> Point<'_> {
        let mut index = self.outputs[output].1.clone();
        for own in index.iter_mut().rev() {
            (*own, rest) = (rest % *own, rest / *own);
        }
        Point { scene: self, output, index }
    }

    /// Notes a mistake of the reference, and gives a value for it to go on with.
    fn mistaken<T: Default>(&self, cause: impl FnOnce() -> String) -> T {
        self.call.flaw_of_reference.get_or_init(|| {
            Error::invalid(self.call.operation(), format!("its reference {}", cause()))
        });
        T::default()
    }

    /// What `all` has on the kernel's axes, from x on.
    fn on_axes<const N: usize>(&self, all: &[usize]) -> [isize; N] {
        if N != self.axes.len() {
            self.mistaken::<()>(|| {
                format!("has {N} coordinates, and its kernel {}", self.axes.len())
            });
        }
        std::array::from_fn(|at| self.axes.get(at).map_or(0, |&axis| all[axis] as isize))
    }

    fn input(&self, name: &str) -> Option<&HostInput> {
        let found = self.inputs.iter().find(|input| input.name == name);
        found.or_else(|| self.mistaken(|| format!("reads `{name}`, which is no input")))
    }
}

impl Point<'_> {
    /// The element's place in its grid, or its index along its line.
    pub fn place<const N: usize>(&self) -> [isize; N] {
        self.scene.on_axes(&self.index)
    }

    /// The name of the output that the element is of.
    pub fn output(&self) -> &str {
        self.scene.outputs[self.output].0
    }

    /// The extents of the input or the output of this name, as `vka_shape` gives them.
    pub fn shape<const N: usize>(&self, slot: &str) -> [isize; N] {
        let output =
            self.scene.outputs.iter().find(|(name, _)| *name == slot).map(|(_, shape)| shape);
        let shape = output.or_else(|| Some(&self.scene.input(slot)?.shape));
        shape.filter(|shape| !shape.contains(&0)).map_or([0; N], |shape| self.scene.on_axes(shape))
    }

    /// The element of an input at `place`, as `vka_at` gives it.
    pub fn at<const N: usize>(&self, input: &str, place: [isize; N]) -> f64 {
        self.scalar_at(input, place).to_f64()
    }

    /// [`Self::at`] for integers that an f64 would round.
    pub fn scalar_at<const N: usize>(&self, input: &str, place: [isize; N]) -> Scalar {
        let Some(input) = self.scene.input(input).filter(|input| !input.elements.is_empty()) else {
            return 0.into();
        };
        let _: [isize; N] = self.place();
        let mut position = 0;
        for (axis, &extent) in input.shape.iter().enumerate() {
            let coordinate =
                self.scene.axes.iter().position(|&own| own == axis).and_then(|at| place.get(at));
            let index = match coordinate.map(|&at| input.border.source(at as i128, extent)) {
                Some(Ok(index)) => index,
                Some(Err(constant)) => return constant,
                None => self.index[axis].min(extent - 1),
            };
            position = position * extent + index;
        }
        input.elements[position]
    }

    /// The call's value of a parameter: an `f64`, an integer, a `bool`, or a `Vec` of those for a vector.
    pub fn parameter<T: FromValue + Default>(&self, name: &str) -> T {
        let value = self.scene.call.options().parameter(name);
        value.unwrap_or_else(|error| {
            self.scene.mistaken(|| format!("cannot read the parameter {error}"))
        })
    }
}

impl std::fmt::Debug for Point<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Point({} {:?})", self.output(), self.index)
    }
}
