//! A context under the validation layer.

use std::sync::{Arc, Mutex};
use vkarray::Context;

/// Runs `test`, and fails if the layer has said anything by the time the context is closed.
pub(crate) fn with_context<T>(test: impl FnOnce(&Context) -> T) -> T {
    let messages = Arc::new(Mutex::new(String::new()));
    let log = messages.clone();
    let report = move |message: &str| log.lock().unwrap().push_str(message);
    let outcome = test(&Context::builder().validation_layer(report).build().unwrap());
    assert_eq!(*messages.lock().unwrap(), "");
    outcome
}
