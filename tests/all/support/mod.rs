//! What the tests share: the JDK under test, the probes, the agent and the `ttsp` binary.

mod jdk;
mod process;
pub mod trace;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub use jdk::jdk;
pub use process::{Finished, Running, run, take_turn, wait_until};
use serde_json::Value;
use tempfile::TempDir;

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A directory that is removed on drop.
pub fn scratch() -> TempDir {
    tempfile::tempdir().unwrap()
}

/// The `ttsp` binary, set to use the JDK under test and to leave the user's cache alone.
pub fn ttsp() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ttsp"));
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).env_remove("JAVA_TOOL_OPTIONS");
    command
}

/// The optimised agent that the binary embeds.
pub fn agent() -> &'static Path {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| Finished::of(ttsp().arg("agent-path")).success().stdout.trim_end().into());
    &PATH
}

/// `-agentpath:LIBRARY=TRACE`, then `options`, such as `",provoke=50ms"`.
pub fn agent_flag(trace: &Path, options: &str) -> String {
    format!("-agentpath:{}={}{options}", agent().display(), trace.display())
}

/// What `ttsp report --format json ARGS` prints.
pub fn report_json(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Value {
    let finished = Finished::of(ttsp().args(["report", "--format", "json"]).args(args)).success();
    serde_json::from_str(&finished.stdout).unwrap()
}

/// A command line for `java/Echo.java`, a JVM that lives until its stdin ends.
pub fn echo(flags: &[&str]) -> Vec<String> {
    let classes = jdk().compile(&[in_repository("tests/all/java/Echo.java")], &[]);
    let (java, classes) = (jdk().tool("java"), classes.to_str().unwrap());
    [&[java.to_str().unwrap(), "-cp", classes], flags, &["Echo"]].concat().into_iter().map(String::from).collect()
}

/// The files in `dir` with this extension, sorted.
pub fn files_in(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    files
}

/// The number of the line that ends in `// LATE` in a probe's source, such as `CountedLoop.java`.
pub fn late_line(source: &str) -> u64 {
    let text = std::fs::read_to_string(in_repository("probe-java").join(source)).unwrap();
    text.lines().position(|line| line.ends_with("// LATE")).expect("no line ends in // LATE") as u64 + 1
}
