//! Reads files as they grow, across rotation.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;

use super::align::align;
use super::files::{self, Found, family};
use super::log::merge;
use super::log::piece::Piece;
use super::source::{self, Blocks};
use super::trace::Recording;
use super::{Contents, Names, runs};
use crate::model::{Inputs, Run, Safepoint};

/// How long a trace's record waits for the samples and corrections that may follow it.
const TRACE_HOLD: Duration = Duration::from_millis(300);
/// How long a log's record waits for a trace to show the same safepoint, with its evidence.
const LOG_HOLD: Duration = Duration::from_millis(1200);
/// How many delivered safepoints of a recording are kept, to know its log by.
const REMEMBERED: usize = 4096;
/// How long a JVM that has gone quiet, or has ended, is remembered.
const MEMORY: Duration = Duration::from_secs(24 * 3600);
const MOST_JVMS: usize = 1024;
/// A file that starts with the same bytes as another is a copy of it.
const HEAD: usize = 1024;

/// Delivers each safepoint once, and keeps nothing that grows with time.
pub struct Follower {
    paths: Vec<PathBuf>,
    tails: BTreeMap<Option<(u64, u64)>, Tail>,
    jvms: BTreeMap<String, Jvm>,
    names: Names,
    started: bool,
}

struct Tail {
    /// Keeping it open stops the system from giving its identity to another file. Absent for a pipe.
    file: Option<File>,
    /// Absent if the file is known but not to be read.
    blocks: Option<Blocks<'static>>,
    contents: Contents,
    head: Vec<u8>,
    length: u64,
    changed: SystemTime,
    damage_told: bool,
}

/// One recording, whatever segment it has reached.
struct Jvm {
    pending: Recording,
    delivered: Recording,
    changed: SystemTime,
    /// The wait whose samples were delivered as unfinished.
    told: Option<u64>,
    seen: Instant,
}

