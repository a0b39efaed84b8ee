//! Words where a result differs from its reference.

use super::data::poison;
use crate::dtype::{DType, Scalar};
use crate::program::Estimate;
use std::collections::BTreeSet;
use std::fmt;

/// A set of indices that has no order to it is spelt out up to this many.
const MAX_LISTED: usize = 6;

/// Describes the first element of `actual`, which has `shape`, that its estimate does not admit. Each estimate comes with its row-major index.
pub(crate) fn first_wrong<'a>(
    actual: &[Scalar],
    mut expected: impl Iterator<Item = (usize, &'a Estimate)>,
    shape: &[usize],
    dtype: DType,
) -> Option<String> {
    let (index, estimate) = expected.find(|&(index, own)| !own.admits(actual[index], dtype))?;
    let (place, actual, value) = (coordinates(index, shape), actual[index], estimate.value());
    let shown = if actual == poison(dtype) && dtype.size() >= 4 {
        "was never written".to_owned()
    } else {
        format!("is {}", Shown(actual, dtype))
    };
    Some(match estimate.tolerance() {
        0.0 => format!("element {place:?} {shown}, and should be {}", Shown(value, dtype)),
        tolerance => {
            format!("element {place:?} {shown}, and should be within {tolerance:.1e} of {value}")
        }
    })
}

/// An element of a dtype, which prints with no more digits than that has.
struct Shown(Scalar, DType);

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.cast(self.1).fmt_as(self.1, f)
    }
}

/// Says how many elements of `actual` are wrong, where they lie, and what they have in common.
pub(super) fn pattern(
    actual: &[Scalar],
    expected: &[Estimate],
    shape: &[usize],
    dtype: DType,
) -> String {
    let wrong: Vec<_> =
        (0..actual.len()).filter(|&at| !expected[at].admits(actual[at], dtype)).collect();
    let places: Vec<_> = wrong.iter().map(|&at| coordinates(at, shape)).collect();
    let all = |holds: &dyn Fn(usize) -> bool| wrong.iter().all(|&at| holds(at));
    let in_common = [
        (all(&|at| actual[at] == poison(dtype)), ", never written"),
        (all(&|at| actual[at].to_f64().is_nan()), ", all NaN"),
        (all(&|at| expected[at].value().to_f64().is_nan()), ", all where NaN was expected"),
        (all(&|at| actual[at].to_f64() == 0.0), ", all zero"),
    ];
    let in_common = in_common.into_iter().find(|&(holds, _)| holds).map_or("", |(_, words)| words);
    format!(
        "in a result of {shape:?}, {} of {} are wrong: {}{in_common}",
        wrong.len(),
        actual.len(),
        whereabouts(&places, shape)
    )
}

fn coordinates(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut place = shape.to_vec();
    for own in place.iter_mut().rev() {
        (*own, index) = (index % *own, index / *own);
    }
    place
}

/// Where the `places` lie in `shape`, such as "the last column".
fn whereabouts(places: &[Vec<usize>], shape: &[usize]) -> String {
    let on_axis =
        |axis: usize| Vec::from_iter(BTreeSet::from_iter(places.iter().map(|place| place[axis])));
    let indices: Vec<_> = (0..shape.len()).map(on_axis).collect();
    let is_solid = indices.iter().map(Vec::len).product::<usize>() == places.len();
    let partial = (0..shape.len()).filter(|&axis| indices[axis].len() < shape[axis]);
    let parts: Vec<_> = partial.map(|axis| some_of(&indices[axis], shape, axis)).collect();
    let all_at = |is_end: &dyn Fn(usize, usize) -> bool| {
        places.iter().all(|place| {
            place.iter().zip(shape).any(|(&at, &extent)| extent > 2 && is_end(at, extent - 1))
        })
    };
    match (is_solid, parts.is_empty()) {
        (true, true) => "every element".to_owned(),
        (true, false) => parts.join(" in "),
        (false, false) => format!("some of {}", parts.join(" in ")),
        _ if all_at(&|at, last| at == last) => "the far border".to_owned(),
        _ if all_at(&|at, last| at == 0 || at == last) => "the border".to_owned(),
        _ => "scattered".to_owned(),
    }
}

