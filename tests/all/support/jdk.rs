//! The JDK under test: that of `JAVA_HOME`, or else the one on `PATH`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};
use std::{env, fs};

use super::{Finished, in_repository, run, take_turn};

pub struct Jdk {
    /// Empty when the tools come from `PATH`.
    bin: PathBuf,
    /// The feature release: 8, 17, 25.
    pub version: u32,
    banner: String,
    collectors: OnceLock<Vec<Collector>>,
    probes: OnceLock<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub struct Collector {
    /// As in a trace's header.
    pub name: &'static str,
    pub flags: &'static [&'static str],
}

const COLLECTORS: [Collector; 5] = [
    Collector { name: "Serial", flags: &["-XX:+UseSerialGC"] },
    Collector { name: "Parallel", flags: &["-XX:+UseParallelGC"] },
    Collector { name: "G1", flags: &["-XX:+UseG1GC"] },
    Collector { name: "ZGC", flags: &["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"] },
    Collector { name: "Shenandoah", flags: &["-XX:+UnlockExperimentalVMOptions", "-XX:+UseShenandoahGC"] },
];

pub fn jdk() -> &'static Jdk {
    static JDK: LazyLock<Result<Jdk, String>> = LazyLock::new(Jdk::find);
    JDK.as_ref().unwrap_or_else(|fact| {
        panic!(
            "the tests need a JDK, and {fact}\nhint: install one (`apt install default-jdk-headless`, \
             `brew install --cask temurin` or https://adoptium.net), then put it on PATH or set JAVA_HOME"
        )
    })
}

impl Jdk {
    fn find() -> Result<Self, String> {
        let home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
        let bin = home.map(|home| Path::new(&home).join("bin")).unwrap_or_default();
        let javac = bin.join("javac");
        let output = Command::new(&javac).arg("-version").env_remove("JAVA_TOOL_OPTIONS").output();
        let output = output.map_err(|error| format!("{} does not start: {error}", javac.display()))?;
        // `javac 1.8.0_412` on stderr, or `javac 21.0.2` on stdout.
        let banner = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let number = banner.lines().find_map(|line| line.strip_prefix("javac "));
        let feature = number.and_then(|number| number.trim_start_matches("1.").split(['.', '-']).next()?.parse().ok());
        let version = feature.ok_or_else(|| format!("{} -version says: {banner}", javac.display()))?;
        Ok(Self { bin, version, banner, collectors: OnceLock::new(), probes: OnceLock::new() })
    }

    /// The path of `java`, `javac` or `jcmd`.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.bin.join(name)
    }

    /// `java` with the probes on its class path.
    pub fn java(&self) -> Command {
        let mut command = Command::new(self.tool("java"));
        command.env_remove("JAVA_TOOL_OPTIONS").arg("-cp").arg(self.probes());
        command
    }

    /// Logs safepoints and collections to `log`, in this JDK's way.
    pub fn log_flags(&self, log: &Path) -> Vec<String> {
        if self.version == 8 {
            vec![format!("-Xloggc:{}", log.display()), "-XX:+PrintGCApplicationStoppedTime".into()]
        } else {
            vec![format!("-Xlog:safepoint,gc:file={}", log.display())]
        }
    }

    /// The collectors that this JDK was built with.
    pub fn collectors(&self) -> &[Collector] {
        // The turn comes before the cell's own lock, here and below, or two tests could each wait for the other.
        let _turn = take_turn();
        self.collectors.get_or_init(|| {
            let starts = |collector: &Collector| {
                run(Command::new(self.tool("java")).args(collector.flags).args(["-Xmx64m", "-version"]))
                    .status
                    .success()
            };
            COLLECTORS.into_iter().filter(starts).collect()
        })
    }

    /// The class path of `probe-java/` and those of its `jdkN/` folders that this JDK is new enough for.
    pub fn probes(&self) -> &Path {
        let _turn = take_turn();
        self.probes.get_or_init(|| {
            let folders = (9..=self.version).map(|version| in_repository(&format!("probe-java/jdk{version}")));
            let folders = folders.chain([in_repository("probe-java")]).filter_map(|folder| fs::read_dir(folder).ok());
            let mut sources: Vec<_> = folders.flatten().map(|entry| entry.unwrap().path()).collect();
            sources.retain(|path| path.extension().is_some_and(|extension| extension == "java"));
            sources.sort();
            self.compile(&sources, &[])
        })
    }

    /// Compiles `sources`, once for each JDK and content, and returns the folder of classes.
    pub fn compile(&self, sources: &[PathBuf], javac_flags: &[&str]) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        (&self.banner, javac_flags).hash(&mut hasher);
        sources.iter().for_each(|source| fs::read(source).unwrap().hash(&mut hasher));
        let target = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let classes = target.join(format!("classes-{}-{:016x}", self.version, hasher.finish()));
        if !classes.exists() {
            let draft = tempfile::tempdir_in(target).unwrap();
            let mut javac = Command::new(self.tool("javac"));
            javac.args(["-J-XX:TieredStopAtLevel=1", "-g", "-encoding", "UTF-8", "-d"]).arg(draft.path());
            Finished::of(javac.args(javac_flags).args(sources)).success();
            // Another test process may have got there first.
            assert!(fs::rename(draft.path(), &classes).is_ok() || classes.exists());
        }
        classes
    }
}
