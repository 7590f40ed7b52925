//! One file that is being followed, under whatever name it has by now.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::pipe::Pipe;
use crate::input::contents::Contents;
use crate::input::files::Found;
use crate::input::log::piece::Piece;
use crate::input::names::Names;
use crate::input::source::{self, Blocks};
use crate::input::trace::Recording;

/// How many of a file's first bytes are kept, to know a copy of it or a new start.
const HEAD: usize = 1024;

pub struct Tail {
    /// Keeping it open stops the system from giving its identity to another file. Absent for a pipe.
    file: Option<File>,
    /// Absent if the file is known but not to be read.
    blocks: Option<Blocks<'static>>,
    contents: Contents,
    head: Vec<u8>,
    length: u64,
    pub changed: SystemTime,
    damage_told: bool,
}

fn head_of(file: &File) -> io::Result<Vec<u8>> {
    let mut head = vec![0; HEAD];
    let length = file.read_at(&mut head, 0)?;
    head.truncate(length);
    Ok(head)
}

fn growing(text: source::Stream<'static>) -> Option<Blocks<'static>> {
    let mut blocks = Blocks::new(text);
    blocks.growing = true;
    Some(blocks)
}

impl Tail {
    pub fn open(found: &Found) -> io::Result<Self> {
        let (contents, changed) = (Contents::new(&found.name()), SystemTime::UNIX_EPOCH);
        let mut tail =
            Self { file: None, blocks: None, contents, head: Vec::new(), length: 0, changed, damage_told: false };
        if found.metadata.as_ref().is_some_and(|metadata| metadata.is_file()) {
            let file = File::open(&found.path)?;
            (tail.head, tail.blocks) = (head_of(&file)?, growing(source::text(file.try_clone()?)?));
            tail.file = Some(file);
        } else {
            tail.blocks = growing(Box::new(Pipe::new(found.metadata.as_ref().map(|_| found.path.clone()))));
        }
        Ok(tail)
    }

    pub fn is_copy_of(&self, known: &Self) -> bool {
        known.head.len() >= 64 && self.head.starts_with(&known.head)
    }

    pub fn ignore(&mut self) {
        self.blocks = None;
    }

    /// The trace records read since the last call.
    pub fn take_segments(&mut self) -> Vec<Recording> {
        let all = &mut self.contents.segments.segments;
        let next = all.last().map(Recording::continuation);
        let mut taken = std::mem::replace(all, next.into_iter().collect());
        taken.retain(|segment| {
            segment.span.is_some() || segment.lost > 0 || !segment.names.is_empty() || !segment.evidence.is_empty()
        });
        taken
    }

    /// The log's safepoints read since the last call, but for those within `hold` of its latest line.
    pub fn take_pieces(&mut self, hold: Option<Duration>) -> Vec<Piece> {
        self.contents.pieces.take(hold.map(|hold| hold.as_nanos() as i64))
    }

    pub fn read(&mut self, names: &mut Names, notes: &mut Vec<String>) -> Result<()> {
        let name = self.contents.pieces.source.clone();
        if let Some(file) = self.file.as_mut().filter(|_| self.blocks.is_some()) {
            let (metadata, head) = (file.metadata()?, head_of(file)?);
            if metadata.len() < self.length || !head.starts_with(&self.head) {
                // It was emptied and is being written again.
                if head.len() < 4 {
                    return Ok(());
                }
                io::Seek::rewind(file)?;
                self.blocks = growing(source::text(file.try_clone()?).with_context(|| format!("cannot read {name}"))?);
            } else if metadata.len() == self.length {
                return Ok(());
            }
            (self.head, self.length, self.changed) = (head, metadata.len(), metadata.modified()?);
        }
        let Some(blocks) = &mut self.blocks else { return Ok(()) };
        let lines = self.contents.lines;
        self.contents.read(blocks, names)?;
        if self.file.is_none() && self.contents.lines > lines {
            self.changed = SystemTime::now();
        }
        if let Some(error) = blocks.error.take() {
            notes.push(format!("{name} could be read only up to line {}: {error}.", self.contents.lines));
        }
        if let Some((line, text)) = self.contents.damage.first.as_ref().filter(|_| !self.damage_told) {
            notes.push(format!("{name}: skipping damaged records. The first is on line {line}: {text}"));
            self.damage_told = true;
        }
        Ok(())
    }
}