/// Words for some of the indices of `axis`, which rise.
fn some_of(indices: &[usize], shape: &[usize], axis: usize) -> String {
    let (one, several, of) = match shape.len() - axis {
        _ if shape.len() == 1 => ("element", "elements", String::new()),
        1 => ("column", "columns", String::new()),
        2 => ("row", "rows", String::new()),
        _ => ("index", "indices", format!(" of axis {axis}")),
    };
    let (end, steps) =
        (shape[axis] - 1, BTreeSet::from_iter(indices.windows(2).map(|pair| pair[1] - pair[0])));
    let step = steps.first().copied().filter(|_| steps.len() == 1);
    let words = match (indices, step) {
        ([0], _) => format!("the first {one}"),
        (&[only], _) if only == end => format!("the last {one}"),
        (&[only], _) => format!("{one} {only}"),
        (&[0, last], _) if last == end => format!("the first and the last {one}"),
        (&[first, .., last], Some(1)) if last == end => format!("{several} {first} to the last"),
        (&[first, .., last], Some(1)) => format!("{several} {first} to {last}"),
        (&[first, _, .., last], Some(step)) => {
            format!("{several} {first} to {last} in steps of {step}")
        }
        _ => {
            let listed: Vec<_> = indices.iter().take(MAX_LISTED).map(usize::to_string).collect();
            format!(
                "{several} {}{}",
                listed.join(", "),
                if indices.len() > MAX_LISTED { " and more" } else { "" }
            )
        }
    };
    words + &of
}

#[cfg(test)]
mod tests {
    use super::{DType, Estimate, Scalar, pattern, poison};

    /// The pattern of a result of ones, of `shape`, that has `value` wherever `is_wrong` holds for a row and a column.
    fn words(shape: &[usize], value: Scalar, is_wrong: impl Fn(usize, usize) -> bool) -> String {
        let (len, columns) = (shape.iter().product(), shape[shape.len() - 1]);
        let actual: Vec<_> = (0..len)
            .map(|at| if is_wrong(at / columns, at % columns) { value } else { 1.0.into() })
            .collect();
        let all = pattern(&actual, &vec![Estimate::exact(1.0); len], shape, DType::F32);
        all.split_once(": ").unwrap().1.to_owned()
    }

    #[test]
    fn wrong_elements_are_described_by_where_they_lie_and_what_they_hold() {
        let two = Scalar::from(2.0);
        assert_eq!(
            words(&[4, 9], poison(DType::F32), |_, column| column == 8),
            "the last column, never written"
        );
        assert_eq!(
            words(&[4, 9], 0.0.into(), |row, column| row == 0 && column > 5),
            "the first row in columns 6 to the last, all zero"
        );
        assert_eq!(
            words(&[4, 13], two, |_, column| column % 4 == 3),
            "columns 3 to 11 in steps of 4"
        );
        assert_eq!(words(&[4, 9], two, |row, column| row == 3 || column == 8), "the far border");
        assert_eq!(
            words(&[4, 9], two, |row, column| row % 3 == 0 || column % 8 == 0),
            "the border"
        );
        assert_eq!(words(&[4, 9], two, |row, column| (row + column) % 2 == 0), "scattered");
        assert_eq!(words(&[4, 9], two, |row, column| row == column), "some of columns 0 to 3");
        assert_eq!(
            words(&[3, 2, 2], f64::NAN.into(), |row, _| row / 2 == 1),
            "index 1 of axis 0, all NaN"
        );
        assert_eq!(words(&[9], two, |_, at| [1, 2, 7].contains(&at)), "elements 1, 2, 7");
        assert_eq!(words(&[9], two, |_, _| true), "every element");
    }
}
