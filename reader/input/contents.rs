//! What one file has held so far. Any file may hold both log lines and trace records.

use anyhow::Result;
use ttsp::trace::FORMAT_VERSION;

use super::log::pieces::Pieces;
use super::names::Names;
use super::scan::{self, Batch, Damage};
use super::source::Blocks;
use super::trace::Segments;
use crate::failure::hinted;

#[derive(Default)]
pub struct Contents {
    pub pieces: Pieces,
    pub segments: Segments,
    pub lines: u64,
    pub damage: Damage,
    pub bad_json: Damage,
    pub unread_header: bool,
}

impl Contents {
    pub fn new(name: &str) -> Self {
        Self {
            pieces: Pieces::new(name),
            segments: Segments { source: name.into(), ..Segments::default() },
            ..Self::default()
        }
    }

    pub fn read(&mut self, blocks: &mut Blocks, names: &mut Names) -> Result<()> {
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
            let (name, known) = (&self.segments.source, FORMAT_VERSION);
            let fact = format!("{name} is a trace in format {format}, and this ttsp reads up to format {known}");
            return Err(hinted(fact, "upgrade ttsp to the version whose agent wrote it"));
        }
        Ok(())
    }
}
