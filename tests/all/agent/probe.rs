//! Runs a probe, and holds the report against its known answer.

use std::process::Command;

use serde_json::Value;
use ttsp::trace::Header;

use crate::support::{Finished, agent_flag, jdk, late_line, report_json, run, scratch};

pub const WORKER: &str = "late-worker-thread-1";
const MOST_RUNS: usize = 6;

pub struct Probe {
    /// JVM flags, the class and its arguments.
    pub line: String,
    pub options: &'static str,
    pub threshold: &'static str,
    /// Readies each run, or takes it over.
    pub run: Box<dyn Fn(&mut Command) -> Finished>,
}

pub struct Outcome {
    pub report: Value,
    pub header: Header,
    pub finished: Finished,
}

impl Outcome {
    pub fn stalls(&self) -> &[Value] {
        self.report["stalls"].as_array().unwrap()
    }

    /// The stalls that are neither the machine's doing nor the probe's own setting up.
    pub fn findings(&self) -> impl Iterator<Item = &Value> {
        self.stalls().iter().filter(|stall| stall["noise"] == false && stall["culprits"][0]["thread"] != "main")
    }
}

pub fn has(list: &Value, item: &str) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|listed| listed == item))
}

pub fn has_frame(stall: &Value, part: &str) -> bool {
    let stack = stall["culprits"][0]["stack"].as_array();
    stack.is_some_and(|stack| stack.iter().any(|frame| frame["name"].as_str().unwrap().contains(part)))
}

/// The worker is blamed first, and the frame marked as the user's is the line that `source` marks.
pub fn blames_marked_line(stall: &Value, source: &str) -> bool {
    let culprit = &stall["culprits"][0];
    let marked = culprit["stack"].as_array().and_then(|stack| stack.iter().find(|frame| frame["user"] == true));
    let at_line =
        |frame: &Value| source.ends_with(frame["file"].as_str().unwrap_or("?")) && frame["line"] == late_line(source);
    stall["waited_for"] == "thread" && culprit["thread"] == WORKER && marked.is_some_and(at_line)
}

impl Probe {
    pub fn new(line: impl Into<String>) -> Self {
        Self { line: line.into(), options: "", threshold: "5ms", run: Box::new(|java| run(java)) }
    }

    pub fn once(&self, flags: &[&str]) -> Outcome {
        let scratch = scratch();
        let trace = scratch.path().join("out.ndjson");
        let mut java = jdk().java();
        java.current_dir(&scratch).arg(agent_flag(&trace, self.options)).args(["-Xms600m", "-Xmx600m"]);
        let (own_flags, program): (Vec<_>, Vec<_>) =
            self.line.split_whitespace().partition(|word| word.starts_with('-'));
        java.args(own_flags).args(flags).args(program);
        let finished = (self.run)(&mut java).success();
        assert!(!finished.stderr.contains("ttsp:"), "{}", finished.stderr);
        let report = report_json(["--threshold", self.threshold, trace.to_str().unwrap()]);
        Outcome { report, header: super::header(&trace), finished }
    }

    /// Runs it until there are three `relevant` stalls and nine in ten are `right`. No run may blame an innocent thread.
    #[track_caller]
    pub fn expect(&self, relevant: impl Fn(&Outcome) -> Vec<Value>, right: impl Fn(&Value) -> bool) -> Outcome {
        let (mut hits, mut misses) = (0, Vec::new());
        for _ in 0..MOST_RUNS {
            let outcome = self.once(&[]);
            for stall in outcome.findings() {
                let mut culprits = stall["culprits"].as_array().unwrap().iter();
                assert!(
                    !culprits.any(|culprit| culprit["thread"].as_str().unwrap().starts_with("innocent")),
                    "{stall}"
                );
            }
            for stall in relevant(&outcome) {
                if right(&stall) { hits += 1 } else { misses.push(stall.to_string()) }
            }
            if hits >= 3 && hits >= 9 * misses.len() {
                return outcome;
            }
        }
        panic!("{}: {hits} right, and these wrong:\n{}", self.line, misses.join("\n"));
    }

    #[track_caller]
    pub fn expect_findings(&self, right: impl Fn(&Value) -> bool) -> Outcome {
        // A probe that allocates also keeps the collector's workers busy, and a wait for them is rightly not the probe's.
        self.expect(
            |outcome| outcome.findings().filter(|stall| stall["waited_for"] != "gc_workers").cloned().collect(),
            right,
        )
    }

    /// With `fix`, the stalls that `counts` add up to less than half of what they did.
    #[track_caller]
    pub fn expect_cure(&self, before: &Outcome, fix: &[&str], counts: impl Fn(&Value) -> bool) {
        let waited = |outcome: &Outcome| -> u64 {
            outcome
                .stalls()
                .iter()
                .filter(|stall| counts(stall))
                .map(|stall| stall["reaching_ns"].as_u64().unwrap())
                .sum()
        };
        assert!(
            (0..MOST_RUNS).any(|_| waited(&self.once(fix)) * 2 < waited(before)),
            "{fix:?} does not cure {}",
            self.line
        );
    }
}
