//! Logs that the JDK under test writes: read alone, and held against the agent's trace.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, agent_flag, in_repository, jdk, report_json, run, scratch, ttsp};

const SERIAL: &str = "-XX:+UseSerialGC";

fn stops(flags: &[String], rounds: u32) -> String {
    let classes = jdk().compile(&[in_repository("tests/all/java/Stops.java")], &[]);
    let mut java = Command::new(jdk().tool("java"));
    java.env_remove("JAVA_TOOL_OPTIONS").args(["-Xmx96m", "-Xbatch", "-cp"]).arg(classes).args(flags);
    run(java.args(["Stops", &rounds.to_string()])).success().stdout
}

fn strings(flags: &[&str]) -> Vec<String> {
    flags.iter().map(ToString::to_string).collect()
}

/// Safepoints and every detail of the GC, into `log`.
fn full_log(log: &Path) -> Vec<String> {
    match jdk().version {
        8 => [jdk().log_flags(log), strings(&["-XX:+PrintGCDetails"])].concat(),
        _ => vec![format!("-Xlog:safepoint,gc*,handshake:file={}", log.display())],
    }
}

fn is_record(line: &str) -> bool {
    line.contains("Safepoint \"") || line.contains("threads were stopped")
}

/// The number that follows `label`, as printed, and in nanoseconds.
fn figure<'a>(line: &'a str, labels: [&str; 2]) -> (&'a str, u64) {
    let text = labels.iter().find_map(|label| line.split_once(label)).unwrap().1.split(' ').next().unwrap();
    (text, if text.contains('.') { text.replace('.', "").parse::<u64>().unwrap() * 100 } else { text.parse().unwrap() })
}

const WAIT: [&str; 2] = ["Reaching safepoint: ", "threads took: "];
const TOTAL: [&str; 2] = ["Total: ", "were stopped: "];

/// Count, sum of waits and sum of totals, worked out without the reader.
fn totals(log: &str) -> Value {
    let records = || log.lines().filter(|line| is_record(line));
    let sum = |labels| records().map(|line| figure(line, labels).1).sum::<u64>();
    assert!(records().count() >= 4, "{log}");
    json!([records().count(), sum(WAIT), sum(TOTAL)])
}

fn summary(report: &Value) -> Value {
    json!(["safepoints", "reaching_sum_ns", "total_sum_ns"].map(|key| &report["summary"][key]))
}

fn disagreements(report: &Value) -> Vec<&str> {
    let list = report["validation"]["disagreements"].as_array().unwrap_or_else(|| panic!("{}", report["notes"]));
    list.iter().map(|disagreement| disagreement["what"].as_str().unwrap()).collect()
}

fn saved(path: PathBuf, text: &str) -> PathBuf {
    fs::write(&path, text).unwrap();
    path
}

