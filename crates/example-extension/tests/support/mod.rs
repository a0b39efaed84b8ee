use std::sync::{Arc, Mutex};
use vkarray::{Context, Restrictions};

/// Runs `work` on a context with the extension, and fails if the validation layer says anything.
pub fn validated(restrictions: Restrictions, work: impl FnOnce(&Context)) {
    let messages = Arc::new(Mutex::new(String::new()));
    let log = messages.clone();
    let gpu = Context::builder()
        .extension(vkarray_example_extension::extension)
        .restrict(restrictions)
        .validation_layer(move |message| log.lock().unwrap().push_str(message))
        .build()
        .unwrap();
    work(&gpu);
    drop(gpu);
    assert_eq!(*messages.lock().unwrap(), "");
}
