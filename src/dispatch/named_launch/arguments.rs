//! Checks a launch's arguments against the types that its kernel declares.

use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::{Input, Kernel};
use crate::layout::{AxisSet, Shape};
use crate::link::{DeclaredParameter, DeclaredSlot, Role};
use crate::registry::{FromValue, Named, Parameter, Value};

/// Whether a slot of dtype `slot` can be given the values of an array of `array`. A float may lose digits, as in any
/// arithmetic, but nothing is truncated, and no integer wraps.
pub(super) fn can_read(slot: DType, array: DType) -> bool {
    let holds = || {
        slot.integer_range().contains(array.integer_range().start())
            && slot.integer_range().contains(array.integer_range().end())
    };
    slot.is_float() || (!array.is_float() && holds())
}

/// Whether the kernel's values for `slot` can be stored in an array of `array`. Whoever gives a narrower one asks for a cast, but not for a
/// float to become an integer, nor a number a bool.
pub(super) fn can_write(slot: &DeclaredSlot, array: DType) -> bool {
    let kind = |dtype: DType| u8::from(dtype != DType::Bool) + u8::from(dtype.is_float());
    match slot.role {
        Role::Output => kind(slot.dtype) <= kind(array),
        Role::Atomic => array == slot.dtype,
        _ => kind(slot.dtype) == kind(array) && can_read(slot.dtype, array),
    }
}

pub(super) fn check_input(kernel: &Kernel, slot: &DeclaredSlot, input: &Input) -> Result<()> {
    match input.as_number() {
        Some(number) => number.fit(slot.dtype).map(drop),
        None if can_read(slot.dtype, input.dtype()) => Ok(()),
        None => {
            let cause = format!(
                "its input `{}` is {}, which would lose values; `cast` the array",
                slot.name, slot.dtype
            );
            Err(Error::unsupported(kernel.shader.name(), input.dtype(), &cause))
        }
    }
}

pub(super) fn check_output(kernel: &Kernel, slot: &DeclaredSlot, array: DType) -> Result<()> {
    if can_write(slot, array) {
        return Ok(());
    }
    let cause = format!(
        "its output `{}` is {}, and needs an array that holds such values",
        slot.name, slot.dtype
    );
    Err(Error::unsupported(kernel.shader.name(), array, &cause))
}

/// The shape that an input has in a launch along `axes` of `rank`. One with as many axes as the launch lies along those,
/// and any other gets axes in front, as in broadcasting.
pub(crate) fn aligned(shape: &[usize], rank: usize, axes: AxisSet) -> Shape {
    let lies_along = shape.len() == axes.iter().count();
    let is_own =
        |axis: usize| if lies_along { axes.contains(axis) } else { axis + shape.len() >= rank };
    let mut extents = shape.iter().copied();
    (0..rank).map(|axis| if is_own(axis) { extents.next().unwrap_or(1) } else { 1 }).collect()
}

/// The parameter that takes whatever a kernel's variable can hold.
pub(crate) fn parameter_of(
    &DeclaredParameter { name, dtype, count }: &DeclaredParameter,
) -> Parameter {
    let item = match dtype {
        DType::Bool => Parameter::flag(name),
        DType::I32 => Parameter::integer(name).within(i32::MIN..=i32::MAX),
        DType::U32 => Parameter::integer(name).within(0..=u32::MAX),
        _ => Parameter::float(name),
    };
    if count > 1 { item.list() } else { item }
}

/// The words of the kernel's parameters, in the order of their declaration.
pub(super) fn parameter_words(kernel: &Kernel, given: &Named<Value>) -> Result<Vec<u32>> {
    let (declared, operation) =
        (&kernel.declared.names.parameters, || kernel.shader.name().to_owned());
    if let Some((name, _)) =
        given.iter().find(|(name, _)| declared.iter().all(|own| own.name != *name))
    {
        let known = declared.iter().map(|own| own.name.to_owned()).collect();
        return Err(Error::UnknownParameter {
            operation: operation(),
            name: name.to_owned(),
            known,
        });
    }
    let mut words = Vec::new();
    for own in declared {
        let (parameter, value) = (parameter_of(own), given.get(own.name));
        let items = value.and_then(|value| Vec::<Scalar>::from_value(&parameter.admit(value)?));
        let Some(items) = items.filter(|items| items.len() == own.count) else {
            let length =
                if own.count > 1 { format!(", {} in all", own.count) } else { String::new() };
            let given = value.map_or("nothing".to_owned(), |value| format!("`{value}`"));
            return Err(Error::InvalidParameter {
                operation: operation(),
                name: own.name,
                allowed: parameter.allowed() + &length,
                given,
            });
        };
        for bits in items.into_iter().map(|item| item.to_bits(own.dtype)) {
            words.extend(&[bits as u32, (bits >> 32) as u32][..own.dtype.size().div_ceil(4)]);
        }
    }
    Ok(words)
}
