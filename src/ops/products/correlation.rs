//! Correlations from covariances. Those come scaled, as a covariance may overflow or vanish where a correlation does
//! not.

use crate::extend::functions::{ADD, DIV, EXP2, MINIMUM, MUL, SIGN, SQRT, SUB};
use crate::extend::{Input, Operand};
use crate::ops::common::{number, of};
use crate::{Result, Slice};

/// The diagonal of a square `matrix` as a column. Any further axes stay.
pub(super) fn diagonal(matrix: &Operand) -> Result<Operand> {
    let (side, rest) = (matrix.shape()[0], &matrix.shape()[2..]);
    matrix
        .reshape([&[side * side, 1], rest].concat())?
        .slice(0, Slice::from(..).step(side as isize + 1))
}

/// The correlations from a matrix of covariances, and a column of variances for each of its sides. The square of the
/// result is multiplied by any `correction`.
///
/// Dividing by each variance in turn gives exactly 1 for a variable with itself.
pub(super) fn correlations(
    covariances: &Input,
    [down, across]: [Input; 2],
    correction: Option<Input>,
) -> Result<Input> {
    let by_row = of(&DIV, [covariances, &down])?;
    let square = of(&MUL, [&by_row, &of(&DIV, [covariances, &across.permute([1, 0])?])?])?;
    let square = correction.iter().try_fold(square, |square, by| of(&MUL, [&square, by]))?;
    let size = of(&SQRT, [&of(&MINIMUM, [&square, &number(1, covariances.dtype())])?])?;
    of(&MUL, [&size, &of(&SIGN, [covariances])?])
}

/// The correlations from covariances that are [apart](super::pairs::Wanted::Apart), and such variances for each side;
/// with none, they are the diagonal.
pub(crate) fn exact_correlations(
    covariances: &Operand,
    variances: Option<[Operand; 2]>,
) -> Result<Input> {
    let [down, across] =
        variances.map_or_else(|| diagonal(covariances).map(|own| [own.clone(), own]), Ok)?;
    let mantissas = |apart: &Operand| apart.index(-1, 0).map(Input::from);
    let exponents = |apart: &Operand| apart.index(-1, 1).map(Input::from);
    let own = exponents(covariances)?;
    let below = of(&ADD, [&exponents(&down)?, &exponents(&across)?.permute([1, 0])?])?;
    let correction = of(&EXP2, [&of(&SUB, [&of(&ADD, [&own, &own])?, &below])?])?;
    let variances = [mantissas(&down)?, mantissas(&across)?];
    correlations(&mantissas(covariances)?, variances, Some(correction))
}
