//! Traces, read without the reader.

use std::path::Path;

use ttsp::trace::{Header, Record};

/// Every whole line of a trace.
pub fn records(trace: &Path) -> Vec<Record> {
    parse(&std::fs::read(trace).unwrap_or_default())
}

pub fn parse(trace: &[u8]) -> Vec<Record> {
    let lines = trace.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    lines.map(|line| serde_json::from_slice(line).unwrap()).collect()
}

pub fn header(trace: &Path) -> Header {
    let Some(Record::Header(header)) = records(trace).into_iter().next() else { panic!("no header in {trace:?}") };
    *header
}
