//! The HTML report in headless Chromium. `page.mjs` has the steps, and leaves screenshots in `target/tmp`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use crate::recording::{MS, Recording, Stall};
use crate::support::{in_repository, run, scratch, ttsp};

fn browse(scenario: &str, input: &Path) {
    let directory = scratch();
    let page = directory.path().join("report.html");
    run(ttsp().args(["report", "-o"]).args([&page, input])).success();
    let mut node = Command::new("node");
    node.arg(in_repository("tests/consumers/page.mjs")).arg(scenario).arg(page).arg(env!("CARGO_TARGET_TMPDIR"));
    print!("{}", run(&mut node).success().stdout);
}

#[test]
fn the_flame_graph_follows_the_selection_by_mouse_and_keyboard() {
    let early = Recording::serial().quiet(3).stalls(2, &Stall::blob(178, "pool-2-thread-1")).quiet(20);
    browse("explore", &early.stalls(3, &Stall::counted_loop(90, "Sort.sum:10")).quiet(2).save(scratch().path()));
}

#[test]
fn hostile_names_stay_text() {
    browse("hostile", &Recording::hostile().save(scratch().path()));
}

#[test]
fn a_report_without_safepoints_has_no_charts() {
    browse("empty", &Recording::new().save(scratch().path()));
}

#[test]
fn one_stall_is_found_among_a_million_safepoints() {
    let directory = scratch();
    let path = directory.path().join("gc.log");
    let mut log = BufWriter::new(File::create(&path).unwrap());
    for second in 1..=1_000_000 {
        let waited_ns = if second == 654_321 { 900 * MS } else { 20_000 + second * 7919 % 500_000 };
        let total_ns = waited_ns + (1 + second % 9) * MS;
        let fields = format_args!("Reaching safepoint: {waited_ns} ns, Total: {total_ns} ns");
        writeln!(log, "[{second}.000s] Safepoint \"Cleanup\", {fields}").unwrap();
    }
    drop(log);
    browse("million", &path);
}
