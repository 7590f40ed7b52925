//! Where a result goes: a stream, in colour if it is a terminal, or a file.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anyhow::Context;

use crate::{Status, failure};

pub struct Output<'a> {
    pub out: &'a mut dyn Write,
    /// It is a terminal that wants colour.
    pub colour: bool,
}

pub fn to_stream(stream: impl RawStream, write: impl FnOnce(Output) -> io::Result<()>) -> io::Result<()> {
    let colour = AutoStream::choice(&stream) != ColorChoice::Never;
    buffered(stream, colour, write)
}

pub fn buffered(out: impl Write, colour: bool, write: impl FnOnce(Output) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    write(Output { out: &mut out, colour })?;
    out.flush()
}

/// Whoever reads the file sees the old one or the new one, never part of either.
pub fn to_file(path: &Path, write: impl FnOnce(Output) -> io::Result<()>) -> anyhow::Result<()> {
    let replace = || {
        // A device or a pipe cannot be replaced, and a link should not be.
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return buffered(fs::File::create(path)?, false, write);
        }
        let target = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let mode = existing.map_or(0o666, |existing| existing.mode());
        let mut builder = tempfile::Builder::new();
        builder.prefix(".ttsp-").permissions(fs::Permissions::from_mode(mode));
        let draft = builder.tempfile_in(target.parent().unwrap_or(&target))?;
        buffered(draft.as_file(), false, write)?;
        draft.persist(&target).map(drop).map_err(io::Error::from)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// A reader that stops early must not turn a failure into a pass.
pub fn keep_status(status: Status, written: io::Result<()>) -> anyhow::Result<Status> {
    match written.map_err(anyhow::Error::from) {
        Err(error) if !failure::is_broken_pipe(&error) => Err(error),
        _ => Ok(status),
    }
}
