//! What the benchmarks of the agent share: their Java programs, the peers, and statistics.

#![allow(dead_code, reason = "each benchmark uses a part")]

#[path = "../../tests/all/support/mod.rs"]
#[allow(unused_imports)]
pub mod support;

use std::path::{Path, PathBuf};
use std::process::Command;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;
use support::{Finished, in_repository, jdk};

/// `java` with the probes and `benches/java/NAME.java` on its class path. The class is still to be named.
pub fn java_with(name: &str) -> Command {
    let source = in_repository(&format!("benches/java/{name}.java"));
    let mut java = jdk().java();
    java.arg("-cp").arg(std::env::join_paths([&jdk().compile(&[source], &[]), jdk().probes()]).unwrap());
    java
}

/// The flag that starts async-profiler 4.6 in its `ttsp` mode. Maven fetches it once.
pub fn async_profiler(options: &str, output: &Path) -> String {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("async-profiler");
    let platform = match (std::env::consts::OS, std::env::consts::ARCH) {
        ("macos", _) => "macos",
        (_, "aarch64") => "linux-arm64",
        _ => "linux-x64",
    };
    let library: PathBuf = folder.join(platform).join("libasyncProfiler.so");
    if !library.exists() {
        std::fs::create_dir_all(&folder).unwrap();
        let copy = ["-q", "dependency:copy", "-Dartifact=tools.profiler:async-profiler:4.6", "-DoutputDirectory=."];
        // The JDK under test may be too old for Maven, or lack the certificates of the system.
        Finished::of(Command::new("mvn").env_remove("JAVA_HOME").current_dir(&folder).args(copy)).success();
        Finished::of(Command::new(jdk().tool("jar")).current_dir(&folder).args(["xf", "async-profiler-4.6.jar"]))
            .success();
    }
    format!("-agentpath:{}=start,quiet,ttsp{options},jfr,file={}", library.display(), output.display())
}

/// The value of `--name=VALUE` on the command line.
pub fn option(name: &str) -> Option<String> {
    std::env::args().find_map(|argument| Some(argument.strip_prefix(&format!("--{name}="))?.to_owned()))
}

/// The mean, and half the width of its 95% confidence interval.
pub fn mean_and_margin(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let t = StudentsT::new(0.0, 1.0, count - 1.0).unwrap().inverse_cdf(0.975);
    (values.mean(), t * values.std_dev() / count.sqrt())
}
