//! A pipe that reads as empty, and does not block, while its writer is silent.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use crossbeam_channel::Receiver;

use crate::input::source;

pub struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: io::Cursor<Vec<u8>>,
}

impl Pipe {
    const CHUNK: usize = 64 << 10;

    /// Standard input, if there is no path.
    pub fn new(path: Option<PathBuf>) -> Self {
        let (sender, chunks) = crossbeam_channel::bounded(256);
        std::thread::spawn(move || {
            let pump = || -> io::Result<()> {
                let mut text = match path {
                    Some(path) => source::text(File::open(path)?)?,
                    None => source::text(io::stdin())?,
                };
                let mut buffer = vec![0; Self::CHUNK];
                loop {
                    let length = text.read(&mut buffer)?;
                    if length == 0 || sender.send(Ok(buffer[..length].to_vec())).is_err() {
                        return Ok(());
                    }
                }
            };
            // If nobody is listening any more, nobody needs to know.
            let _ = pump().or_else(|error| sender.send(Err(error)));
        });
        Self { chunks, chunk: io::Cursor::default() }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let Ok(chunk) = self.chunks.try_recv() else { return Ok(0) };
            self.chunk = io::Cursor::new(chunk?);
        }
        self.chunk.read(buffer)
    }
}