impl Follower {
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        files::find(paths)?;
        Ok(Self {
            paths: paths.into(),
            tails: BTreeMap::new(),
            jvms: BTreeMap::new(),
            names: Names::default(),
            started: false,
        })
    }

    /// What is new since the last call. The first call gives what the files hold already. It does not block.
    ///
    /// The newest records are held back for about a second, until all that is known of them has been written.
    pub fn poll(&mut self) -> Result<Inputs> {
        let mut notes = Vec::new();
        let present = self.discover()?;
        self.started = true;
        let mut segments = Vec::new();
        for tail in self.tails.values_mut() {
            tail.read(&mut self.names, &mut notes)?;
            let all = &mut tail.contents.segments.segments;
            let rest = all.last().map(Recording::continuation);
            segments.extend(all.drain(..).map(|segment| (segment, tail.changed)));
            all.extend(rest);
        }
        segments.sort_by_key(|(segment, _)| segment.header.segment);
        for (segment, changed) in segments.into_iter().filter(|(segment, _)| {
            segment.span.is_some() || segment.lost > 0 || !segment.names.is_empty() || !segment.evidence.is_empty()
        }) {
            let jvm = self.jvms.entry(segment.header.recording.clone()).or_insert_with(|| {
                let (pending, delivered) = (segment.continuation(), segment.continuation());
                Jvm { pending, delivered, changed, told: None, seen: Instant::now() }
            });
            jvm.pending.append(segment);
            (jvm.changed, jvm.seen) = (jvm.changed.max(changed), Instant::now());
        }
        let mut found: Vec<_> = self.jvms.values_mut().filter_map(|jvm| jvm.take(&mut notes)).collect();

        let mut pieces = Vec::new();
        for tail in self.tails.values_mut() {
            let hold = (!self.jvms.is_empty() && age(tail.changed) < LOG_HOLD).then_some(LOG_HOLD);
            pieces.append(&mut tail.contents.pieces.take(hold.map(|hold| hold.as_nanos() as i64)));
        }
        for mut log in merge::runs(pieces).0 {
            self.jvms.values().for_each(|jvm| jvm.remove_from(&mut log));
            if !log.safepoints.is_empty() {
                found.push(runs::from_log(log));
            }
        }
        found.iter_mut().for_each(|run| runs::name_operations(run, &self.names));

        self.tails.retain(|identity, tail| present.contains(identity) || age(tail.changed) < 2 * LOG_HOLD);
        let memory = if self.jvms.len() > MOST_JVMS { 10 * LOG_HOLD } else { MEMORY };
        self.jvms.retain(|_, jvm| jvm.seen.elapsed() < if jvm.delivered.ended { 10 * LOG_HOLD } else { memory });
        Ok(Inputs { runs: found, notes })
    }

    /// Opens the files that are new, and returns the identities of all that are there.
    fn discover(&mut self) -> Result<BTreeSet<Option<(u64, u64)>>> {
        // In the middle of a rotation a path can be missing.
        let wanted: Vec<_> = self.paths.chunks(1).flat_map(|path| files::find(path).unwrap_or_default()).collect();
        // Two rotations between two polls leave a file that never had the name that is followed.
        let mut rotated = Vec::new();
        for file in wanted.iter().filter(|file| file.named && file.metadata.is_some()) {
            let (mut beside, name) =
                (Vec::new(), |path: &Path| family(&path.file_name().unwrap_or_default().to_string_lossy()).to_owned());
            let directory = file.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
            if files::list(directory, false, &mut beside).is_ok() {
                rotated.extend(beside.into_iter().filter(|other| name(&other.path) == name(&file.path)));
            }
        }
        let mut present = BTreeSet::new();
        for (file, read) in
            wanted.iter().map(|file| (file, true)).chain(rotated.iter().map(|file| (file, self.started)))
        {
            let regular = file.metadata.as_ref().filter(|metadata| metadata.is_file());
            present.insert(file.identity());
            // A file's encoding shows in its first bytes.
            if self.tails.contains_key(&file.identity()) || regular.is_some_and(|metadata| metadata.len() < 4) {
                continue;
            }
            let mut tail = match Tail::open(file) {
                Ok(tail) => tail,
                Err(error) if file.named && !self.started => {
                    return Err(error).context(format!("cannot read {}", file.name()));
                }
                Err(_) => continue,
            };
            let copy = self.tails.values().any(|known| known.head.len() >= 64 && tail.head.starts_with(&known.head));
            let packed =
                self.started && file.path.extension().is_some_and(|extension| extension == "gz" || extension == "zst");
            if !read || copy || packed {
                tail.blocks = None;
            }
            self.tails.insert(file.identity(), tail);
        }
        Ok(present)
    }
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_else(|ahead| ahead.duration())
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
    fn open(found: &Found) -> io::Result<Self> {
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

    fn read(&mut self, names: &mut Names, notes: &mut Vec<String>) -> Result<()> {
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

impl Jvm {
    /// The safepoints of which nothing more will be written.
    fn take(&mut self, notes: &mut Vec<String>) -> Option<Run> {
        let pending = &mut self.pending;
        pending.settle();
        let settled = pending.ended || age(self.changed) >= TRACE_HOLD;
        let latest = pending.span.map_or(i64::MIN, |(_, latest)| latest - TRACE_HOLD.as_nanos() as i64);
        let old = |safepoint: &Safepoint| settled || safepoint.begin_ns < Some(latest - safepoint.total_ns as i64);
        let ripe = pending.safepoints.partition_point(old);
        let mut taken = pending.continuation();
        (taken.span, taken.lost) = (pending.span, std::mem::take(&mut pending.lost));
        taken.safepoints.extend(pending.safepoints.drain(..ripe));
        taken.timed.extend(pending.timed.drain(..ripe));
        let delivered = &mut self.delivered;
        delivered.safepoints.extend(&taken.safepoints);
        delivered.timed.extend(&taken.timed);
        (delivered.span, delivered.ended) = (pending.span, pending.ended);
        if let Some(last) = delivered.timed.last().map(|timed| timed.id) {
            let later = pending.evidence.split_off(&last.saturating_add(1));
            taken.evidence = std::mem::replace(&mut pending.evidence, later);
            pending.names.retain(|name| name.safepoint > last);
        }
        if taken.lost > 0 {
            taken.notes(notes);
        }
        let mut run = runs::from_recording(taken);
        run.unfinished.clear();
        // A wait that has lasted a second is news before it ends.
        if let Some((&id, evidence)) = pending.evidence.last_key_value()
            && !pending.ended
            && pending.timed.last().is_none_or(|timed| timed.id < id)
            && evidence.samples.last().is_some_and(|sample| {
                Duration::from_nanos(sample.waited_ns) + age(self.changed) >= Duration::from_secs(1)
            })
            && self.told.replace(id) != Some(id)
        {
            run.unfinished = evidence.samples.clone();
        }
        // All that this poll brought is kept until the next, since its log may have come with it.
        let forget = delivered.timed.len().saturating_sub(REMEMBERED + ripe);
        delivered.safepoints.drain(..forget);
        delivered.timed.drain(..forget);
        if ripe < REMEMBERED {
            delivered.safepoints.shrink_to(4 * REMEMBERED);
            delivered.timed.shrink_to(4 * REMEMBERED);
            pending.safepoints.shrink_to(REMEMBERED);
            pending.timed.shrink_to(REMEMBERED);
        }
        (!run.safepoints.is_empty() || !run.unfinished.is_empty()).then_some(run)
    }

    /// Takes from a log the safepoints that this recording has.
    fn remove_from(&self, log: &mut Piece) {
        for recording in [&self.delivered, &self.pending] {
            if !log.safepoints.is_empty()
                && let Ok(alignment) = align(log, recording)
            {
                let mut paired = alignment.pairs.iter().map(|&(i, _)| i as usize).peekable();
                let (all, mut timed_out) = (std::mem::take(&mut log.safepoints), std::mem::take(&mut log.timed_out));
                for (index, safepoint) in
                    all.into_iter().enumerate().filter(|(index, _)| paired.next_if_eq(index).is_none())
                {
                    log.timed_out.extend(timed_out.remove(&index).map(|threads| (log.safepoints.len(), threads)));
                    log.safepoints.push(safepoint);
                }
            }
        }
    }
}

/// A pipe that reads as empty, and does not block, while its writer is silent.
struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: io::Cursor<Vec<u8>>,
}

impl Pipe {
    const CHUNK: usize = 64 << 10;

    /// Standard input, if there is no path.
    fn new(path: Option<PathBuf>) -> Self {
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
