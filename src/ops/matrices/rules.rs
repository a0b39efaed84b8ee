//! The derivative rules of small matrices and of vectors.
//!
//! `cholesky` and `eigh` read only a lower triangle, so their derivative by an entry above the diagonal is 0. Where values repeat, their vectors have no
//! derivative, and the terms that would divide by their difference are left out.

use super::Svd;
use super::operation::split;
use crate::autodiff::{Rule, Rules, Site};
use crate::ops::indexing::summed_to;
use crate::ops::products::rules::matmul;
use crate::{Expr, Reduce, Result};

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    let of_det = Rule::new()
        .forward(|site, seed| Ok((cofactors(site)? * seed).sum([-2, -1])?.into()))
        .backward(|site, seed| Ok(cofactors(site)? * seed.unsqueeze(-1).unsqueeze(-1)));
    let of_inv = Rule::new()
        .forward(|site, seed| Ok(-product(site, [site.result(), seed, site.result()])?))
        .backward(|site, seed| {
            Ok(-product(site, [&turned(site.result()), seed, &turned(site.result())])?)
        });
    let of_cross = Rule::new()
        .forward(|site, seed| {
            Ok(if site.position() == 0 {
                seed.cross(&site.arguments()[1])
            } else {
                site.arguments()[0].cross(seed)
            })
        })
        .backward(|site, seed| {
            let share = if site.position() == 0 {
                site.arguments()[1].cross(seed)
            } else {
                seed.cross(&site.arguments()[0])
            };
            summed_to(share, site.arguments()[site.position()].shape()?)
        });
    let listed = [
        ("det", of_det),
        ("inv", of_inv),
        ("solve", Rule::new().forward(push_solve).backward(pull_solve)),
        ("cholesky", Rule::new().forward(push_cholesky).backward(pull_cholesky)),
        ("eigh", Rule::new().forward(push_eigh).backward(pull_eigh)),
        ("svd", Rule::new().forward(push_svd).backward(pull_svd)),
        ("cross", of_cross),
        (
            "norm",
            Rule::pointwise(|site, seed| {
                Ok(seed * over_unless_zero(&site.arguments()[0], site.result()))
            }),
        ),
        ("normalize", Rule::new().forward(of_normalize).backward(of_normalize)),
    ];
    for (name, rule) in listed {
        rules.add(name, rule);
    }
}

/// The transposes of matrices.
fn turned(matrices: &Expr) -> Expr {
    matrices.swap_axes(-1, -2)
}

fn product<const N: usize>(site: &Site, factors: [&Expr; N]) -> Result<Expr> {
    factors[1..]
        .iter()
        .try_fold(factors[0].clone(), |all, &factor| matmul(site, all, factor).map(Expr::from))
}

/// A result of the call, in the dtype of its arithmetic.
fn result(site: &Site, position: usize) -> Result<Expr> {
    Ok(site.results()[position].cast(site.result().dtype()?))
}

fn over_unless_zero(x: &Expr, divisor: &Expr) -> Expr {
    x / divisor.equal(0).select(f64::INFINITY, divisor)
}

/// The row of each entry of square `matrices`, and its column.
fn places(matrices: &Expr) -> Result<[Expr; 2]> {
    let columns = matrices.context()?.indices([split(matrices.shape()?).1[1]]);
    Ok([columns.unsqueeze(1), columns])
}

fn diagonal(matrices: &Expr) -> Result<Expr> {
    let [row, column] = places(matrices)?;
    Ok(row.equal(column).select(matrices, 0).sum(-1)?.into())
}

/// The symmetric matrices that have the lower triangles of `matrices`.
fn mirrored(matrices: &Expr) -> Result<Expr> {
    let [row, column] = places(matrices)?;
    Ok(row.less(column).select(turned(matrices), matrices))
}

/// The cotangent of a lower triangle, from that of its [`mirrored`] matrix.
fn folded(cotangent: &Expr) -> Result<Expr> {
    halved_lower(&(cotangent + turned(cotangent)))
}

/// The lower triangle of `matrices`, with half of its diagonal.
fn halved_lower(matrices: &Expr) -> Result<Expr> {
    let [row, column] = places(matrices)?;
    Ok(row.less(&column).select(0, row.equal(column).select(matrices * 0.5, matrices)))
}

/// The derivative of the determinant by each entry. Where there is no inverse to give it, it comes from the singular values.
fn cofactors(site: &Site) -> Result<Expr> {
    let (a, det) = (&site.arguments()[0], site.result().unsqueeze(-1).unsqueeze(-1));
    let [row, column] = places(a)?;
    if split(a.shape()?).1 == [3, 3] {
        let later = |by| a.take_or(-2, (column.clone() + by) % 3, 0);
        return Ok(later(1).cross(later(2)));
    }
    let (is_diagonal, is_usual) = (row.equal(column), det.is_finite().and(det.not_equal(0)));
    let usual = turned(&is_usual.select(a, is_diagonal.cast(a.dtype()?)).inv()?.into())
        * is_usual.select(&det, 0);
    let Svd { u, s, vh } = a.stop_gradient().svd()?;
    let others =
        is_diagonal.select(1, s.unsqueeze(-2)?).prod(-1)? * (u.det()? * vh.det()?).unsqueeze(-1);
    Ok(is_usual.select(usual, product(site, [&(u * others.unsqueeze(-2)), &vh.into()])?))
}

/// `values`, which are shaped as the right side of `solve` or as its result, as matrices.
fn as_columns(site: &Site, values: &Expr) -> Result<Expr> {
    Ok(if site.arguments()[1].shape()?.len() == 1 { values.unsqueeze(-1) } else { values.clone() })
}

