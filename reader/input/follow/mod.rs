//! Reads files as they grow, across rotation.

mod backlog;
mod pipe;
mod tail;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use self::backlog::Backlog;
use self::tail::Tail;
use super::files::{self, Found, Identity, family};
use super::log::merge;
use super::names::Names;
use crate::model::Inputs;

/// How long a log's record waits for a trace to show the same safepoint, with its evidence.
const LOG_HOLD: Duration = Duration::from_millis(1200);
/// How long a JVM that has gone quiet, or has ended, is remembered.
const MEMORY: Duration = Duration::from_secs(24 * 3600);
const MOST_JVMS: usize = 1024;

/// Delivers each safepoint once, and keeps nothing that grows with time.
pub struct Follower {
    paths: Vec<PathBuf>,
    tails: BTreeMap<Identity, Tail>,
    /// By the recording's id.
    jvms: BTreeMap<String, Backlog>,
    names: Names,
    started: bool,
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
            segments.extend(tail.take_segments().into_iter().map(|segment| (segment, tail.changed)));
        }
        segments.sort_by_key(|(segment, _)| segment.header.segment);
        for (segment, changed) in segments {
            let jvm =
                self.jvms.entry(segment.header.recording.clone()).or_insert_with(|| Backlog::new(&segment, changed));
            jvm.add(segment, changed);
        }
        let mut found: Vec<_> = self.jvms.values_mut().filter_map(|jvm| jvm.take(&mut notes)).collect();

        let mut pieces = Vec::new();
        for tail in self.tails.values_mut() {
            let hold = (!self.jvms.is_empty() && age(tail.changed) < LOG_HOLD).then_some(LOG_HOLD);
            pieces.append(&mut tail.take_pieces(hold));
        }
        for mut log in merge::runs(pieces).0 {
            self.jvms.values().for_each(|jvm| jvm.remove_from(&mut log));
            if !log.safepoints.is_empty() {
                found.push(log.into_run());
            }
        }
        found.iter_mut().for_each(|run| self.names.hand_over(run));

        self.tails.retain(|identity, tail| present.contains(identity) || age(tail.changed) < 2 * LOG_HOLD);
        let memory = if self.jvms.len() > MOST_JVMS { 10 * LOG_HOLD } else { MEMORY };
        self.jvms.retain(|_, jvm| jvm.seen.elapsed() < if jvm.has_ended() { 10 * LOG_HOLD } else { memory });
        Ok(Inputs { runs: found, notes })
    }

    /// Opens the files that are new, and returns the identities of all that are there.
    fn discover(&mut self) -> Result<BTreeSet<Identity>> {
        // In the middle of a rotation a path can be missing.
        let wanted: Vec<_> = self.paths.chunks(1).flat_map(|path| files::find(path).unwrap_or_default()).collect();
        let rotated: Vec<_> =
            wanted.iter().filter(|file| file.named && file.metadata.is_some()).flat_map(rotated_beside).collect();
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
            let copy = self.tails.values().any(|known| tail.is_copy_of(known));
            let packed =
                self.started && file.path.extension().is_some_and(|extension| extension == "gz" || extension == "zst");
            if !read || copy || packed {
                tail.ignore();
            }
            self.tails.insert(file.identity(), tail);
        }
        Ok(present)
    }
}

/// The members of a file's rotated set. Two rotations between two polls leave one that never had the followed name.
fn rotated_beside(file: &Found) -> Vec<Found> {
    let set = |path: &Path| family(&path.file_name().unwrap_or_default().to_string_lossy()).to_owned();
    let directory = file.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let mut beside = Vec::new();
    let listed = files::list(directory, false, &mut beside);
    beside.retain(|other| listed.is_ok() && set(&other.path) == set(&file.path));
    beside
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_else(|ahead| ahead.duration())
}
