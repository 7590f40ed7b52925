//! Reads logs and traces into the model. `docs/logs.md` is the manual.
//!
//! `source` cuts a file into blocks and `scan` finds what matters in each. `log` and `trace` put that together
//! into runs and recordings, `join` matches the one to the other, and `validate` holds them against each other.

mod align;
mod files;
mod follow;
mod join;
mod log;
mod runs;
mod scan;
mod source;
#[cfg(test)]
mod tests;
mod trace;
mod validate;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::follow::Follower;
use self::log::piece::{Piece, Pieces};
use self::scan::{Batch, Damage};
use self::source::Blocks;
use self::trace::{Recording, Segments};
use crate::failure::hinted;
use crate::model::Inputs;
use crate::units::counted;

const MS: i64 = 1_000_000;
const SECOND: i64 = 1_000_000_000;
/// Stamps are whole milliseconds, and so is the wall clock that they are compared by.
const STAMP_SLACK: i64 = 3 * MS;

/// Reads any mix of traces, logs, directories and `-`. It fails if none of them holds a trace or a safepoint.
pub fn read(paths: &[PathBuf]) -> Result<Inputs> {
    let files = files::find(paths)?;
    let mut progress = files::Progress::new(&files);
    let mut all = Everything::default();
    for file in &files {
        let raw: io::Result<source::Stream> = match file.metadata {
            Some(_) => File::open(&file.path).map(|file| Box::new(file) as _),
            None => Ok(Box::new(io::stdin())),
        };
        match raw.and_then(|raw| source::text(progress.watch(raw))) {
            Ok(text) => all.read(file.name(), file.named, text)?,
            Err(error) if file.named => return Err(error).context(format!("cannot read {}", file.name())),
            Err(error) => all.notes.push(format!("{} was not read: {error}.", file.name())),
        }
    }
    if all.barren.is_empty() {
        let directories: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        all.nothing_in = directories.join(", ");
    }
    all.finish()
}

/// Reads inputs that are in memory, each with its name.
#[cfg(any(test, fuzzing))]
pub fn read_bytes(inputs: &[(&str, &[u8])]) -> Result<Inputs> {
    let mut all = Everything::default();
    for (name, bytes) in inputs {
        all.read((*name).into(), true, source::text(*bytes)?)?;
    }
    all.finish()
}

/// The names of operations, each with a number that is the same in all inputs.
#[derive(Default)]
struct Names {
    names: Vec<String>,
    ids: HashMap<Vec<u8>, u16>,
}

impl Names {
    fn id(&mut self, name: &[u8]) -> Option<u16> {
        // A real JVM has a dozen, and comparing with those is faster than hashing.
        if let Some(id) = self.names.iter().take(24).position(|known| known.as_bytes() == name) {
            return Some(id as u16);
        }
        if let Some(&id) = self.ids.get(name) {
            return Some(id);
        }
        let id = u16::try_from(self.names.len()).ok().filter(|_| !name.is_empty())?;
        self.names.push(String::from_utf8_lossy(name).into_owned());
        self.ids.insert(name.to_vec(), id);
        Some(id)
    }
}

/// What one file has held so far.
#[derive(Default)]
struct Contents {
    pieces: Pieces,
    segments: Segments,
    lines: u64,
    damage: Damage,
    bad_json: Damage,
    unread_header: bool,
}

impl Contents {
    fn new(name: &str) -> Self {
        let mut contents = Self::default();
        (contents.pieces.source, contents.segments.source) = (name.into(), name.into());
        contents
    }

    fn read(&mut self, blocks: &mut Blocks, names: &mut Names) -> Result<()> {
        blocks.process(scan::scan, |batch: &mut Batch| {
            for (stamp, message) in &batch.messages {
                self.pieces.add(stamp, message, &batch.text, names);
            }
            for line in batch.records.drain(..) {
                self.segments.add(line, names);
            }
            self.damage.extend(std::mem::take(&mut batch.damage), self.lines);
            self.bad_json.extend(std::mem::take(&mut batch.bad_json), self.lines);
            self.lines += batch.lines;
            self.unread_header |= batch.unread_header;
        });
        if let Some(format) = self.segments.newer_format {
            let (name, known) = (&self.segments.source, ttsp::trace::FORMAT_VERSION);
            let fact = format!("{name} is a trace in format {format}, and this ttsp reads up to format {known}");
            return Err(hinted(fact, "upgrade ttsp to the version whose agent wrote it"));
        }
        Ok(())
    }
}

#[derive(Default)]
struct Everything {
    names: Names,
    pieces: Vec<Piece>,
    segments: Vec<Recording>,
    notes: Vec<String>,
    /// The named files that held no safepoint and no trace, each with its number of lines.
    barren: Vec<(String, u64)>,
    /// What to blame if nothing is found and no file was named.
    nothing_in: String,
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

    fn finish(mut self) -> Result<Inputs> {
        let (logs, strays) = log::merge::runs(self.pieces);
        let recordings = trace::recordings(self.segments);
        let flag = runs::flag_to_add(&strays);
        let lacks =
            |(name, lines): &(String, u64)| format!("{name} has no safepoint lines ({} read)", counted(*lines, "line"));
        runs::stray_notes(&strays, &mut self.notes);
        if logs.is_empty() && recordings.is_empty() {
            let mut lines: Vec<_> = self.barren.iter().map(lacks).collect();
            if lines.is_empty() {
                lines.push(format!("no trace and no safepoint lines in {}", self.nothing_in));
            }
            lines.append(&mut self.notes);
            return Err(hinted(lines.join("\n"), flag));
        }
        for barren in self.barren.iter().filter(|(name, _)| !logs.iter().any(|log| log.sources.contains(name))) {
            let remedy = match strays.iter().any(|stray| stray.sources[0] == barren.0 && !stray.pauses.is_empty()) {
                true if !logs.is_empty() => ", and its GC pauses fit none of the safepoints in the other logs".into(),
                _ if logs.is_empty() => format!(": {flag}"),
                _ => String::new(),
            };
            self.notes.push(format!("{}{remedy}.", lacks(barren)));
        }
        let runs = runs::build(logs, recordings, &self.names, &mut self.notes);
        Ok(Inputs { runs, notes: self.notes })
    }
}
