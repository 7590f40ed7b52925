//! The trace on disk: claiming its name, rotating it, and carrying on when the disk fails.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::trace::{Header, Record};
use crate::{os, warn};

/// The size cap is shared among this many files, the live one included.
const SEGMENTS: u64 = 5;
/// Room for the header and a `lost` record, which are added only as the buffer is written.
const LEAD_BYTES: u64 = 4096;
const BUFFER_BYTES: usize = 64 << 10;
const TRACE_START: &[u8] = br#"{"type":""#;

pub struct TraceFile {
    path: PathBuf,
    file: File,
    /// A pipe or a device is written as it is, without rotation.
    regular: bool,
    segment_limit: u64,
    header: Header,
    /// In the live file, which has its header if it has any bytes.
    written_bytes: u64,
    written_records: u64,
    buffer: Vec<u8>,
    buffered_records: u64,
    /// Not yet reported in the file.
    lost: u64,
    /// This recording's older segments, oldest first.
    older: VecDeque<PathBuf>,
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).append(true).mode(0o600);
    options
}

/// `out.ndjson` with `infix` before its extension.
fn with_infix(path: &Path, infix: &str) -> PathBuf {
    let mut name = OsString::from_iter([path.file_stem().unwrap_or_default(), infix.as_ref()]);
    name.extend(path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
    path.with_file_name(name)
}

/// Renames `out.ndjson` to `out.N.ndjson`, where N is above any that is there, and never over another file.
fn move_aside(path: &Path) -> io::Result<PathBuf> {
    let number_of = |other: &Path| {
        let numbered = if path.extension().is_some() { other.file_stem()?.as_ref() } else { other };
        let number: u32 = numbered.extension()?.to_str()?.parse().ok()?;
        (other == with_infix(path, &format!(".{number}"))).then_some(u64::from(number))
    };
    let listed = fs::read_dir(path.parent().unwrap_or(path))?.flatten();
    let mut number = listed.filter_map(|entry| number_of(&entry.path())).max().unwrap_or(0);
    loop {
        number += 1;
        let aside = with_infix(path, &format!(".{number}"));
        match private().create_new(true).open(&aside) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            reserved => return reserved.and_then(|_| fs::rename(path, &aside)).map(|()| aside),
        }
    }
}

/// An empty file at `path`, locked so that another JVM can tell that it is in use. `None` if one has it already.
fn claim(path: &Path) -> io::Result<Option<File>> {
    loop {
        let file = private().create(true).open(path)?;
        // On a file system without locks, a live trace is moved aside like an old one, and still loses nothing.
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(None);
        }
        let opened = file.metadata()?;
        if !fs::metadata(path).is_ok_and(|named| named.ino() == opened.ino()) {
            continue;
        }
        if opened.len() == 0 {
            return Ok(Some(file));
        }
        let mut start = Vec::new();
        (&file).take(TRACE_START.len() as u64).read_to_end(&mut start)?;
        if !TRACE_START.starts_with(&start) {
            return Err(io::Error::other("it exists and is not a trace"));
        }
        move_aside(path)?;
    }
}

impl TraceFile {
    pub fn open(path: &Path, max_size: u64) -> Result<Self, String> {
        let open = || {
            if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
                return Ok((path.to_owned(), private().open(path)?, false));
            }
            // Rotation renames the file, not a link to it.
            let mut path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let wanted = path.clone();
            loop {
                if let Some(file) = claim(&path)? {
                    if path != wanted {
                        warn::say(format_args!(
                            "{} is being written already, so this trace goes to {}",
                            wanted.display(),
                            path.display()
                        ));
                    }
                    return Ok((path, file, true));
                }
                path = with_infix(&path, &format!("-{}", std::process::id()));
            }
        };
        let (path, file, regular) = open().map_err(|error: io::Error| {
            format!(
                "cannot write the trace to {}: {error}; name a new file in a directory that you can write to",
                path.display()
            )
        })?;
        Ok(Self {
            path,
            file,
            regular,
            segment_limit: max_size / SEGMENTS - LEAD_BYTES,
            header: Header::default(),
            written_bytes: 0,
            written_records: 0,
            buffer: Vec::new(),
            buffered_records: 0,
            lost: 0,
            older: VecDeque::new(),
        })
    }

    pub fn begin(&mut self, header: Header) {
        self.header = header;
    }

    pub fn add(&mut self, record: &Record) {
        let before = self.buffer.len();
        push_line(&mut self.buffer, record);
        if self.regular && self.written_bytes + self.buffer.len() as u64 > self.segment_limit {
            let line = self.buffer.split_off(before);
            self.flush(0);
            if let Err(error) = self.rotate() {
                return self.fail(&error, 1);
            }
            self.buffer.extend(line);
        }
        self.buffered_records += 1;
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush(0);
        }
    }

    /// Writes all that has been added, or counts it as lost along with `lost` more.
    pub fn flush(&mut self, lost: u64) {
        self.lost += lost;
        if self.buffer.is_empty() && self.lost == 0 && self.written_bytes > 0 {
            return;
        }
        let records = std::mem::take(&mut self.buffered_records);
        if let Err(error) = self.replace_if_deleted().and_then(|()| self.write_buffer(records)) {
            self.fail(&error, records);
        }
        self.buffer.clear();
    }

    fn write_buffer(&mut self, records: u64) -> io::Result<()> {
        let mut lead = Vec::new();
        if self.written_bytes == 0 {
            push_line(&mut lead, &Record::Header(Box::new(self.header.clone())));
        }
        if self.lost > 0 {
            push_line(&mut lead, &Record::Lost { at_ns: os::now_ns(), records: self.lost });
        }
        self.buffer.splice(..0, lead);
        if let Err(error) = self.file.write_all(&self.buffer) {
            // Half a line would spoil the next whole one. A device cannot be cut back, and has no next line to spoil.
            let _ = self.file.set_len(self.written_bytes);
            return Err(error);
        }
        self.written_bytes += self.buffer.len() as u64;
        self.written_records += records;
        self.lost = 0;
        Ok(())
    }

    fn fail(&mut self, error: &io::Error, records: u64) {
        self.lost += records;
        warn::once(format_args!(
            "cannot write {}: {error}; records are being dropped and counted",
            self.path.display()
        ));
    }

    fn replace_if_deleted(&mut self) -> io::Result<()> {
        if !self.regular || self.file.metadata()?.nlink() > 0 {
            return Ok(());
        }
        warn::once(format_args!("{} was deleted; the trace goes on in a new file of that name", self.path.display()));
        self.lost += std::mem::take(&mut self.written_records);
        self.next_segment()
    }

    fn rotate(&mut self) -> io::Result<()> {
        // If someone has renamed the file, the name may be another JVM's by now.
        if fs::metadata(&self.path).is_ok_and(|named| self.file.metadata().is_ok_and(|own| own.ino() == named.ino())) {
            self.older.push_back(move_aside(&self.path)?);
        }
        if self.older.len() as u64 >= SEGMENTS {
            // The user may have removed it already. A reader sees the gap in the segments' numbers.
            let _ = self.older.pop_front().map(fs::remove_file);
        }
        self.next_segment()
    }

    fn next_segment(&mut self) -> io::Result<()> {
        self.file = claim(&self.path)?.ok_or_else(|| io::Error::other("another JVM has taken the name"))?;
        self.header.segment += 1;
        (self.written_bytes, self.written_records) = (0, 0);
        Ok(())
    }
}

fn push_line(buffer: &mut Vec<u8>, record: &Record) {
    serde_json::to_writer(&mut *buffer, record).expect("a record has only string keys, and a vector takes any write");
    buffer.push(b'\n');
}
