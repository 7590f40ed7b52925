//! What can be learnt about another process without disturbing it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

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
        let process = if cfg!(target_os = "macos") { Self::from_lsof(pid) } else { Self::from_proc(pid) };
        process.with_context(|| format!("cannot inspect process {pid}"))
    }

    fn from_proc(pid: i32) -> Result<Self> {
        let dir = PathBuf::from(format!("/proc/{pid}"));
        let text = |name| fs::read(dir.join(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let status = text("status")?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("").split_whitespace();
        let tgid = field("Tgid:").next().unwrap_or_default();
        anyhow::ensure!(tgid == pid.to_string(), "it is a thread of process {tgid}");

        let maps = text("maps")?;
        let mapped: Vec<_> = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..])).collect();
        let root = dir.join("root");
        let perf_data = read_perf_data(&root, &mapped);
        let caught = u64::from_str_radix(field("SigCgt:").next().unwrap_or_default(), 16)?;
        let mut names =
            fs::read_dir(dir.join("task"))?.filter_map(|task| fs::read(task.ok()?.path().join("comm")).ok());
        // Early builds of JDK 8 do not name their threads.
        let has_started = names.any(|name| name.starts_with(b"Signal Dispatch")) || has_started(&perf_data);
        Ok(Self {
            uid: field("Uid:").nth(1).unwrap_or_default().parse()?,
            own_pid: field("NSpid:").last().map_or(Ok(pid), str::parse)?,
            root,
            temp: "/tmp".into(),
            is_stopped: matches!(field("State:").next(), Some("T" | "t")),
            is_hotspot: is_hotspot(&mapped),
            handles_quit: has_started && caught & (1 << (libc::SIGQUIT - 1)) != 0,
            perf_data,
            command_line: [fs::read(dir.join("cmdline"))?, fs::read(dir.join("environ"))?].concat(),
        })
    }

    /// macOS shows no signal handlers, so the JVM's own counters have to vouch for it.
    fn from_lsof(pid: i32) -> Result<Self> {
        let output =
            Command::new("/usr/sbin/lsof").args(["-a", "-d", "txt", "-Fun", "-p", &pid.to_string()]).output()?;
        let output = String::from_utf8_lossy(&output.stdout);
        let mapped: Vec<_> = output.lines().filter_map(|line| line.strip_prefix('n')).collect();
        let perf_data = read_perf_data(Path::new("/"), &mapped);
        let temp = perf_data_path(&mapped).and_then(|path| path.ancestors().nth(2));
        Ok(Self {
            uid: output.lines().find_map(|line| line.strip_prefix('u')).context("lsof shows nothing")?.parse()?,
            own_pid: pid,
            root: "/".into(),
            temp: temp.map_or_else(std::env::temp_dir, Path::to_owned),
            is_stopped: false,
            is_hotspot: is_hotspot(&mapped),
            handles_quit: has_started(&perf_data)
                && !["-Xrs", "+ReduceSignalUsage"].iter().any(|flag| after(&perf_data, flag).is_some()),
            perf_data,
            command_line: Vec::new(),
        })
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
