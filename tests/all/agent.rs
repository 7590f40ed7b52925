//! The agent in real JVMs.

mod causes;
mod company;
mod faults;
mod files;
mod probe;

use std::path::Path;
use std::process::Command;

use ttsp::trace::{Header, Record};

use crate::support::{Running, agent_flag, jdk};

/// Every whole line of a trace.
fn records(trace: &Path) -> Vec<Record> {
    parse(&std::fs::read(trace).unwrap_or_default())
}

fn parse(trace: &[u8]) -> Vec<Record> {
    let lines = trace.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    lines.map(|line| serde_json::from_slice(line).unwrap()).collect()
}

fn header(trace: &Path) -> Header {
    let Some(Record::Header(header)) = records(trace).into_iter().next() else { panic!("no header in {trace:?}") };
    *header
}

fn safepoints(records: &[Record]) -> usize {
    records.iter().filter(|record| matches!(record, Record::Safepoint(_))).count()
}

fn lost(records: &[Record]) -> u64 {
    records.iter().map(|record| if let Record::Lost { records, .. } = record { *records } else { 0 }).sum()
}

/// `java Puppet` with the agent, and `flags` after it.
fn puppet(trace: &Path, options: &str, flags: &[&str]) -> Command {
    let classes = jdk().compile(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/all/java/Puppet.java")], &[]);
    let mut java = jdk().java();
    java.arg(agent_flag(trace, options)).args(flags).arg("-cp").arg(classes).arg("Puppet");
    java
}

/// Has a puppet do something, and waits until it has. No two of its commands may be the same.
#[track_caller]
fn tell(puppet: &mut Running, command: &str) {
    puppet.send_line(command);
    puppet.wait_for_line(&format!("done {command}"));
}
