//! The reader against public logs and invented JVMs. `tests/all/logs.rs` has the real JVMs.

mod corpus;
mod follow;
mod forms;
mod joins;
mod properties;
mod synthetic;
mod traces;

use self::synthetic::{Dialect, Jvm, Stop};
use crate::model::{Inputs, Run};

const DIALECTS: [Dialect; 5] = [Dialect::Jdk8, Dialect::Jdk11, Dialect::Jdk13, Dialect::Jdk17, Dialect::Jdk25];
const USUAL: &[&str] = &["u", "l", "tg"];
const DATED: &[&str] = &["t", "u", "l", "tg"];

fn text(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

impl Jvm {
    fn first(&self, count: usize) -> Vec<Stop> {
        self.stops().take(count).collect()
    }

    fn lines(&self, stops: &[Stop]) -> String {
        text(|out| stops.iter().try_for_each(|stop| self.write_stop(stop, out)))
    }

    fn log(&self, stops: &[Stop]) -> String {
        text(|out| self.write_banner(out)) + &self.lines(stops)
    }

    fn records(&self, stops: &[Stop]) -> String {
        text(|out| stops.iter().try_for_each(|stop| self.write_records(stop, out)))
    }

    fn segment(&self, number: u64, stops: &[Stop]) -> String {
        text(|out| self.write_header(number, out)) + &self.records(stops)
    }
}

fn try_read<T: AsRef<[u8]>>(files: &[T]) -> anyhow::Result<Inputs> {
    let names: Vec<_> = (0..files.len()).map(|index| format!("gc.log.{index}")).collect();
    super::read_bytes(&names.iter().zip(files).map(|(name, bytes)| (name.as_str(), bytes.as_ref())).collect::<Vec<_>>())
}

/// Reads the files as members of one rotated set.
fn read<T: AsRef<[u8]>>(files: &[T]) -> Inputs {
    try_read(files).unwrap()
}

/// The one run that the files must hold, with nothing to remark on.
#[track_caller]
fn clean_run<T: AsRef<[u8]>>(files: &[T]) -> Run {
    let mut inputs = read(files);
    assert_eq!((inputs.runs.len(), inputs.notes), (1, Vec::new()));
    inputs.runs.remove(0)
}

type Figures = Vec<(Option<u64>, u64, Option<u64>)>;

fn figures(run: &Run) -> Figures {
    run.safepoints.iter().map(|safepoint| (safepoint.reaching_ns, safepoint.total_ns, safepoint.gc_pause_ns)).collect()
}

fn truth(stops: &[Stop]) -> Figures {
    stops.iter().map(|stop| (Some(stop.reaching), stop.total, stop.pause)).collect()
}

fn operations(run: &Run) -> Vec<&str> {
    let name = |id: Option<u16>| id.map_or("?", |id| run.operations[usize::from(id)].as_str());
    run.safepoints.iter().map(|safepoint| name(safepoint.operation)).collect()
}

#[track_caller]
fn assert_notes(inputs: &Inputs, expected: &[&str]) {
    let each = inputs.notes.iter().zip(expected).all(|(note, part)| note.contains(part));
    assert!(each && inputs.notes.len() == expected.len(), "{:#?} should say {expected:?}", inputs.notes);
}
