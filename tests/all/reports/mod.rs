//! `report`, `check` and `diff`, on inputs whose right answer is known.

mod advice;
mod formats;
mod gates;
mod recording;
mod times;
mod verdicts;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Finished, report_json, scratch, ttsp};
use recording::{MS, Recording, logged_pause};

fn on(input: &Path, args: &[&str]) -> Finished {
    Finished::of(ttsp().args(args).arg(input))
}

/// With its paragraphs unwrapped.
fn flowed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(flowed(text).contains(expected), "no {expected:?} in:\n{text}");
}

impl Recording {
    fn run(&self, args: &[&str]) -> Finished {
        on(&self.save(scratch().path()), args)
    }

    fn text(&self) -> String {
        self.run(&["report"]).success().stdout
    }

    fn json(&self) -> Value {
        report_json([self.save(scratch().path())])
    }
}

/// Twenty pauses of 5 ms, a second apart. The sixth begins at 09:20:06 and waits 178 ms first.
fn log_with_a_stall(directory: &Path) -> PathBuf {
    let pauses = (1..=20).map(|second| logged_pause(second, if second == 6 { 178 * MS } else { MS / 10 + second }, 5));
    let path = directory.join("gc.log");
    std::fs::write(&path, pauses.collect::<String>()).unwrap();
    path
}
