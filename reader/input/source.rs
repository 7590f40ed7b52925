//! Turns a file into blocks of whole lines, and spreads the work on those blocks over the CPUs.

use std::io::{self, Cursor, Read};
use std::sync::{Condvar, Mutex};
use std::thread;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Of a longer line, only the end is read.
pub const LINE_LIMIT: usize = 1 << 20;
/// Small enough to stay in a CPU's cache between the copy and the scan.
const BLOCK: usize = 256 << 10;
/// Reading and folding are serial, so more threads would only wait.
const MOST_THREADS: usize = 6;

pub type Stream<'a> = Box<dyn Read + Send + 'a>;

/// Undoes compression and UTF-16.
pub fn text<'a>(mut raw: impl Read + Send + 'a) -> io::Result<Stream<'a>> {
    let mut magic = Vec::new();
    raw.by_ref().take(4).read_to_end(&mut magic)?;
    let raw = Cursor::new(magic.clone()).chain(raw);
    let refuse = |kind| Err(io::Error::other(format!("it is a {kind} file; unpack it, or pipe its text to `-`")));
    let bytes: Stream<'a> = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(raw)),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(raw)?),
        [b'P', b'K', 3, 4] => return refuse("zip"),
        [b'B', b'Z', b'h', _] => return refuse("bzip2"),
        [0xfd, b'7', b'z', b'X'] => return refuse("xz"),
        _ => Box::new(raw),
    };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

pub struct Blocks<'a> {
    stream: Stream<'a>,
    /// The start of a line whose end has not been read.
    rest: Vec<u8>,
    /// `rest` has lost its start, and was counted.
    cut: bool,
    /// The stream may grow, so a last line without an end is held back.
    pub growing: bool,
    pub long_lines: u64,
    pub error: Option<io::Error>,
}

impl<'a> Blocks<'a> {
    pub fn new(stream: Stream<'a>) -> Self {
        Self { stream, rest: Vec::new(), cut: false, growing: false, long_lines: 0, error: None }
    }

    /// Puts the next lines at the start of `buffer` and returns their length, which is 0 at the end.
    fn next(&mut self, buffer: &mut Vec<u8>) -> usize {
        let mut filled = self.rest.len();
        buffer.resize(buffer.len().max(filled), 0);
        buffer[..filled].copy_from_slice(&self.rest);
        self.rest.clear();
        loop {
            let start = filled;
            buffer.resize(buffer.len().max(start + BLOCK), 0);
            filled += self.fill(&mut buffer[start..start + BLOCK]);
            let fresh = &buffer[start..filled];
            let length = start + memchr::memchr2(b'\n', b'\r', fresh).unwrap_or(fresh.len());
            // logrotate's copytruncate leaves a hole of NULs, which is no line.
            if length > LINE_LIMIT && !self.cut && buffer[0] != 0 {
                self.long_lines += 1;
                self.cut = true;
            }
            let end = match memchr::memrchr2(b'\n', b'\r', fresh) {
                Some(last) => start + last + 1,
                None if fresh.is_empty() && self.growing => 0,
                None if fresh.is_empty() => filled,
                None => {
                    if filled > LINE_LIMIT {
                        buffer.copy_within(filled - 4096..filled, 0);
                        filled = 4096;
                    }
                    continue;
                }
            };
            self.cut &= end == 0;
            self.rest.extend_from_slice(&buffer[end..filled]);
            return end;
        }
    }

    fn fill(&mut self, buffer: &mut [u8]) -> usize {
        let mut filled = 0;
        while filled < buffer.len() && self.error.is_none() {
            match self.stream.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.error = Some(error),
            }
        }
        filled
    }

    /// Runs `scan` on several blocks at once, and `fold` on the results in the order of the blocks.
    pub fn process<B: Default>(&mut self, scan: impl Fn(&[u8], &mut B) + Sync, mut fold: impl FnMut(&mut B) + Send) {
        // A small file is over before threads would have started.
        let (mut buffer, mut batch) = (Vec::new(), B::default());
        for _ in 0..4 {
            let length = self.next(&mut buffer);
            if length == 0 {
                return;
            }
            scan(&buffer[..length], &mut batch);
            fold(&mut batch);
        }
        // Each block is numbered as it is read, and waits for that number's turn to be folded.
        let source = Mutex::new(Numbered { inner: self, next: 0 });
        let (sink, turn) = (Mutex::new(Numbered { inner: fold, next: 0 }), Condvar::new());
        let work = || -> Option<()> {
            let (mut buffer, mut batch) = (Vec::new(), B::default());
            let _wake = WakeOnPanic { sink: &sink, turn: &turn };
            loop {
                let mut source = source.lock().ok()?;
                let (length, number) = (source.inner.next(&mut buffer), source.next);
                if length == 0 {
                    return None;
                }
                source.next += 1;
                drop(source);
                scan(&buffer[..length], &mut batch);
                let mut sink = turn.wait_while(sink.lock().ok()?, |sink| sink.next < number).ok()?;
                (sink.inner)(&mut batch);
                sink.next = sink.next.saturating_add(1);
                drop(sink);
                turn.notify_all();
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS) {
                scope.spawn(work);
            }
            work();
        });
    }
}

/// One end of the work, and the number of the block that it takes next.
struct Numbered<T> {
    inner: T,
    next: u64,
}

/// Lets the other workers past the turn of one that panicked, so that the panic is seen and not a hang.
struct WakeOnPanic<'a, F> {
    sink: &'a Mutex<Numbered<F>>,
    turn: &'a Condvar,
}

impl<F> Drop for WakeOnPanic<'_, F> {
    fn drop(&mut self) {
        if thread::panicking() {
            if let Ok(mut sink) = self.sink.lock() {
                sink.next = u64::MAX;
            }
            self.turn.notify_all();
        }
    }
}