#[test]
fn under_every_collector_the_log_agrees_until_it_is_falsified() {
    let directory = scratch();
    for collector in jdk().collectors() {
        let (name, path) =
            (collector.name, |suffix: &str| directory.path().join(format!("{}.{suffix}", collector.name)));
        stops(&[strings(collector.flags), full_log(&path("log")), vec![agent_flag(&path("ndjson"), "")]].concat(), 4);
        let log = fs::read_to_string(path("log")).unwrap();
        let report = report_json([path("ndjson"), path("log")]);
        let count = &totals(&log)[0];
        assert_eq!(disagreements(&report), [""; 0], "{name}: {:#}", report["validation"]);
        assert_eq!(summary(&report), totals(&log), "{name}");
        assert_eq!(
            ["matched", "log_only", "trace_only"].map(|key| &report["validation"][key]),
            [count, &json!(0), &json!(0)],
            "{name}"
        );
        let handshakes = log.matches("Handshake \"").count();
        assert_eq!(report["summary"]["handshakes"]["count"].as_u64().unwrap_or(0), handshakes as u64, "{name}");
        assert!(handshakes > 0 || jdk().version < 21, "{name}");

        let lines: Vec<_> = log.lines().collect();
        let middle = |test: &dyn Fn(&str) -> bool| {
            let found: Vec<_> = (0..lines.len()).filter(|&index| test(lines[index])).collect();
            found[found.len() / 2]
        };
        let caught = |index: usize, line: String| {
            let changed = [&lines[..index], &[line.as_str()], &lines[index + 1..]].concat().join("\n");
            disagreements(&report_json([path("ndjson"), saved(path("changed"), &changed)])).join(" ")
        };
        let record = middle(&is_record);
        assert!(caught(record, String::new()).contains("count"), "{name}");

        // 25 ms more, in the wait and the total, so that the line still adds up.
        let longer = [WAIT, TOTAL].iter().fold(lines[record].to_owned(), |line, &labels| {
            let (text, ns) = figure(lines[record], labels);
            let ns = ns + 25_000_000;
            let more = if text.contains('.') { format!("{:.7}", ns as f64 / 1e9) } else { ns.to_string() };
            labels.iter().fold(line, |line, label| line.replace(&format!("{label}{text}"), &format!("{label}{more}")))
        });
        assert_eq!(caught(record, longer), "wait", "{name}");

        let (unit, more) = if jdk().version == 8 { (" secs]", 0.025) } else { ("ms", 25.0) };
        let is_pause = |line: &str| match jdk().version {
            8 => line.contains("[Full GC") && line.contains(unit),
            _ => line.contains(" Pause ") && line.contains(" GC(") && line.ends_with(unit),
        };
        let pause = middle(&is_pause);
        let (before, _) = lines[pause].split(" [Times").next().unwrap().rsplit_once(unit).unwrap();
        let (before, length) = before.rsplit_once(' ').unwrap();
        assert_eq!(
            caught(pause, format!("{before} {:.6}{unit}", length.parse::<f64>().unwrap() + more)),
            "pause",
            "{name}"
        );
    }
}

#[test]
fn a_log_of_another_run_is_not_joined() {
    let directory = scratch();
    let path = |name: &str| directory.path().join(name);
    for run in ["a", "b"] {
        let (log, trace) = (path(&format!("{run}.log")), path(&format!("{run}.ndjson")));
        stops(&[strings(&[SERIAL]), jdk().log_flags(&log), vec![agent_flag(&trace, "")]].concat(), 2);
    }
    let mixed = report_json([path("a.ndjson"), path("b.log")]);
    assert!(
        mixed["validation"].is_null() && mixed["notes"].to_string().contains("were not joined"),
        "{}",
        mixed["notes"]
    );
    let all = report_json([directory.path()]);
    assert_eq!((all["runs"].as_array().unwrap().len(), disagreements(&all).len()), (2, 0));
    assert_eq!(all["validation"]["matched"], all["summary"]["safepoints"]);
}

#[test]
fn tables_and_timeouts_among_the_applications_output() {
    let directory = scratch();
    let logging: &[&str] = match jdk().version {
        8 => &["-XX:+PrintGCApplicationStoppedTime", "-XX:+PrintGCTimeStamps", "-XX:+PrintSafepointStatistics"],
        9..=11 => &["-Xlog:safepoint", "-XX:+PrintSafepointStatistics"],
        _ => &["-Xlog:safepoint,safepoint+stats=debug"],
    };
    let output =
        stops(&strings(&[&[SERIAL, "-XX:+SafepointTimeout", "-XX:SafepointTimeoutDelay=1"], logging].concat()), 4);
    let report = report_json([saved(directory.path().join("stdout"), &output)]);
    assert_eq!(summary(&report), totals(&output));
    let stalls = report["stalls"].as_array().unwrap();
    let culprits = stalls.iter().flat_map(|stall| stall["culprits"].as_array().unwrap());
    assert!(culprits.filter(|culprit| culprit["thread"] == "spinner \"one\"").count() >= 2, "{output}");
    assert!(report["operations"].to_string().contains("ThreadDump"));

    let (records, table): (Vec<_>, Vec<_>) = output.split_inclusive('\n').partition(|line| is_record(line));
    let (records, table) = (
        saved(directory.path().join("records"), &records.concat()),
        saved(directory.path().join("table"), &table.concat()),
    );
    assert_eq!(summary(&report_json([&records, &table])), totals(&output));
    // Up to JDK 12 the table has a row for the JVM's last safepoint, which never ends.
    let rows = report_json([&table])["summary"]["safepoints"].as_u64().unwrap();
    assert_eq!(json!(rows - u64::from(jdk().version <= 12)), totals(&output)[0], "{output}");
}

