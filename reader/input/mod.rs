//! Reads logs and traces into the model. `docs/logs.md` is the manual.
//!
//! 1. `files` lists the files, `source` cuts each into blocks, and `scan` finds what matters in each block.
//! 2. `log` strings a log's lines into one `Piece` for each JVM run, and `trace` the records into a `Recording`.
//! 3. `join` finds the log of each recording, holds the two against each other, and makes one `Run` of them.
//!
//! `follow` takes the first two steps again and again, on files that grow.

mod clock;
mod contents;
mod files;
mod follow;
mod join;
mod log;
mod names;
mod notes;
mod progress;
mod scan;
mod source;
#[cfg(test)]
mod tests;
mod trace;

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};

use self::contents::Contents;
pub use self::follow::Follower;
use self::log::piece::Piece;
use self::names::Names;
use self::progress::Progress;
use self::source::Blocks;
use self::trace::{Recording, Segments};
use crate::failure::hinted;
use crate::model::Inputs;
use crate::units::counted;

/// Reads any mix of traces, logs, directories and `-`. It fails if none of them holds a trace or a safepoint.
pub fn read(paths: &[PathBuf]) -> Result<Inputs> {
    let files = files::find(paths)?;
    let mut progress = Progress::new(&files);
    let mut all = Everything::default();
    for file in &files {
        let raw: io::Result<source::Stream> = match file.metadata {
            Some(_) => File::open(&file.path).map(|file| Box::new(file) as _),
            None => Ok(Box::new(io::stdin())),
        };
        match raw.and_then(|raw| source::text(progress.watch(raw))) {
            Ok(text) => all.read(file.name(), file.named, text)?,
            Err(error) if file.named => return Err(error).context(format!("cannot read {}", file.name())),
            Err(error) => {
                all.denied |= error.kind() == io::ErrorKind::PermissionDenied;
                all.notes.push(format!("{} was not read: {error}.", file.name()));
            }
        }
    }
    all.finish(paths)
}

/// Reads inputs that are in memory, each with its name.
#[cfg(any(test, fuzzing))]
pub fn read_bytes(inputs: &[(&str, &[u8])]) -> Result<Inputs> {
    let mut all = Everything::default();
    for (name, bytes) in inputs {
        all.read((*name).into(), true, source::text(*bytes)?)?;
    }
    all.finish(&[])
}

/// What all the files have held so far.
#[derive(Default)]
struct Everything {
    names: Names,
    pieces: Vec<Piece>,
    segments: Vec<Recording>,
    notes: Vec<String>,
    /// The named files that held no safepoint and no trace, each with its number of lines.
    barren: Vec<(String, u64)>,
    /// A file in a directory was not ours to read.
    denied: bool,
}

impl Everything {
    fn read(&mut self, name: String, named: bool, text: impl Read + Send) -> Result<()> {
        let (mut blocks, mut contents) = (Blocks::new(Box::new(text)), Contents::new(&name));
        contents.read(&mut blocks, &mut self.names)?;
        let Contents { pieces, segments: Segments { mut segments, .. }, lines, mut damage, bad_json, unread_header } =
            contents;
        let mut pieces = pieces.finish();
        let useful = !segments.is_empty() || pieces.iter().any(|piece| !piece.safepoints.is_empty());
        if !segments.is_empty() {
            damage.extend(bad_json, 0);
        }
        if unread_header && segments.is_empty() {
            self.notes.push(format!(
                "{name} looks like a trace that was rewritten. One needs a JSON object a line, with whole numbers."
            ));
        }
        if let Some(error) = blocks.error {
            self.notes.push(format!("{name} could be read only up to line {lines}: {error}."));
        }
        if let Some((line, text)) = damage.first.filter(|_| useful || named) {
            let records = counted(damage.count, "damaged record");
            self.notes.push(format!("{name}: skipped {records}. The first is on line {line}: {text}"));
        }
        if blocks.long_lines > 0 && (useful || named) {
            let (lines, limit) = (counted(blocks.long_lines, "line"), source::LINE_LIMIT >> 20);
            self.notes.push(format!("{name}: skipped {lines} longer than {limit} MiB."));
        }
        if named && !useful {
            self.barren.push((name, lines));
        }
        self.pieces.append(&mut pieces);
        self.segments.append(&mut segments);
        Ok(())
    }

    /// `paths` are what the user asked for.
    fn finish(mut self, paths: &[PathBuf]) -> Result<Inputs> {
        let (logs, strays) = log::merge::runs(self.pieces);
        let recordings = trace::recordings(self.segments);
        let flag = notes::flag_to_add(&strays);
        let lacks =
            |(name, lines): &(String, u64)| format!("{name} has no safepoint lines ({} read)", counted(*lines, "line"));
        notes::on_timeouts(&strays, &mut self.notes);
        if logs.is_empty() && recordings.is_empty() {
            let mut lines: Vec<_> = self.barren.iter().map(lacks).collect();
            if lines.is_empty() {
                let directories: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
                lines.push(format!("no trace and no safepoint lines in {}", directories.join(", ")));
            }
            lines.append(&mut self.notes);
            let remedy =
                if self.denied { "only the JVM's user can read a trace: run ttsp as that user" } else { &flag };
            return Err(hinted(lines.join("\n"), remedy));
        }
        for barren in self.barren.iter().filter(|(name, _)| !logs.iter().any(|log| log.sources.contains(name))) {
            let remedy = match strays.iter().any(|stray| stray.sources[0] == barren.0 && !stray.pauses.is_empty()) {
                true if !logs.is_empty() => ", and its GC pauses fit none of the safepoints in the other logs".into(),
                _ if logs.is_empty() => format!(": {flag}"),
                _ => String::new(),
            };
            self.notes.push(format!("{}{remedy}.", lacks(barren)));
        }
        logs.iter().for_each(|log| notes::on_log(log, &mut self.notes));
        recordings.iter().for_each(|recording| notes::on_recording(recording, &mut self.notes));
        let mut runs = join::runs(logs, recordings, &mut self.notes);
        runs.iter_mut().for_each(|run| self.names.hand_over(run));
        runs.sort_by_key(|run| {
            let start = run.span.and_then(|span| run.unix_ns(span.first_ns));
            (start.is_none(), start, run.sources.first().cloned())
        });
        Ok(Inputs { runs, notes: self.notes })
    }
}
