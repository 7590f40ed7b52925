//! The agent in real JVMs.

mod causes;
mod company;
mod faults;
mod files;
mod jvmti;
mod newer;
mod probe;

use std::path::Path;
use std::process::Command;

use ttsp::trace::{Record, Sample};

use crate::support::trace::{header, parse, records};
use crate::support::{Running, agent_flag, in_repository, jdk};

fn samples(trace: &Path) -> Vec<Sample> {
    let sample = |record| if let Record::Sample(sample) = record { Some(*sample) } else { None };
    records(trace).into_iter().filter_map(sample).collect()
}

fn safepoints(records: &[Record]) -> usize {
    records.iter().filter(|record| matches!(record, Record::Safepoint(_))).count()
}

fn lost(records: &[Record]) -> u64 {
    records.iter().map(|record| if let Record::Lost { records, .. } = record { *records } else { 0 }).sum()
}

/// `java Puppet` with the agent, and `flags` after it.
fn puppet(trace: &Path, options: &str, flags: &[&str]) -> Command {
    let classes = jdk().compile(&[in_repository("tests/all/java/Puppet.java")], &[]);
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
