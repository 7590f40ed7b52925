//! From the paths that the user gave to the files to read.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, IsTerminal, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Large files that lie beside logs and never hold one.
const NEVER_LOGS: [&str; 6] = ["hprof", "jfr", "jar", "class", "so", "dylib"];

pub struct Found {
    pub path: PathBuf,
    /// Named by the user, not merely present in a directory.
    pub named: bool,
    /// Absent for standard input.
    pub metadata: Option<Metadata>,
}

impl Found {
    pub fn name(&self) -> String {
        if self.metadata.is_some() { self.path.display().to_string() } else { "standard input".into() }
    }

    /// The same under every name of the file.
    pub fn identity(&self) -> Option<(u64, u64)> {
        self.metadata.as_ref().map(|metadata| (metadata.dev(), metadata.ino()))
    }
}

/// Each file once, however often and under whatever names it was given.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            found.push(Found { path: path.clone(), named: true, metadata: None });
            continue;
        }
        let context = || format!("cannot read {}", path.display());
        let metadata = fs::metadata(path).with_context(context)?;
        if metadata.is_dir() {
            list(path, true, &mut found).with_context(context)?;
        } else {
            found.push(Found { path: path.clone(), named: true, metadata: Some(metadata) });
        }
    }
    let mut seen = HashSet::new();
    found.retain(|file| seen.insert(file.identity()));
    Ok(found)
}

pub fn list(directory: &Path, recurse: bool, found: &mut Vec<Found>) -> io::Result<()> {
    let mut entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if hidden || path.extension().is_some_and(|extension| NEVER_LOGS.iter().any(|never| extension == *never)) {
            continue;
        }
        if recurse && entry.file_type()?.is_dir() {
            list(&path, true, found)?;
        } else if let Some(metadata) = fs::metadata(&path).ok().filter(Metadata::is_file) {
            found.push(Found { path, named: false, metadata: Some(metadata) });
        }
    }
    Ok(())
}

/// What the members of a rotated set have in common: `gc.log` for `gc.log.3.gz`, `out` for `out.7.ndjson`.
pub fn family(name: &str) -> &str {
    let mut name = name;
    while let Some((stem, suffix)) = name.rsplit_once('.') {
        let number = suffix.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        if !number && !matches!(suffix, "gz" | "zst" | "current" | "ndjson") {
            break;
        }
        name = stem;
    }
    name
}

/// A line on the terminal that counts the bytes read, once reading has taken long enough to wonder.
pub struct Progress {
    total: Option<u64>,
    done: u64,
    due: Option<Instant>,
    shown: bool,
}

impl Progress {
    pub fn new(files: &[Found]) -> Self {
        let total = files.iter().map(|file| file.metadata.as_ref().filter(|m| m.is_file()).map(Metadata::len)).sum();
        let due = io::stderr().is_terminal().then(|| Instant::now() + Duration::from_millis(500));
        Self { total, done: 0, due, shown: false }
    }

    pub fn watch<'a>(&'a mut self, inner: impl Read + Send + 'a) -> impl Read + Send + 'a {
        Watched(self, inner)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown {
            eprint!("\r\x1b[K");
        }
    }
}

struct Watched<'a, R>(&'a mut Progress, R);

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, progress) = (self.1.read(buffer)?, &mut *self.0);
        progress.done += count as u64;
        if progress.due.is_some_and(|due| Instant::now() >= due) {
            let of = progress.total.map_or(String::new(), |total| format!(" of {}", total / 1_000_000));
            eprint!("\rttsp: read {}{of} MB\x1b[K", progress.done / 1_000_000);
            progress.due = Some(Instant::now() + Duration::from_millis(100));
            progress.shown = true;
        }
        Ok(count)
    }
}
