//! What can be learnt about another process without disturbing it.

mod linux;
mod macos;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub struct Process {
    pub uid: u32,
    /// Its pid as it sees it, which differs in a container.
    pub own_pid: i32,
    /// Its `/`, as we reach it.
    pub root: PathBuf,
    /// Where HotSpot keeps its socket, as the process spells it.
    pub temp: PathBuf,
    pub is_stopped: bool,
    pub is_hotspot: bool,
    /// SIGQUIT would reach HotSpot's signal thread. Otherwise it would probably end the process.
    pub handles_quit: bool,
    /// Its `hsperfdata` file, or nothing.
    pub perf_data: Vec<u8>,
    /// Its arguments and environment, where the system shows them.
    pub command_line: Vec<u8>,
}

impl Process {
    pub fn inspect(pid: i32) -> Result<Self> {
        let process = if cfg!(target_os = "macos") { macos::inspect(pid) } else { linux::inspect(pid) };
        process.with_context(|| format!("cannot inspect process {pid}"))
    }

    /// Our way to a path that the process spells as `path`.
    pub fn reach(&self, path: &Path) -> PathBuf {
        under(&self.root, path)
    }

    /// Whether `path` means the same file to the process as to us.
    pub fn shares(&self, path: &Path) -> bool {
        let identity = |path: &Path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
        identity(&self.reach(path)) == identity(path)
    }

    /// Such a JVM answers SIGQUIT with a thread dump on its stdout.
    pub fn has_attach_disabled(&self) -> bool {
        // The counter is a string of flags, after its name and some padding. The first flag is for attaching.
        match after(&self.perf_data, "sun.rt.jvmCapabilities\0") {
            Some(rest) => rest.iter().find(|&&byte| byte != 0) == Some(&b'0'),
            None => after(&self.command_line, "-XX:+DisableAttachMechanism").is_some(),
        }
    }
}

fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// OpenJ9 has a libjvm too.
fn is_hotspot(mapped: &[&str]) -> bool {
    let has = |name| mapped.iter().any(|path| path.contains(name));
    has("/libjvm.") && !has("/libj9vm")
}

fn perf_data_path<'a>(mapped: &[&'a str]) -> Option<&'a Path> {
    mapped.iter().find(|path| path.contains("/hsperfdata_")).map(|&path| Path::new(path))
}

fn read_perf_data(root: &Path, mapped: &[&str]) -> Vec<u8> {
    perf_data_path(mapped).and_then(|path| fs::read(under(root, path)).ok()).unwrap_or_default()
}

/// The eighth byte of the counters' prologue is set when start-up has finished.
fn has_started(perf_data: &[u8]) -> bool {
    matches!(perf_data, [0xca, 0xfe, 0xc0, 0xc0, _, _, _, 1, ..])
}

fn after<'a>(bytes: &'a [u8], text: &str) -> Option<&'a [u8]> {
    memchr::memmem::find(bytes, text.as_bytes()).map(|start| &bytes[start + text.len()..])
}
