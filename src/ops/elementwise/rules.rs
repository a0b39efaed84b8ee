//! The rules of the built-in element functions. A branch that is not taken is selected away, and not
//! multiplied by zero, so that an infinite seed does not become NaN.

use crate::array::Expr;
use crate::autodiff::{Edge, Rule, Rules, Site};
use crate::error::Result;
use crate::graph::Step;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LN_10};

/// The standard normal density at 0.
const PEAK: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 / 2.0;

/// The seed times the derivative, from the seed, the argument and the result.
type Unary = fn(&Expr, &Expr, &Expr) -> Expr;
/// The seed times the derivative by one argument, from the seed, both arguments and the result.
type Binary = fn(&Expr, &Expr, &Expr, &Expr) -> Expr;

const UNARY: &[(&str, Unary)] = &[
    ("neg", |seed, _, _| -seed),
    ("abs", |seed, x, _| seed * x.sign()),
    ("relu", |seed, x, _| x.less_equal(0).select(0, seed)),
    ("square", |seed, x, _| seed * x * 2),
    ("recip", |seed, _, result| -seed * result * result),
    ("sqrt", |seed, _, result| seed / (result * 2)),
    ("rsqrt", |seed, x, result| seed * result / x * -0.5),
    ("cbrt", |seed, _, result| seed / (result.square() * 3)),
    ("exp", |seed, _, result| seed * result),
    ("expm1", |seed, x, _| seed * x.exp()),
    ("log", |seed, x, _| seed / x),
    ("log1p", |seed, x, _| seed / (x + 1)),
    ("log2", |seed, x, _| seed / (x * LN_2)),
    ("log10", |seed, x, _| seed / (x * LN_10)),
    ("sin", |seed, x, _| seed * x.cos()),
    ("cos", |seed, x, _| -seed * x.sin()),
    ("exp2", |seed, _, result| seed * result * LN_2),
    ("tan", |seed, _, result| seed * (result.square() + 1)),
    ("asin", |seed, x, _| seed / ((1 - x) * (1 + x)).sqrt()),
    ("acos", |seed, x, _| -seed / ((1 - x) * (1 + x)).sqrt()),
    ("atan", |seed, x, _| seed / (x.square() + 1)),
    ("sinh", |seed, x, _| seed * x.cosh()),
    ("cosh", |seed, x, _| seed * x.sinh()),
    ("asinh", |seed, x, _| seed / x.hypot(1)),
    ("acosh", |seed, x, _| seed / ((x - 1).sqrt() * (x + 1).sqrt())),
    ("atanh", |seed, x, _| seed / ((1 - x) * (1 + x))),
    ("erf", |seed, x, _| seed * (-x.square()).exp() * FRAC_2_SQRT_PI),
    ("erfc", |seed, x, _| -seed * (-x.square()).exp() * FRAC_2_SQRT_PI),
    ("approx_exp", |seed, _, result| seed * result),
    ("approx_log", |seed, x, _| seed / x),
    ("approx_sin", |seed, x, _| seed * x.approx_cos()),
    ("approx_cos", |seed, x, _| -seed * x.approx_sin()),
    ("approx_recip", |seed, _, result| -seed * result * result),
    ("approx_rsqrt", |seed, _, result| seed * result * result * result * -0.5),
    ("approx_tanh", |seed, _, result| seed * (1 - result.square())),
    // 1 - tanh² would cancel in the tails.
    ("tanh", |seed, x, _| seed * bell(&(x * 2)) * 4),
    ("sigmoid", |seed, x, _| seed * bell(x)),
    ("softplus", |seed, x, _| seed * x.sigmoid()),
    ("silu", |seed, x, _| seed * (x.sigmoid() + x.clamp(-1e3, 1e3) * bell(x))),
    ("gelu", |seed, x, _| seed * gelu_slope(&x.clamp(-40, 40))),
];

/// For each function, its derivatives by the first argument and by the second.
const BINARY: &[(&str, [Binary; 2])] = &[
    ("add", [|seed, _, _, _| seed.clone(), |seed, _, _, _| seed.clone()]),
    ("sub", [|seed, _, _, _| seed.clone(), |seed, _, _, _| -seed]),
    ("mul", [|seed, _, y, _| seed * y, |seed, x, _, _| seed * x]),
    ("div", [|seed, _, y, _| seed / y, |seed, _, y, result| -seed * result / y]),
    ("rem", [|seed, _, _, _| seed.clone(), |seed, x, y, _| -seed * x.floor_div(y)]),
    ("pow", POW),
    ("approx_pow", APPROX_POW),
    ("atan2", ATAN2),
    ("hypot", HYPOT),
    ("logaddexp", [|seed, x, y, _| seed * share(x, y), |seed, x, y, _| seed * share(y, x)]),
    ("minimum", [|seed, x, y, _| of_greater(y, x, seed), |seed, x, y, _| of_greater(x, y, seed)]),
    ("maximum", [|seed, x, y, _| of_greater(x, y, seed), |seed, x, y, _| of_greater(y, x, seed)]),
];

