//! Logs from public repositories, kept beside the project because their licences differ from its own.

use std::path::{Path, PathBuf};

use super::*;

fn corpus(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/logs").join(file)
}

fn open(files: &[&str]) -> Inputs {
    crate::input::read(&files.iter().map(|file| corpus(file)).collect::<Vec<_>>()).unwrap()
}

#[test]
#[ignore = "needs the corpus in ../shared/logs"]
fn every_log_has_its_expected_totals() {
    let table = std::fs::read_to_string(corpus("expected.tsv")).expect("the corpus of logs belongs in ../shared/logs");
    let mut all = 0;
    for row in table.lines().skip(1) {
        let cells: Vec<_> = row.split('\t').collect();
        let inputs = open(&[cells[0]]);
        assert_eq!(inputs.runs.len(), 1, "{}", cells[0]);
        let safepoints = &inputs.runs[0].safepoints;
        all += safepoints.len();
        if cells[1].is_empty() {
            continue;
        }
        let waits = || safepoints.iter().filter_map(|safepoint| safepoint.reaching_ns);
        let total = safepoints.iter().map(|safepoint| safepoint.total_ns).sum();
        let found = [Some(safepoints.len() as u64), waits().reduce(|a, b| a + b), waits().max(), Some(total)];
        assert_eq!(found, [1, 2, 3, 4].map(|cell| cells[cell].parse().ok()), "{}", cells[0]);
        for safepoint in safepoints {
            assert!(safepoint.gc_pause_ns <= Some(safepoint.total_ns), "{}: {safepoint:?}", cells[0]);
        }
    }
    assert!(all > 8000);
    assert_eq!(open(&[""]).runs.iter().map(|run| run.safepoints.len()).sum::<usize>(), all);
}

#[test]
#[ignore = "needs the corpus in ../shared/logs"]
fn pauses_add_up_unless_they_are_nested() {
    let pauses = |file| figures(&open(&[file]).runs[0]).iter().map(|figures| figures.2).collect::<Vec<_>>();
    assert_eq!(pauses("garbagecat/dataset275.txt"), [Some(818_000 + 6_324_000)]);
    assert_eq!(pauses("garbagecat/dataset277.txt"), [Some(1_470_000), Some(3_031_000)]);
    assert_eq!(pauses("garbagecat/dataset271.txt")[..5], [Some(9_000), Some(6_000), Some(5_000), Some(5_000), None]);
    assert_eq!(pauses("gctoolkit-testdata/bbvc.log.32.current")[..2], [Some(21_855_900), None]);
}

#[test]
#[ignore = "needs the corpus in ../shared/logs"]
fn members_of_a_rotated_set_can_be_different_runs() {
    assert_eq!(
        open(&["gctoolkit-testdata/short_restart_4.log", "gctoolkit-testdata/short_restart_4.log.2"]).runs.len(),
        2
    );
    assert_eq!(open(&["moqui-training"]).runs.len(), 2);
}

#[test]
#[ignore = "needs the corpus in ../shared/logs"]
fn damage_and_edits_are_pointed_out() {
    let inputs = open(&["gctoolkit-testdata/rollsbackclock.log"]);
    assert_notes(&inputs, &["skipped 1 damaged record"]);
    let run = &inputs.runs[0];
    let end = run.safepoints[1].begin_ns.unwrap() + run.safepoints[1].total_ns as i64;
    assert_eq!(
        run.unix_ns(end),
        Some("2014-06-16T07:56:15.086+02:00".parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64)
    );
    assert_notes(&open(&["garbagecat/dataset295.txt"]), &["missing in 1 place"]);
    assert_notes(&open(&["gctoolkit-testdata/short_restart_4.log"]), &[]);
}

#[test]
#[ignore = "needs the corpus in ../shared/logs"]
fn a_table_stands_in_where_there_are_no_records() {
    let inputs = open(&["vmcat/dataset1.txt"]);
    assert_notes(&inputs, &["whole milliseconds"]);
    assert_eq!(
        figures(&inputs.runs[0])[..2],
        [(Some(21_000_000), 57_000_000, None), (Some(89_000_000), 124_000_000, None)]
    );
    assert_eq!(inputs.runs[0].safepoints[0].begin_ns, Some(1_617_723_000_000));
}