fn push_solve(site: &Site, seed: &Expr) -> Result<Expr> {
    let change = if site.position() == 0 {
        -product(site, [seed, &as_columns(site, site.result())?])?
    } else {
        as_columns(site, seed)?
    };
    Ok(Expr::from(site.arguments()[0].solve(change)?).reshape(site.result().shape()?))
}

fn pull_solve(site: &Site, seed: &Expr) -> Result<Expr> {
    let of_sides = Expr::from(turned(&site.arguments()[0]).solve(as_columns(site, seed)?)?);
    let share = match site.position() {
        0 => -product(site, [&of_sides, &turned(&as_columns(site, site.result())?)])?,
        _ => of_sides.reshape(site.result().shape()?),
    };
    summed_to(share, site.arguments()[site.position()].shape()?)
}

fn push_cholesky(site: &Site, seed: &Expr) -> Result<Expr> {
    let inverse = Expr::from(site.result().inv()?);
    product(
        site,
        [
            site.result(),
            &halved_lower(&product(site, [&inverse, &mirrored(seed)?, &turned(&inverse)])?)?,
        ],
    )
}

fn pull_cholesky(site: &Site, seed: &Expr) -> Result<Expr> {
    let inverse = Expr::from(site.result().inv()?);
    folded(&product(
        site,
        [
            &turned(&inverse),
            &halved_lower(&product(site, [&turned(site.result()), seed])?)?,
            &inverse,
        ],
    )?)
}

/// Each entry of `matrices` over its column's value less its row's, or 0 where those are equal.
fn over_gaps(matrices: &Expr, values: &Expr) -> Expr {
    over_unless_zero(matrices, &(values.unsqueeze(-2) - values.unsqueeze(-1)))
}

fn push_eigh(site: &Site, seed: &Expr) -> Result<Expr> {
    let (values, vectors) = (result(site, 0)?, result(site, 1)?);
    let inner = product(site, [&turned(&vectors), &mirrored(seed)?, &vectors])?;
    if site.result_position() == 0 {
        diagonal(&inner)
    } else {
        product(site, [&vectors, &over_gaps(&inner, &values)])
    }
}

fn pull_eigh(site: &Site, seed: &Expr) -> Result<Expr> {
    let (values, vectors) = (result(site, 0)?, result(site, 1)?);
    let left = match site.result_position() {
        0 => &vectors * seed.unsqueeze(-2),
        _ => product(
            site,
            [&vectors, &over_gaps(&product(site, [&turned(&vectors), seed])?, &values)],
        )?,
    };
    folded(&product(site, [&left, &turned(&vectors)])?)
}

/// The singular vectors that the derivative is of, the values, and the other vectors, with both as columns. The derivative of V is that of U for the transposed matrix.
fn factors(site: &Site) -> Result<[Expr; 3]> {
    let (u, s, v) = (result(site, 0)?, result(site, 1)?, turned(&result(site, 2)?));
    Ok(if site.result_position() == 2 { [v, s, u] } else { [u, s, v] })
}

/// `matrices` as they are for U, and transposed for V.
fn facing(site: &Site, matrices: &Expr) -> Expr {
    if site.result_position() == 2 { turned(matrices) } else { matrices.clone() }
}

/// Each entry over the difference of the squares of its column's and its row's value, which are not formed.
fn over_squared_gaps(matrices: &Expr, values: &Expr) -> Expr {
    over_gaps(&over_unless_zero(matrices, &(values.unsqueeze(-2) + values.unsqueeze(-1))), values)
}

/// The part of the columns of `matrices` that the columns of `vectors` do not span, each over its value. Square vectors span everything.
fn beyond(site: &Site, matrices: &Expr, vectors: &Expr, values: &Expr) -> Result<Expr> {
    let [rows, columns] = split(vectors.shape()?).1;
    if rows == columns {
        return Ok(0.into());
    }
    let spanned = product(site, [vectors, &product(site, [&turned(vectors), matrices])?])?;
    Ok(over_unless_zero(&(matrices - spanned), &values.unsqueeze(-2)))
}

fn push_svd(site: &Site, seed: &Expr) -> Result<Expr> {
    let [own, values, other] = factors(site)?;
    let moved = product(site, [&facing(site, seed), &other])?;
    let inner = product(site, [&turned(&own), &moved])?;
    if site.result_position() == 1 {
        return diagonal(&inner);
    }
    let weighted = inner * values.unsqueeze(-2);
    let within =
        product(site, [&own, &over_squared_gaps(&(&weighted + turned(&weighted)), &values)])?;
    Ok(facing(site, &(within + beyond(site, &moved, &own, &values)?)))
}

fn pull_svd(site: &Site, seed: &Expr) -> Result<Expr> {
    let [own, values, other] = factors(site)?;
    if site.result_position() == 1 {
        return product(site, [&(own * seed.unsqueeze(-2)), &turned(&other)]);
    }
    let seed = facing(site, seed);
    let inner = product(site, [&turned(&own), &seed])?;
    let within = product(
        site,
        [&own, &(over_squared_gaps(&(&inner - turned(&inner)), &values) * values.unsqueeze(-2))],
    )?;
    Ok(facing(
        site,
        &product(site, [&(within + beyond(site, &seed, &own, &values)?), &turned(&other)])?,
    ))
}

/// The derivative of `normalize`, which is the same in both directions. It is 0 at a zero vector.
fn of_normalize(site: &Site, seed: &Expr) -> Result<Expr> {
    let (rows, x) = (Reduce::over(site.axes()).keepdims(), &site.arguments()[0]);
    // The call's own result may have been rounded to a half float.
    let length = Expr::from(x.norm(rows.clone())?);
    let unit = over_unless_zero(x, &length);
    Ok(over_unless_zero(&(seed - &unit * (&unit * seed).sum(rows)?), &length))
}