#[test]
fn every_decorator_and_a_rotated_set_give_the_same_report() {
    let directory = scratch();
    let set = directory.path().join("set");
    fs::create_dir(&set).unwrap();
    let path = |name: &str| directory.path().join(name);
    let sets = ["none", "t,utc,u,tm,um,tn,un,hn,p,ti,l,tg", "tm,ti", "tn", "un,hn", "utc,p,tg", "um"];
    let (flags, rounds) = match jdk().version {
        8 => {
            let rotation = [
                "-XX:+UseGCLogFileRotation",
                "-XX:NumberOfGCLogFiles=99",
                "-XX:GCLogFileSize=8k",
                "-XX:+PrintHeapAtGC",
            ];
            ([full_log(&set.join("gc.log")), strings(&rotation)].concat(), 6)
        }
        _ => {
            let rotated =
                format!("-Xlog:safepoint,gc*:file={}::filecount=99,filesize=2k", set.join("gc.log").display());
            let apart = ["gc", "safepoint"].map(|tag| format!("-Xlog:{tag}:file={}", path(tag).display()));
            let each = sets
                .iter()
                .enumerate()
                .map(|(index, set)| format!("-Xlog:safepoint,gc:file={}:{set}", path(&index.to_string()).display()));
            (each.chain(apart).chain([rotated]).collect(), 3)
        }
    };
    stops(&[flags, strings(&[SERIAL]), vec![agent_flag(&path("trace"), "")]].concat(), rounds);
    let members: Vec<_> =
        fs::read_dir(&set).unwrap().map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    assert!(members.len() >= 3);
    let expected = report_json([&set]);
    assert_eq!(summary(&expected), totals(&members.concat()));
    let mut inputs = vec![vec![set.clone()]];
    if jdk().version > 8 {
        inputs.extend((0..sets.len()).map(|index| vec![path(&index.to_string())]));
        inputs.extend([vec![path("safepoint"), path("gc")], inputs.concat()]);
    }
    for files in inputs {
        let report = report_json(files.iter().chain([&path("trace")]));
        assert_eq!(summary(&report), summary(&expected), "{files:?}");
        assert_eq!(report["summary"]["gc_pause_sum_ns"], expected["summary"]["gc_pause_sum_ns"], "{files:?}");
        assert_eq!((report["runs"].as_array().unwrap().len(), disagreements(&report).len()), (1, 0), "{files:?}");
    }
}

#[test]
fn a_log_without_safepoints_gets_the_flag_that_adds_them() {
    let directory = scratch();
    let log = directory.path().join("gc.log");
    let gc_only = if jdk().version == 8 {
        format!("-Xloggc:{}", log.display())
    } else {
        format!("-Xlog:gc:file={}", log.display())
    };
    stops(std::slice::from_ref(&gc_only), 1);
    let message = Finished::of(ttsp().arg("report").arg(&log)).exits(2).stderr;
    let flag = message.split_once("hint: restart Java with ").unwrap().1.trim();
    let output = stops(
        &[gc_only, flag.replace("safepoint.log", &directory.path().join("safepoint.log").display().to_string())],
        1,
    );
    assert!(message.contains("has no safepoint lines"), "{message}");
    assert!(report_json([directory.path()])["summary"]["safepoints"].as_u64() >= Some(3), "{output}");
}

#[test]
fn standard_input_is_read_like_a_file() {
    let directory = scratch();
    let log = directory.path().join("gc.log");
    stops(&jdk().log_flags(&log), 2);
    let script = "gzip -c \"$1\" | \"$0\" report --format json -";
    let piped = Finished::of(Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_ttsp")]).arg(&log)).success();
    assert_eq!(summary(&serde_json::from_str(&piped.stdout).unwrap()), totals(&fs::read_to_string(log).unwrap()));
}
