//! `check` and `diff`.

use super::recording::{Recording, Stall};
use super::{assert_says, log_with_a_stall, on};
use crate::support::{Finished, scratch, ttsp};

const CHECK: &[&str] = &["check", "--max-wait", "10ms"];

fn sum(waited_ms: u64) -> Stall {
    Stall::counted_loop(waited_ms, "Sort.sum:10")
}

#[test]
fn check_fails_on_code_and_names_it() {
    let base = || Recording::serial().quiet(20);
    base().stall(&sum(10)).run(CHECK).success();
    assert_says(
        &base().stall(&sum(11)).stall(&Stall::starved(90)).run(CHECK).exits(1).stdout,
        "> Sort.sum (Sort.java:10)",
    );
    Recording::serial().stall(&sum(50).provoked()).run(CHECK).exits(1);
    assert_says(&base().hang(&sum(5000)).run(CHECK).exits(1).stdout, "still waiting");

    let directory = scratch();
    assert_says(&on(&log_with_a_stall(directory.path()), CHECK).exits(1).stdout, "09:20:06.000 waited 178 ms");
}

#[test]
fn check_is_inconclusive_on_noise_or_few_safepoints() {
    let base = || Recording::serial().quiet(20);
    assert_says(&base().stall(&Stall::starved(90)).run(CHECK).exits(3).stdout, "for want of CPU");
    // With a CPU, this loop would have taken 4 ms.
    base().stall(&Stall { cpu_percent: 10, ..sum(40) }).run(CHECK).exits(3);
    assert_says(&Recording::new().quiet(3).run(CHECK).exits(3).stdout, "Only 3 safepoints");
    assert_says(&base().run(&["check", "--max-wait", "10"]).exits(2).stderr, "a number and a unit");
}

/// Each run has 100 safepoints, and that many stalls of that many milliseconds.
fn diff(before: &[(usize, u64)], after: &[(usize, u64)]) -> Finished {
    let [before, after] = [(before, "Sort.sum:10"), (after, "Sort.sum:25")].map(|(runs, frame)| {
        let directory = scratch();
        for &(count, ms) in runs {
            Recording::serial()
                .quiet(100 - count)
                .stalls(count, &Stall::counted_loop(ms, frame))
                .save(directory.path());
        }
        directory
    });
    Finished::of(ttsp().arg("diff").args([before.path(), after.path()]))
}

#[test]
fn diff_finds_stalls_that_became_more_frequent_or_longer() {
    assert_says(&diff(&[(0, 20)], &[(15, 20)]).exits(1).stdout, "WORSE natural 0 -> 15");
    assert_says(&diff(&[(15, 20)], &[(15, 60)]).exits(1).stdout, "20 ms -> 60 ms");
    assert_says(
        &diff(&[(15, 20), (22, 20), (12, 20)], &[(1, 20), (0, 20), (0, 20)]).success().stdout,
        "BETTER natural 49 -> 1",
    );
    assert_says(&diff(&[(15, 20)], &[(20, 24)]).success().stdout, "NO CHANGE");
}

#[test]
fn diff_takes_no_worst_case_and_no_single_odd_run_for_proof() {
    assert_says(&diff(&[(1, 288)], &[(1, 4)]).exits(3).stdout, "looks better, but chance could explain it");
    assert_says(&diff(&[(1, 4)], &[(1, 288)]).exits(3).stdout, "looks worse, but chance could explain it");
    diff(&[(1, 20), (2, 20), (1, 20)], &[(1, 20), (60, 20), (2, 20)]).exits(3);
}

#[test]
fn diff_ignores_noise_and_refuses_unlike_recordings() {
    let directory = scratch();
    let before = Recording::new().quiet(50).save(directory.path());
    let against = |after: Recording| after.run(&["diff", before.to_str().unwrap()]);
    against(Recording::new().quiet(20).stalls(30, &Stall::starved(50))).success();
    assert_says(&against(Recording::new().stalls(30, &sum(50).provoked())).exits(3).stdout, "Only one side");
    against(Recording::new().quiet(2)).exits(3);
}

#[test]
fn diff_does_not_take_fewer_collections_for_more_stalls() {
    let directory = scratch();
    let provoked = || Recording::serial().stalls(40, &sum(20).provoked());
    let before = provoked().quiet(400).save(directory.path());
    let against = |after: Recording| after.run(&["diff", before.to_str().unwrap()]);
    assert_says(&against(provoked().quiet(5)).success().stdout, "same provoked 40 -> 40");
    assert_says(&against(provoked().quiet(100).stalls(30, &sum(20))).exits(1).stdout, "WORSE natural 0 -> 30");
}
