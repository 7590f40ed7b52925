//! The agent's voice on the application's standard error, which it uses at most once.

use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

static WARNED: AtomicBool = AtomicBool::new(false);
static PANIC: Mutex<Option<String>> = Mutex::new(None);

/// Writes one line, whatever `message` holds.
pub fn say(message: impl Display) {
    let line: String = format!("ttsp: {message}").chars().map(|c| if c.is_control() { '?' } else { c }).collect();
    // There is nowhere left to report a failure to.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Says `message` unless the agent has warned before. Standard error can block: not for the JVM's own threads.
pub fn once(message: impl Display) {
    if !WARNED.swap(true, Ordering::Relaxed) {
        say(message);
    }
}

/// Keeps a panic's message for [`report_panic`], since the panic may be on a thread that must not write.
pub fn defer_panics() {
    std::panic::set_hook(Box::new(|panic| {
        if let Ok(mut first) = PANIC.try_lock() {
            first.get_or_insert_with(|| panic.to_string().replace('\n', " "));
        }
    }));
}

pub fn report_panic() {
    if let Some(panic) = PANIC.lock().ok().and_then(|mut first| first.take()) {
        once(format_args!("the agent {panic}; the application is unharmed, but the trace is incomplete"));
    }
}

/// Runs `work`, and keeps its panic from reaching the JVM.
pub fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
