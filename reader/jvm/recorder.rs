//! Where one command's traces and logs go, and the JVM options that send them there.

use std::ffi::OsString;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result};

use super::library;
use crate::failure::hinted;

/// JDK 8 silently ignores all of an options variable that is this long.
const JDK8_VARIABLE_LIMIT: usize = 1024;

#[derive(clap::Args)]
pub struct Options {
    /// Where to keep what is recorded [default: a new temporary directory]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Ask for a cheap safepoint this often, to find stalls that a collection would only hit by luck
    #[arg(long, value_name = "INTERVAL", value_parser = agent_duration)]
    pub provoke: Option<Duration>,
}

/// The agent refuses anything shorter.
pub fn agent_duration(text: &str) -> Result<Duration, String> {
    let duration = ttsp::options::parse_duration(text)?;
    if duration < Duration::from_millis(1) { Err("use 1ms or more".into()) } else { Ok(duration) }
}

pub struct Recorder {
    pub dir: PathBuf,
    pub library: PathBuf,
    /// `dir`, spelled so that `-Xlog` and the agent take it literally.
    pub literal_dir: PathBuf,
    /// Starts the name of each file, which tells it from those of other commands in the same directory.
    prefix: String,
    provoke: Option<Duration>,
    is_temporary: bool,
}

impl Recorder {
    pub fn new(options: &Options) -> Result<Self> {
        let library = library::unpack()?;
        let dir = make_dir(options.out.as_deref()).map_err(|error| {
            let dir = options.out.clone().unwrap_or_else(env::temp_dir);
            hinted(format!("cannot write to {}: {error}", dir.display()), "name another directory with --out")
        })?;
        let literal_dir = literal(&dir, &library)?;
        let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S");
        let prefix = format!("{now}-{:04x}-", RandomState::new().hash_one(()) as u16);
        Ok(Self { dir, library, literal_dir, prefix, provoke: options.provoke, is_temporary: options.out.is_none() })
    }

    pub fn trace_name(&self, pid: &str) -> String {
        format!("{}{pid}.ndjson", self.prefix)
    }

    pub fn agent_options(&self, trace: &Path) -> String {
        let provoke = self.provoke.map(|interval| format!(",provoke={}ns", interval.as_nanos()));
        format!("{}{}", trace.display(), provoke.unwrap_or_default())
    }

    /// Makes every JVM that `command` starts, however indirectly, record itself.
    pub fn apply_to(&self, command: &mut Command) {
        let trace = self.literal_dir.join(self.trace_name("%p"));
        let agent = format!("-agentpath:{}={}", self.library.display(), self.agent_options(&trace));
        let (mut name, mut value) = prepend("JAVA_TOOL_OPTIONS", &agent);
        if value.len() >= JDK8_VARIABLE_LIMIT {
            (name, value) = prepend("_JAVA_OPTIONS", &agent);
        }
        command.env(name, value);

        // JDK 8 refuses to start with -Xlog, and does not read this variable.
        let log = self.literal_dir.join(format!("{}%p.log", self.prefix));
        let log = format!("-Xlog:safepoint,gc:file=\"{}\":time,uptimenanos,pid,level,tags", log.display());
        let (name, value) = prepend("JDK_JAVA_OPTIONS", &log);
        command.env(name, value);
    }

    /// What has been recorded so far, rotated files included.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.dir).with_context(|| self.dir.display().to_string())? {
            let entry = entry?;
            let is_ours = entry.file_name().as_encoded_bytes().starts_with(self.prefix.as_bytes());
            if is_ours && entry.metadata().is_ok_and(|metadata| has_content(&entry.path(), metadata.len())) {
                files.push(entry.path());
            }
        }
        files.sort();
        Ok(files)
    }

    /// Tells the user where [`Self::files`] are.
    pub fn whereabouts(&self) -> String {
        let files = if self.is_temporary { self.dir.clone() } else { self.dir.join(format!("{}*", self.prefix)) };
        format!("recorded in {}", files.display())
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if self.is_temporary {
            // Fails, as it should, unless nothing was recorded.
            let _ = fs::remove_dir(&self.dir);
        }
    }
}

/// The log of a JVM that met no safepoint has a line or two, and a report would take it for one that lacks a flag.
fn has_content(file: &Path, length: u64) -> bool {
    let is_short_log = length < 4096 && file.extension().is_some_and(|extension| extension == "log");
    if is_short_log { fs::read_to_string(file).is_ok_and(|log| log.contains("[safepoint")) } else { length > 0 }
}

fn make_dir(out: Option<&Path>) -> io::Result<PathBuf> {
    let Some(dir) = out else {
        let private = fs::Permissions::from_mode(0o700);
        return Ok(tempfile::Builder::new().prefix("ttsp-").permissions(private).tempdir()?.keep());
    };
    fs::create_dir_all(dir)?;
    // Better to fail now than in each JVM.
    tempfile::tempfile_in(dir)?;
    path::absolute(dir)
}

/// Their option syntaxes have no escape for these characters, so a link beside the library stands in for such a path.
fn literal(dir: &Path, library: &Path) -> Result<PathBuf> {
    if dir.to_str().is_some_and(|dir| !dir.contains(['"', '%'])) {
        return Ok(dir.into());
    }
    let mut hasher = DefaultHasher::new();
    dir.hash(&mut hasher);
    let link = library.with_file_name(format!("out-{:016x}", hasher.finish()));
    match symlink(dir, &link) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error).context(link.display().to_string()),
        _ => Ok(link),
    }
}

/// The user's own options come last, where they win.
fn prepend(variable: &'static str, option: &str) -> (&'static str, OsString) {
    let mut value = OsString::from(format!("'{}'", option.replace('\'', r#"'"'"'"#)));
    if let Some(own) = env::var_os(variable) {
        value.push(" ");
        value.push(own);
    }
    (variable, value)
}