const POW: [Binary; 2] = [
    |seed, x, y, _| seed * y * x.pow(y.equal(0).and(x.equal(0)).select(0, y - 1)),
    |seed, x, _, result| seed * result * x.equal(0).select(1, x).log(),
];

const APPROX_POW: [Binary; 2] = [
    |seed, x, y, _| seed * y * x.approx_pow(y - 1),
    |seed, x, _, result| seed * result * x.approx_log(),
];

const ATAN2: [Binary; 2] = [
    |seed, y, x, _| seed * over_square(x, &y.hypot(x)),
    |seed, y, x, _| -seed * over_square(y, &y.hypot(x)),
];

/// The origin is a kink, as zero is for `abs`.
const HYPOT: [Binary; 2] = [
    |seed, x, _, size| seed * x / size.equal(0).select(1, size),
    |seed, _, y, size| seed * y / size.equal(0).select(1, size),
];

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    for &(name, product) in UNARY {
        let product =
            move |site: &Site, seed: &Expr| Ok(product(seed, &site.arguments()[0], site.result()));
        rules.add(name, described(name, Rule::pointwise(product)));
    }
    for &(name, products) in BINARY {
        let product = move |site: &Site, seed: &Expr| {
            // A remainder's quotient is that of the integers as they are.
            let unrounded = |at| site.wide_integers(at).filter(|_| name == "rem");
            let [x, y] = [0, 1].map(|at| unrounded(at).unwrap_or(&site.arguments()[at]));
            Ok(products[site.position()](seed, x, y, site.result()))
        };
        rules.add(name, described(name, Rule::pointwise(product)));
    }
    for name in ["sign", "floor", "ceil", "round", "trunc", "floor_div"] {
        rules.add(name, Rule::new().constant_in(0).constant_in(1));
    }
    let of_copysign =
        |site: &Site, seed: &Expr| Ok(seed * site.arguments()[0].sign() * site.result().sign());
    rules.add("copysign", Rule::pointwise(of_copysign).constant_in(1));
    rules.add("bitcast", Rule::new().constant_in(0));
    rules.add("clamp", Rule::pointwise(of_clamp).selecting());
    rules.add("select", Rule::pointwise(of_select).selecting().constant_in(0));
}

/// `rule`, with what is known of the slopes of the function `name`.
fn described(name: &str, rule: Rule) -> Rule {
    match name {
        "relu" | "minimum" | "maximum" => rule.selecting(),
        "neg" | "add" | "sub" => rule.finite_if(|_| true),
        "mul" => rule.finite_if(|edge| is_plain_number(edge, 1 - edge.at)),
        "div" => rule.finite_if(|edge| is_plain_number(edge, 1)),
        _ => rule,
    }
}

/// Whether the argument at `position` is a host number that is neither zero nor infinite in any arithmetic.
fn is_plain_number(edge: &Edge<'_>, position: usize) -> bool {
    let step = &edge.node.arguments[position].step;
    matches!(step, Step::Number(number) if (number.to_f64() as f32).is_normal())
}

fn of_clamp(site: &Site, seed: &Expr) -> Result<Expr> {
    let [x, low, high] = [0, 1, 2].map(|position| &site.arguments()[position]);
    let raised = x.maximum(low);
    Ok(match site.position() {
        0 => of_greater(x, low, &of_greater(high, &raised, seed)),
        1 => of_greater(low, x, &of_greater(high, &raised, seed)),
        _ => of_greater(&raised, high, seed),
    })
}

fn of_select(site: &Site, seed: &Expr) -> Result<Expr> {
    let condition = &site.arguments()[0];
    Ok(if site.position() == 1 { condition.select(seed, 0) } else { condition.select(0, seed) })
}

/// `seed` where `own` is the greater, and half of it at a tie.
fn of_greater(own: &Expr, other: &Expr, seed: &Expr) -> Expr {
    own.less(other).select(0, own.equal(other).select(seed * 0.5, seed))
}

fn over_square(x: &Expr, size: &Expr) -> Expr {
    x / size / size
}

/// The share of e^own in its sum with e^other. Equal infinities have half each.
fn share(own: &Expr, other: &Expr) -> Expr {
    own.equal(other).and(own.is_inf()).select(0, own - other).sigmoid()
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
