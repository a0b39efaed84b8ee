//! Listens to the library's `tracing` events, and puts every linked module through `spirv-val`.

use std::cell::RefCell;
use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::process::{Command, Stdio};
use tracing::field::{Field, Visit};
use tracing::{Event, Metadata, Subscriber, span};

thread_local! {
    static LOG: RefCell<String> = const { RefCell::new(String::new()) };
}

struct Listener;

pub(crate) fn listen() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| tracing::subscriber::set_global_default(Listener).unwrap());
}

fn spirv_val(spirv: &[u8]) -> bool {
    let mut command = Command::new("spirv-val");
    let mut child = command
        .args(["--target-env", "vulkan1.1", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .expect("spirv-val");
    child.stdin.take().unwrap().write_all(spirv).unwrap();
    child.wait().unwrap().success()
}

impl Visit for Listener {
    fn record_bytes(&mut self, field: &Field, spirv: &[u8]) {
        assert!(spirv_val(spirv), "spirv-val refused a linked module");
        self.record_debug(field, &"valid");
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        LOG.with_borrow_mut(|log| write!(log, "{field}={value:?} ").unwrap());
    }
}

impl Subscriber for Listener {
    fn event(&self, event: &Event<'_>) {
        event.record(&mut Self);
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn a_call_reports_its_algorithm_and_its_module_is_validated() {
    let gpu = crate::support::gpu();
    gpu.request("sum").operand(gpu.vector(&[1.0f32, 2.0])).algorithm("whole-wide").run().unwrap();
    let log = LOG.take();
    for part in ["call=sum of f32 [2]", "algorithm=\"whole-wide\"", "spirv=\"valid\""] {
        assert!(log.contains(part), "{log}");
    }
    assert!(!spirv_val(&[0; 40]));
}
