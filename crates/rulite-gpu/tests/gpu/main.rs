//! The GPU delegate against the CPU.

mod needs_adapter;
mod net;

use std::process::Command;

use rulite_gpu::{Error, Gpu};

use crate::net::{assert_falls_back, layer, on};

#[test]
fn with_no_adapter_the_cpu_runs_everything() {
    // A backend that is not compiled in. It takes a process of its own to choose one.
    let (variable, backend) = ("WGPU_BACKEND", "noop");
    if std::env::var(variable).as_deref() != Ok(backend) {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.arg("with_no_adapter").env(variable, backend).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let (gpu, model) = (Gpu::new(), layer(4, 4));
    assert!(matches!(gpu.buffer(16), Err(Error::NoAdapter(_))));
    assert_falls_back(&mut on(&gpu, &model), &model, "there is no usable GPU (no adapter was found); install a driver");
}
