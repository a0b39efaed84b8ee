//! Listens to the library's `tracing` events, and puts every linked module through `spirv-val`.

use super::listener::Listener;
use std::cell::RefCell;
use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::process::{Command, Stdio};
use tracing::field::{Field, Visit};

thread_local! {
    static LOG: RefCell<String> = const { RefCell::new(String::new()) };
}

#[derive(Clone, Copy)]
struct Log;

pub(crate) fn listen() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| tracing::subscriber::set_global_default(Listener(Log)).unwrap());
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

impl Visit for Log {
    fn record_bytes(&mut self, field: &Field, spirv: &[u8]) {
        assert!(spirv_val(spirv), "spirv-val refused a linked module");
        self.record_debug(field, &"valid");
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        LOG.with_borrow_mut(|log| write!(log, "{field}={value:?} ").unwrap());
    }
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
