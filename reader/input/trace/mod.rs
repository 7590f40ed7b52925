//! The agent's traces: `line` reads a record, and here the segments of files are put together into recordings.

mod line;
mod recording;

use ttsp::trace::Header;

pub use self::line::{Line, parse};
pub use self::recording::{Recording, Timed};
use super::names::Names;

/// The segments of one file. It has several if traces were concatenated.
#[derive(Default)]
pub struct Segments {
    pub source: String,
    pub segments: Vec<Recording>,
    pub newer_format: Option<u32>,
}

impl Segments {
    pub fn add(&mut self, line: Line, names: &mut Names) {
        let start = |header| Recording::new(&self.source, header);
        match line {
            Line::Newer(format) => self.newer_format = Some(format),
            Line::Header(header) => self.segments.push(start(*header)),
            line => {
                if self.segments.is_empty() && matches!(line, Line::Safepoint(_)) {
                    self.segments.push(start(Header::default()));
                }
                if let Some(segment) = self.segments.last_mut() {
                    segment.add(line, names);
                }
            }
        }
    }
}

/// Segments may come in any order, and more than once.
pub fn recordings(mut segments: Vec<Recording>) -> Vec<Recording> {
    fn key(segment: &Recording) -> (&str, Option<u64>, u64) {
        let headless = segment.header.recording.is_empty();
        let first = segment.safepoints.first().filter(|_| headless).map(|safepoint| safepoint.total_ns);
        (&segment.header.recording, first, segment.header.segment)
    }
    segments.sort_by(|a, b| key(a).cmp(&key(b)).then(b.lines.cmp(&a.lines)));
    segments.dedup_by(|a, b| key(a) == key(b));
    let mut recordings: Vec<Recording> = Vec::new();
    for mut segment in segments {
        let id = &segment.header.recording;
        match recordings.last_mut().filter(|last| !id.is_empty() && last.header.recording == *id) {
            Some(recording) => recording.append(segment),
            None => {
                segment.missing_segments = segment.header.segment;
                recordings.push(segment);
            }
        }
    }
    recordings.iter_mut().for_each(Recording::settle);
    recordings
}
