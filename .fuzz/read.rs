//! Feeds the reader up to three files, separated by form feeds. `docs/logs.md` has the command.

#![no_main]
#![allow(dead_code, unexpected_cfgs, unused_imports)]

extern crate self as ttsp;

/// The command's own would bring its renderers along.
mod failure {
    pub fn hinted(fact: impl ToString, _remedy: impl ToString) -> anyhow::Error {
        anyhow::Error::msg(fact.to_string())
    }
}
#[path = "../reader/input/mod.rs"]
mod input;
#[path = "../reader/model.rs"]
mod model;
#[path = "../agent/trace.rs"]
pub mod trace;
#[path = "../reader/units.rs"]
mod units;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let files: Vec<_> =
        ["gc.log", "gc.log.1", "other"].into_iter().zip(bytes.splitn(3, |&byte| byte == 0x0c)).collect();
    for run in input::read_bytes(&files).map_or(Vec::new(), |inputs| inputs.runs) {
        run.assert_sound();
    }
});
