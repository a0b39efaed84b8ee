//! The validation layer, whose every message fails a test.

use std::sync::{Arc, Mutex};
use vkarray::ContextBuilder;

/// Fails the test if the layer has said anything by the time this is dropped.
pub(crate) struct Silence(pub(crate) Arc<Mutex<Vec<String>>>);

impl Drop for Silence {
    fn drop(&mut self) {
        let mut messages = self.0.lock().unwrap();
        // To check bounds, the layer turns features on, and warns that it has.
        messages.retain(|message| {
            !(checks_bounds() && message.contains("validation is adjusting settings"))
        });
        let messages = messages.join("\n");
        if std::thread::panicking() {
            eprintln!("{messages}");
        } else {
            assert!(messages.is_empty(), "the validation layer said:\n{messages}");
        }
    }
}

pub(crate) fn validated(builder: ContextBuilder) -> (ContextBuilder, Silence) {
    let messages = Arc::new(Mutex::new(Vec::new()));
    let log = messages.clone();
    let report = move |message: &str| log.lock().unwrap().push(message.to_owned());
    (builder.validation_layer(report), Silence(messages))
}

/// The layer's checks of bounds mistake one pushed descriptor for another, so none is pushed then.
pub(crate) fn checks_bounds() -> bool {
    std::env::var_os("VKARRAY_TEST_BOUNDS").is_some()
}
