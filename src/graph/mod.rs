//! The graph of [`Node`]s that holds a computation until its kernel is planned.
//!
//! An `Expr` is a handle on a node. Differentiation walks the same nodes, and [`lower`] turns one into a kernel's input.

mod draws;
mod lower;
mod node;
mod reads;
mod view;
mod watchers;

pub(crate) use draws::Drawn;
pub(crate) use lower::{lower, lower_together};
pub(crate) use node::{Arguments, Called, Formula, Node, Step, Take};
pub(crate) use reads::{Alias, Lookout};
pub(crate) use view::View;
pub(crate) use watchers::{Watcher, Watchers};
