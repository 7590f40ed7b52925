//! Tells apart the JVMs that wrote to one file, one after another or taking turns.

use super::message::Message;
use super::piece::Piece;
use super::stamp::Stamp;
use crate::input::names::Names;

/// How many JVMs may take turns in one file.
const MOST_OPEN: usize = 64;

#[derive(Default)]
pub struct Pieces {
    pub source: String,
    /// Most recently written last.
    open: Vec<Piece>,
    closed: Vec<Piece>,
    /// The last message said that the file had been rotated, so a banner now is no new JVM.
    rotated: bool,
}

impl Pieces {
    pub fn new(source: &str) -> Self {
        Self { source: source.into(), ..Self::default() }
    }

    pub fn add(&mut self, stamp: &Stamp, message: &Message, text: &[u8], names: &mut Names) {
        let rotated = std::mem::replace(&mut self.rotated, *message == Message::Rotated);
        self.route(stamp, message, rotated).add(stamp, message, text, names);
    }

    /// The piece that a message continues, or a new one.
    fn route(&mut self, stamp: &Stamp, message: &Message, rotated: bool) -> &mut Piece {
        // One of the lines with which a JVM starts.
        let banner = match message {
            Message::Collector(_) | Message::Version(_) => true,
            Message::LegacyVersion(_) => !rotated,
            _ => false,
        };
        let by_vm_thread = message.is_by_vm_thread();
        let agree = |a: Option<u32>, b: Option<u32>| a.is_none() || b.is_none() || a == b;
        let find = |test: &dyn Fn(&Piece) -> bool| {
            self.open.iter().rposition(|piece| agree(piece.speaker, stamp.speaker) && test(piece))
        };
        let found = find(&|piece| stamp.id.is_none() || piece.writer == stamp.id || piece.banner_id == stamp.id)
            .or_else(|| find(&|piece| !banner && !stamp.id_is_pid && (!by_vm_thread || piece.writer.is_none())));
        let mut continued = false;
        if let Some(index) = found {
            self.open[index..].rotate_left(1);
            continued = self.open.last().is_some_and(|piece| !piece.ends_before(stamp, message, banner));
            if !continued {
                self.closed.extend(self.open.pop());
            }
        }
        if !continued {
            if self.open.len() == MOST_OPEN {
                self.closed.push(self.open.remove(0));
            }
            self.open.push(Piece::new(&self.source));
        }
        let piece = self.open.last_mut().expect("one was found or added");
        piece.speaker = piece.speaker.or(stamp.speaker);
        if banner {
            (piece.from_start, piece.banner_id) = (true, stamp.id);
        } else if by_vm_thread {
            piece.writer = piece.writer.or(stamp.id);
        }
        // The thread that starts the JVM is not the VM thread, so a number that both print is the pid.
        if stamp.id_is_pid || (by_vm_thread && stamp.id.is_some() && piece.banner_id == stamp.id) {
            (piece.facts.pid, piece.banner_id) = (stamp.id, stamp.id);
        }
        piece
    }

    /// Takes the safepoints read so far, but for those within `hold` of the latest line.
    pub fn take(&mut self, hold: Option<i64>) -> Vec<Piece> {
        let mut taken = std::mem::take(&mut self.closed);
        taken.extend(self.open.iter_mut().map(|piece| piece.take(hold)));
        taken.iter_mut().for_each(Piece::finish);
        taken
    }

    pub fn finish(mut self) -> Vec<Piece> {
        self.closed.append(&mut self.open);
        self.closed.iter_mut().for_each(Piece::finish);
        self.closed
    }
}
