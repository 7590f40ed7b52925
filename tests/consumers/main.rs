//! Reports, read by the programs that users read them with, and the loop from finding to proof on real JVMs.

#[path = "../all/reports/recording.rs"]
#[allow(dead_code)]
mod recording;
#[path = "../all/support/mod.rs"]
#[allow(dead_code, unused_imports)]
mod support;

mod fleets;
mod page;
mod proof;

use std::path::{Path, PathBuf};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
