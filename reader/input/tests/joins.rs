//! Pairing, joining and validation.

use super::*;
use crate::model::Figure;

const END: &str = "{\"type\":\"end\",\"at_ns\":5100000000000}\n";
const DECORATORS: [&[&str]; 6] = [USUAL, DATED, &["t"], &["tn"], &["un", "p"], &[]];

fn every_jvm(seed: u64) -> impl Iterator<Item = Jvm> {
    DIALECTS.into_iter().flat_map(move |dialect| DECORATORS.map(|decorators| Jvm::new(seed, dialect, decorators)))
}

/// Matched, in the log only, in the trace only, and what disagrees where.
fn verdict(run: &Run) -> (u64, u64, u64, Vec<(usize, Figure)>) {
    let validation = run.validation.as_ref().unwrap();
    let disagreements = validation.disagreements.iter().map(|found| (found.safepoint, found.what)).collect();
    (validation.matched, validation.log_only, validation.trace_only, disagreements)
}

#[track_caller]
fn joined(files: &[String]) -> Run {
    let mut inputs = read(files);
    assert_eq!(inputs.runs.len(), 1, "{:?}", inputs.notes);
    inputs.runs.remove(0)
}

#[test]
fn an_untouched_log_agrees() {
    for jvm in every_jvm(30) {
        let stops = jvm.first(80);
        let run = clean_run(&[jvm.log(&stops), jvm.segment(0, &stops[2..79]) + END]);
        assert_eq!((verdict(&run), figures(&run)), ((77, 3, 0, vec![]), truth(&stops)), "{jvm:?}");
        assert_eq!((run.evidence.keys().collect::<Vec<_>>(), operations(&run)[6]), (vec![&6], stops[6].operation));
        let began = run.unix_ns(run.safepoints[6].begin_ns.unwrap()).unwrap();
        assert!(began.abs_diff((jvm.origin() + stops[6].begin) as i64) < 2_000_000, "{jvm:?}");
    }
}

#[test]
fn each_falsification_is_caught_where_it_is() {
    for jvm in every_jvm(31) {
        let stops = jvm.first(40);
        let trace = jvm.segment(0, &stops) + END;
        let pause = stops.iter().position(|stop| stop.pause > Some(30_000_000)).unwrap();
        let check = |index: usize, what: Figure, change: &dyn Fn(&mut Stop)| {
            let mut stops = stops.clone();
            change(&mut stops[index]);
            let run = joined(&[jvm.log(&stops), trace.clone()]);
            assert_eq!(verdict(&run), (40, 0, 0, vec![(index, what)]), "{jvm:?}");
        };
        check(pause, Figure::Pause, &|stop| stop.pause = stop.pause.map(|ns| ns + 500_000));
        check(pause, Figure::Pause, &|stop| stop.pause = Some(1_000_000));
        check(pause, Figure::Pause, &|stop| stop.pause = None);
        check(6, Figure::Wait, &|stop| stop.reaching /= 2);
        for index in [0, 20, 39] {
            check(index, Figure::Wait, &|stop| {
                (stop.reaching, stop.total, stop.begin) =
                    (stop.reaching + 500_000, stop.total + 500_000, stop.begin - 500_000);
            });
            let mut fewer = stops.clone();
            fewer.remove(index);
            let run = joined(&[jvm.log(&fewer), trace.clone()]);
            assert_eq!(verdict(&run), (39, 0, 1, vec![(index, Figure::Count)]), "{jvm:?}");
            assert_eq!((run.safepoints.len(), operations(&run)[index]), (40, stops[index].operation));
            assert_eq!(run.safepoints[*run.evidence.keys().next().unwrap()].reaching_ns, Some(stops[6].reaching));
        }
    }
}

#[test]
fn a_log_that_was_slow_to_write_is_still_joined() {
    let jvm = Jvm::new(42, Dialect::Jdk11, USUAL);
    let stops = jvm.first(14);
    let slow: Vec<_> = stops
        .iter()
        .map(|stop| Stop { reaching: stop.reaching + 90_000, total: stop.total + 90_000, ..*stop })
        .collect();
    assert_eq!(verdict(&joined(&[jvm.log(&slow), jvm.segment(0, &stops)])), (14, 0, 0, vec![]));
}

