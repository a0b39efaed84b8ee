//! The pass that has one kernel compute products of the same left factor, such as the queries, the keys and the values of attention.

use super::Graph;
use crate::device::Buffer;
use crate::dispatch::Key;
use crate::ops::fusing::MAX_PRODUCTS;
use crate::tape::{Fusion, Task, describe};
use std::hash::Hash;

pub(super) fn join(graph: &mut Graph<'_>) -> bool {
    graph.fuse_alike(Fusion::SharedFactor, key_of, |_, members| members.len() <= MAX_PRODUCTS)
}

/// What products must agree in, if `task` is one, with an epilogue or without.
fn key_of(graph: &Graph<'_>, task: &Task) -> Option<Key> {
    let product = task.leader();
    let call =
        graph.stated(product).filter(|call| call.can_share_factor() && !product.can_fault())?;
    let ([left, right], mut key) = (call.inputs.first_chunk()?, Key::default());
    describe(left, &mut key, &mut Buffer::id);
    (right.shape(), right.dtype(), product.outputs[0].dtype()).hash(&mut key);
    Some(key)
}
