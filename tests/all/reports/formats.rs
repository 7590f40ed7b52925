//! Each format, and names that must stay text in it.

use std::fs;

use super::recording::{HOSTILE, Recording, Stall};
use super::{assert_says, log_with_a_stall, on};
use crate::support::{Finished, scratch, ttsp};

fn rendered(recording: &Recording, format: &str) -> String {
    recording.run(&["report", "--format", format]).success().stdout
}

#[test]
fn hostile_names_cannot_steer_a_terminal() {
    let directory = scratch();
    let trace = Recording::hostile().save(directory.path());
    let trace_arg = trace.to_str().unwrap();
    let commands: [&[&str]; 4] =
        [&["report"], &["report", "--at", "21s"], &["check", "--max-wait", "1ms"], &["diff", trace_arg]];
    for args in commands {
        let text = on(&trace, args).stdout;
        assert!(text.contains(r"<!--\u{1b}[2J\n\;&lt;\u{202e}"), "{args:?}: {text}");
        assert!(!text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{args:?}: {text}");
    }
    let coloured =
        Finished::of(ttsp().env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").arg("report").arg(&trace)).stdout;
    assert!(coloured.contains("\u{1b}[1m") && !coloured.contains("\u{1b}[2J"), "{coloured}");
}

#[test]
fn hostile_names_stay_text_in_every_file_format() {
    let recording = Recording::hostile();
    assert_eq!(recording.json()["stalls"][0]["culprits"][0]["thread"], HOSTILE);

    let html = rendered(&recording, "html");
    assert!(html.contains("onerror") && !html.contains("<img") && !html.contains("<!--"));
    assert_eq!(html.matches("</script>").count(), 3);

    let collapsed = rendered(&recording, "collapsed");
    assert_eq!((collapsed.lines().count(), collapsed.split(';').count()), (1, 3), "{collapsed}");
    assert!(collapsed.ends_with(".run 300000\n"), "{collapsed}");

    let metrics = rendered(&recording, "openmetrics");
    assert!(
        metrics.contains(r#"operation="</script></pre><img src=x onerror=\"window.ran=1\"><!--\\u{1b}[2J"#),
        "{metrics}"
    );
    assert!(metrics.lines().all(|line| line.starts_with("ttsp_") || line.starts_with("# ")), "{metrics}");
}

#[test]
fn collapsed_stacks_are_weighted_by_waiting_time() {
    let sum = Stall::counted_loop(30, "Sort.sum:10");
    let recording =
        Recording::serial().stalls(2, &sum).stall(&sum.clone().provoked()).stall(&Stall::starved(5)).quiet(3);
    let expected = "[cpu_starved] 5000\n[provoked];worker;App.main;Sort.sum 30000\nworker;App.main;Sort.sum 60000\n";
    assert_eq!(rendered(&recording, "collapsed"), expected);
}

#[test]
fn metrics_count_by_cause_under_bounded_labels() {
    let recording = Recording::serial().stalls(2, &Stall::counted_loop(30, "Sort.sum:10"));
    let recording = (0..500).fold(recording, |recording, number| recording.pause(&format!("Operation{number}"), 1));
    let metrics = recording.run(&["report", "--format", "openmetrics", "--label", "app=shop"]).success().stdout;
    let labels = r#"app="shop",operation="G1CollectForAllocation",provoked="false",cause="counted_loop""#;
    for line in [
        format!("bucket{{{labels},le=\"0.025\"}} 0"),
        format!("bucket{{{labels},le=\"0.05\"}} 2"),
        format!("sum{{{labels}}} 0.06"),
    ] {
        assert!(metrics.contains(&format!("ttsp_wait_seconds_{line}\n")), "no {line} in:\n{metrics}");
    }
    let counts = metrics.lines().filter(|line| line.starts_with("ttsp_stopped_seconds_count"));
    let counts: Vec<u64> = counts.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
    assert_eq!((counts.len(), counts.iter().sum()), (31, 502));
    assert!(metrics.ends_with("# EOF\n"));
}

#[test]
fn an_output_file_takes_its_format_from_its_name_and_is_never_an_input() {
    let directory = scratch();
    let log = log_with_a_stall(directory.path());
    let (page, original) = (directory.path().join("report.html"), fs::read(&log).unwrap());
    assert_eq!(on(&log, &["report", "-o", page.to_str().unwrap()]).success().stdout, "");
    assert!(fs::read_to_string(&page).unwrap().starts_with("<!doctype html>"));

    for input in [&log, directory.path()] {
        assert_says(&on(input, &["report", "-o", log.to_str().unwrap()]).exits(2).stderr, "is one of the inputs");
    }
    assert_eq!(fs::read(&log).unwrap(), original);
}
