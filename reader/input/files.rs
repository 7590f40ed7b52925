//! From the paths that the user gave to the files to read.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Large files that lie beside logs and never hold one.
const NEVER_LOGS: [&str; 6] = ["hprof", "jfr", "jar", "class", "so", "dylib"];

/// A device and an inode, which are the same under every name of a file. `None` for standard input.
pub type Identity = Option<(u64, u64)>;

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

    pub fn identity(&self) -> Identity {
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
