//! Unpacks the agent library that the binary embeds.

use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, path};

use anyhow::{Context, Result, ensure};
use rustix::process::geteuid;
use tempfile::NamedTempFile;

use crate::failure::hinted;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.bin"));
const _: () = assert!(cfg!(clippy) || !LIBRARY.is_empty(), "build.rs skips the agent only under Clippy");

/// The library's absolute path, in the user's cache or, for a user without one, the temporary directory.
pub fn unpack() -> Result<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    // `-agentpath` ends the library's path at the first `=`.
    let cache = cache.filter(|cache| cache.to_str().is_some_and(|cache| !cache.contains('=')));
    // Under `sudo -E` the cache is another user's, who could swap the library.
    let cache = cache.filter(|cache| cache.ancestors().find_map(|dir| fs::metadata(dir).ok()).is_some_and(is_ours));
    if let Some(Ok(library)) = cache.map(|cache| unpack_under(&cache.join("ttsp"))) {
        return Ok(library);
    }
    unpack_in_temp(&path::absolute(env::temp_dir())?).map_err(|error| {
        hinted(format!("cannot unpack the agent: {error:#}"), "set XDG_CACHE_HOME to a directory of your own")
    })
}

/// Unpacks into a temporary directory that other users share.
pub fn unpack_in_temp(temp: &Path) -> Result<PathBuf> {
    unpack_under(&temp.join(format!("ttsp-{}", geteuid().as_raw())))
}

fn is_ours(metadata: fs::Metadata) -> bool {
    metadata.is_dir() && metadata.uid() == geteuid().as_raw()
}

fn unpack_under(root: &Path) -> Result<PathBuf> {
    let dir = root.join(concat!(env!("CARGO_PKG_VERSION"), "-", env!("TTSP_AGENT_HASH")));
    for dir in [root, &dir] {
        DirBuilder::new().recursive(true).mode(0o755).create(dir).with_context(|| dir.display().to_string())?;
        let metadata = fs::symlink_metadata(dir)?;
        ensure!(metadata.mode() & 0o022 == 0 && is_ours(metadata), "others can write to {}", dir.display());
    }
    let library = dir.join(env!("TTSP_AGENT_NAME"));
    if !fs::read(&library).is_ok_and(|bytes| bytes == LIBRARY) {
        // Never written in place: a running JVM may have the file mapped.
        let mut file = NamedTempFile::new_in(&dir)?;
        file.write_all(LIBRARY)?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        file.persist(&library)?;
    }
    Ok(library)
}
