//! The user's JDK, and the few probes that the binary carries to run on it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::recorder::{Options, Recorder};
use crate::failure::hinted;

pub const COUNTED_LOOP: &str = include_str!("../../probe-java/CountedLoop.java");

const SOURCES: [(&str, &str); 5] = [
    ("Probe.java", include_str!("../../probe-java/Probe.java")),
    ("CountedLoop.java", COUNTED_LOOP),
    ("BigCopy.java", include_str!("../../probe-java/BigCopy.java")),
    ("HandCopy.java", include_str!("../../probe-java/HandCopy.java")),
    ("BigAllocation.java", include_str!("../../probe-java/BigAllocation.java")),
];

const GET_A_JDK: &str = "install a JDK (`apt install default-jdk-headless`, `brew install --cask temurin` or \
                         https://adoptium.net), then put it on PATH or set JAVA_HOME";

/// `java` or `javac`, from `JAVA_HOME` or else `PATH`.
pub fn tool(name: &str) -> PathBuf {
    let home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    home.map_or_else(|| name.into(), |home| Path::new(&home).join("bin").join(name))
}

/// Runs one of the JDK's tools to a good end, and returns what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| hinted(format!("no JDK found: cannot start {program}: {error}"), GET_A_JDK))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    // macOS has a `java` that only says this.
    if text.contains("Unable to locate a Java Runtime") {
        return Err(hinted("no JDK found", GET_A_JDK));
    }
    ensure!(output.status.success(), "{program} failed ({}):\n{text}", output.status);
    Ok(text)
}

/// A temporary directory with the compiled probes and their recordings.
pub struct Probes(TempDir);

impl Probes {
    pub fn compile() -> Result<Self> {
        let dir = TempDir::with_prefix("ttsp-")?;
        let mut javac = Command::new(tool("javac"));
        javac.args(["-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-d"]).arg(dir.path());
        for (name, source) in SOURCES {
            let path = dir.path().join(name);
            fs::write(&path, source)?;
            javac.arg(path);
        }
        output_of(&mut javac)?;
        Ok(Self(dir))
    }

    /// Runs `java ARGUMENTS` with the agent. The files stay in `out`, or else last as long as `self`.
    pub fn record(&self, arguments: &[&str], out: Option<&Path>) -> Result<Recorder> {
        let out = Some(out.unwrap_or(self.0.path()).to_owned());
        let recorder = Recorder::new(&Options { out, provoke: None })?;
        let mut java = Command::new(tool("java"));
        recorder.apply_to(java.arg("-cp").arg(self.0.path()).args(arguments));
        output_of(&mut java)?;
        Ok(recorder)
    }
}