#[test]
fn different_runs_are_never_joined() {
    for jvm in every_jvm(32) {
        // The second has the first one's pid and started at the same instant, as containers can.
        for (seed, count) in [(33, 50), (33, 3), (32 + 30_000, 50)] {
            let other = Jvm { seed, ..jvm.clone() };
            let inputs = read(&[jvm.log(&jvm.first(count)), other.segment(0, &other.first(count))]);
            assert_eq!(inputs.runs.len(), 2, "{jvm:?} {seed} {count}");
            assert_notes(&inputs, &["were not joined: "]);
        }
    }
}

#[test]
fn each_trace_finds_its_own_log() {
    for dialect in DIALECTS {
        let jvms = [34, 35, 36].map(|seed| Jvm::new(seed, dialect, USUAL));
        let files = jvms.iter().flat_map(|jvm| [jvm.log(&jvm.first(20)), jvm.segment(0, &jvm.first(20))]);
        let inputs = read(&files.collect::<Vec<_>>());
        assert_eq!(inputs.runs.iter().map(figures).collect::<Vec<_>>(), jvms.map(|jvm| truth(&jvm.first(20))));
        assert!(inputs.notes.is_empty() && inputs.runs.iter().all(|run| verdict(run) == (20, 0, 0, vec![])));
    }
}

#[test]
fn known_gaps_are_explained_and_raise_nothing() {
    for jvm in every_jvm(37) {
        let stops = jvm.first(400);
        let explained = |files: &[String], expected: (u64, u64, u64), words: &str| {
            let run = joined(files);
            assert_eq!(verdict(&run), (expected.0, expected.1, expected.2, vec![]), "{jvm:?} {words}");
            assert_eq!(run.safepoints.len(), 400);
            assert!(run.validation.unwrap().explanations.concat().contains(words), "{words}");
        };
        let (log, trace) = (jvm.log(&stops), jvm.segment(0, &stops));
        explained(
            &[log.clone(), jvm.segment(0, &stops[..50]), jvm.segment(2, &stops[350..])],
            (100, 300, 0),
            "segments that the trace lost",
        );
        explained(&[jvm.lines(&stops[300..]), trace.clone()], (100, 0, 300), "outside the time");
        explained(&[jvm.lines(&stops[200..]), trace.clone(), jvm.log(&stops[..200])], (400, 0, 0), "Tolerance");
        let dropped = jvm.log(&stops[..100])
            + "[warning][] 20 messages dropped due to async logging\n"
            + &jvm.lines(&stops[110..]);
        explained(&[dropped, trace.clone()], (390, 0, 10), "Asynchronous");
        let again = jvm.segment(0, &stops[300..330]).replace("\"r37\"", "\"again\"");
        explained(&[log.clone(), again, jvm.segment(0, &stops[100..130])], (60, 340, 0), "before the trace begins");
    }
}

#[test]
fn a_trace_without_the_hook_or_without_safepoints_is_paired_by_time() {
    let jvm = Jvm::new(38, Dialect::Jdk17, USUAL);
    let stops = jvm.first(100);
    let off = |feature: &str, trace: String| {
        trace.replace("\"threshold_ns\"", &format!("\"off\":{{\"{feature}\":\"why\"}},\"threshold_ns\""))
    };
    let long = stops.iter().filter(|stop| stop.total > 5_000_000);
    let rough: Vec<_> =
        long.map(|stop| Stop { begin: stop.begin + 700_000, total: stop.total - 400_000, ..*stop }).collect();
    let run = clean_run(&[jvm.log(&stops), off("hook", jvm.segment(0, &rough))]);
    assert_eq!(verdict(&run), (rough.len() as u64, 100 - rough.len() as u64, 0, vec![]));

    let events: String =
        jvm.segment(0, &stops).split_inclusive('\n').filter(|line| !line.contains("\"safepoint\"")).collect();
    let run = clean_run(&[jvm.log(&stops), off("safepoints", events)]);
    assert!(run.trace.is_some() && figures(&run) == truth(&stops));
}

#[test]
fn without_gc_lines_the_pauses_are_the_agents() {
    let jvm = Jvm::new(39, Dialect::Jdk25, USUAL);
    let stops = jvm.first(20);
    let silent: Vec<_> = stops.iter().map(|stop| Stop { pause: None, ..*stop }).collect();
    let run = clean_run(&[jvm.log(&silent), jvm.segment(0, &stops)]);
    assert!(
        run.safepoints
            .iter()
            .zip(&stops)
            .all(|(safepoint, stop)| safepoint.gc_pause_ns == stop.pause.map(|ns| ns + 2000))
    );
}
