//! A line on the terminal that counts the bytes read, once reading has taken long enough to wonder.

use std::fs::Metadata;
use std::io::{self, IsTerminal, Read};
use std::time::{Duration, Instant};

use super::files::Found;

pub struct Progress {
    total: Option<u64>,
    done: u64,
    due: Option<Instant>,
    shown: bool,
}

impl Progress {
    pub fn new(files: &[Found]) -> Self {
        let total = files.iter().map(|file| file.metadata.as_ref().filter(|m| m.is_file()).map(Metadata::len)).sum();
        let due = io::stderr().is_terminal().then(|| Instant::now() + Duration::from_millis(500));
        Self { total, done: 0, due, shown: false }
    }

    pub fn watch<'a>(&'a mut self, inner: impl Read + Send + 'a) -> impl Read + Send + 'a {
        Watched { progress: self, inner }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown {
            eprint!("\r\x1b[K");
        }
    }
}

struct Watched<'a, R> {
    progress: &'a mut Progress,
    inner: R,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, progress) = (self.inner.read(buffer)?, &mut *self.progress);
        progress.done += count as u64;
        if progress.due.is_some_and(|due| Instant::now() >= due) {
            let of = progress.total.map_or(String::new(), |total| format!(" of {}", total / 1_000_000));
            eprint!("\rttsp: read {}{of} MB\x1b[K", progress.done / 1_000_000);
            progress.due = Some(Instant::now() + Duration::from_millis(100));
            progress.shown = true;
        }
        Ok(count)
    }
}
