//! Traces in pieces, with gaps, and from other versions.

use super::*;

fn jvm() -> Jvm {
    Jvm::new(20, Dialect::Jdk25, USUAL)
}

#[test]
fn segments_come_in_any_order_and_count_once() {
    let (jvm, stops) = (jvm(), jvm().first(30));
    let [a, b, c] = [0, 1, 2].map(|number| jvm.segment(number, &stops[number as usize * 10..][..10]));
    let whole = clean_run(&[jvm.segment(0, &stops)]);
    assert_eq!(whole.safepoints[6].begin_ns, Some(stops[6].begin as i64));
    assert_eq!(whole.unix_ns(0), Some(jvm.origin() as i64));
    assert_eq!(whole.evidence[&6].samples[0].stack[0].line, Some(41));
    let shorter = jvm.segment(2, &stops[20..25]);
    for files in [vec![&c, &a, &b], vec![&shorter, &b, &c, &a, &a], vec![&format!("{c}{b}\u{feff}{a}")]] {
        assert_eq!(clean_run(&files).safepoints, whole.safepoints);
    }
    assert_notes(&read(&[&a, &c]), &["lacks 1 segment"]);
    assert_notes(&read(&[&c]), &["lacks 2 segments"]);
    assert_notes(&read(&[a + "{\"type\":\"lost\",\"at_ns\":1,\"records\":12}\n"]), &["dropped 12 records"]);
    let other = Jvm { seed: 21, ..jvm };
    assert_eq!(read(&[b, other.segment(0, &other.first(5))]).runs.len(), 2);
}

#[test]
fn what_is_unknown_is_skipped_and_what_is_newer_refused() {
    let trace = jvm().segment(0, &jvm().first(10));
    let clean = clean_run(&[&trace]);
    let extended = trace.replace("}\n", ",\"novel\":{\"a\":[1]}}\n{\"type\":\"novel\",\"id\":\"x\"}\n");
    let value = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let rewritten: String = trace.lines().map(|line| format!("{:#}", value(line)).replace('\n', "") + "\r\n").collect();
    for changed in [extended, rewritten] {
        assert_eq!(format!("{:?}", clean_run(&[changed])), format!("{clean:?}"));
    }
    let array = format!("[{}]", trace.trim_end().replace('\n', ","));
    assert!(try_read(&[array]).unwrap_err().to_string().contains("a JSON object a line"));
    let newer = trace.replace("\"format\":1", "\"format\":2").replace("\"pid\":1020", "\"pid\":\"1020\"");
    assert!(try_read(&[newer]).unwrap_err().to_string().contains("format 2"));
}

#[test]
fn a_torn_trace_keeps_what_is_whole() {
    let trace = jvm().segment(0, &jvm().first(10));
    let inputs = read(&[&trace[..trace.len() - 20]]);
    assert_eq!(inputs.runs[0].safepoints.len(), 9);
    assert_notes(&inputs, &["1 damaged record"]);
    let inputs = read(&[&trace[40..]]);
    assert_eq!(inputs.runs[0].safepoints.len(), 10);
    assert_notes(&inputs, &["lost its header"]);
}

#[test]
fn evidence_finds_its_safepoint_wherever_it_stands() {
    let (jvm, stops) = (jvm(), jvm().first(7));
    let after = r#"{"type":"thread_name","safepoint":7,"tid":77,"name":"renamed"}
{"type":"throttle","safepoint":7,"throttled_ns":5}
{"type":"sample","safepoint":7,"at_ns":1,"tid":78,"thread":"other"}
{"type":"sample","safepoint":8,"at_ns":5009000000000,"tid":77,"thread":"stuck"}
"#;
    let run = clean_run(&[jvm.segment(1, &[]) + after, jvm.segment(0, &stops)]);
    let evidence = &run.evidence[&6];
    let names: Vec<_> =
        evidence.samples.iter().chain(&run.unfinished).map(|sample| sample.thread.as_deref().unwrap()).collect();
    assert_eq!(names, ["other", "renamed", "stuck"]);
    assert_eq!(evidence.wait.as_ref().unwrap().late[0].thread.as_deref(), Some("renamed"));
    assert_eq!((evidence.throttled_ns, run.span.unwrap().last_ns), (Some(5), 9_000_000_000));
    assert!(clean_run(&[jvm.segment(0, &stops) + after + "{\"type\":\"end\",\"at_ns\":1}"]).unfinished.is_empty());
}
