//! The rules of the built-in element functions. A branch that is not taken is selected away, and not
//! multiplied by zero, so that an infinite seed does not become NaN.

use crate::array::Expr;
use crate::autodiff::Site;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LN_10};

/// The standard normal density at 0.
const PEAK: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 / 2.0;

pub(crate) fn is_piecewise_constant(name: &str, position: usize) -> bool {
    matches!(
        (name, position),
        ("sign" | "floor" | "ceil" | "round" | "trunc" | "floor_div", _) | ("select", 0)
    )
}

/// `seed` times the derivative, if the function has a rule.
pub(crate) fn product(name: &str, site: &Site, seed: &Expr) -> Option<Expr> {
    let (arguments, result, at) = (site.arguments(), site.result(), site.position());
    let (x, y) = (&arguments[0], arguments.get(1).unwrap_or(&arguments[0]));
    let (own, other) = if at == 0 { (x, y) } else { (y, x) };
    Some(match (name, at) {
        ("add", _) | ("sub" | "rem", 0) => seed.clone(),
        ("sub" | "neg", _) => -seed,
        ("mul", _) => seed * other,
        ("div", 0) => seed / y,
        ("div", _) => -seed * result / y,
        ("rem", _) => -seed * x.floor_div(y),
        ("pow", 0) => seed * y * x.pow(y.equal(0).and(x.equal(0)).select(0, y - 1)),
        ("pow", _) => seed * result * x.equal(0).select(1, x).log(),
        ("minimum", _) => of_greater(other, own, seed),
        ("maximum", _) => of_greater(own, other, seed),
        ("clamp", 2) => of_greater(&x.maximum(y), &arguments[2], seed),
        ("clamp", _) => of_greater(own, other, &of_greater(&arguments[2], &x.maximum(y), seed)),
        ("select", 1) => x.select(seed, 0),
        ("select", _) => x.select(0, seed),
        ("abs", _) => seed * x.sign(),
        ("relu", _) => x.less_equal(0).select(0, seed),
        ("square", _) => seed * x * 2,
        ("recip", _) => -seed * result * result,
        ("sqrt", _) => seed / (result * 2),
        ("rsqrt", _) => seed * result / x * -0.5,
        ("cbrt", _) => seed / (result.square() * 3),
        ("exp", _) => seed * result,
        ("expm1", _) => seed * x.exp(),
        ("log", _) => seed / x,
        ("log1p", _) => seed / (x + 1),
        ("log2", _) => seed / (x * LN_2),
        ("log10", _) => seed / (x * LN_10),
        ("sin", _) => seed * x.cos(),
        ("cos", _) => -seed * x.sin(),
        // 1 - tanh² would cancel in the tails.
        ("tanh", _) => seed * bell(&(x * 2)) * 4,
        ("sigmoid", _) => seed * bell(x),
        ("softplus", _) => seed * x.sigmoid(),
        ("silu", _) => seed * (x.sigmoid() + x.clamp(-1e3, 1e3) * bell(x)),
        ("gelu", _) => seed * gelu_slope(&x.clamp(-40, 40)),
        _ => return None,
    })
}

/// `seed` where `own` is the greater, and half of it at a tie.
fn of_greater(own: &Expr, other: &Expr, seed: &Expr) -> Expr {
    own.less(other).select(0, own.equal(other).select(seed * 0.5, seed))
}

fn bell(x: &Expr) -> Expr {
    x.sigmoid() * (-x).sigmoid()
}

/// Φ(x) + x φ(x). Φ is gelu(x) / x, but for a series near zero.
fn gelu_slope(x: &Expr) -> Expr {
    let (near, square) = (x.abs().less(0.01), x.square());
    let series = x * PEAK * (1.0 - &square * (1.0 / 6.0 - &square / 40)) + 0.5;
    near.select(series, x.gelu() / near.select(1, x)) + x * PEAK * (square * -0.5).exp()
}
