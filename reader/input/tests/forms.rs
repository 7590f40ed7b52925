//! Logs as people keep them.

use std::io::Write;

use super::*;

fn each_line(log: &str, change: impl Fn(&str) -> String) -> Vec<u8> {
    log.lines().map(|line| change(line) + "\n").collect::<String>().into()
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_form_reads_as_the_clean_file_does() {
    for (dialect, decorators) in
        DIALECTS.into_iter().flat_map(|dialect| [USUAL, DATED, &[]].map(|chosen| (dialect, chosen)))
    {
        let jvm = Jvm { details: true, ..Jvm::new(1, dialect, decorators) };
        let (log, windows) = (jvm.log(&jvm.first(12)), jvm.log(&jvm.first(12)).replace('\n', "\r\n"));
        let prefixed = |prefix: &str| each_line(&log, |line| format!("{prefix}{line}"));
        let json = |line: &str| serde_json::to_string(line).unwrap().replace('>', "\\u003e");
        let utf16 =
            |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{windows}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        let forms = [
            ("CRLF", windows.clone().into()),
            ("CR", log.replace('\n', "\r").into()),
            ("BOM", format!("\u{feff}{log}").into()),
            ("UTF-16LE", utf16(u16::to_le_bytes)),
            ("UTF-16BE", utf16(u16::to_be_bytes)),
            ("no-break spaces", log.replace(' ', "\u{a0}").into()),
            ("no last newline", log.trim_end().into()),
            ("trailing blanks", each_line(&log, |line| format!("{line} \t"))),
            ("gzip", [gzip(&log.as_bytes()[..500]), gzip(&log.as_bytes()[500..])].concat()),
            ("zstd", zstd::encode_all(&utf16(u16::to_le_bytes)[..], 1).unwrap()),
            ("copytruncate", [&[0; 5000], log.as_bytes()].concat()),
            ("docker logs -t", prefixed("2027-01-15T08:00:00.123456789Z ")),
            ("compose", prefixed("api-1  | ")),
            ("CRI", prefixed("2027-01-15T08:00:00.123456789+01:00 stdout F ")),
            ("kubectl --prefix", prefixed("[pod/api-7d9/app] ")),
            ("journald", prefixed("Jan 15 08:00:00 web java[812]: ")),
            ("journald ISO", prefixed("2027-01-15T08:00:00+0000 web java[812]: ")),
            (
                "json-file",
                each_line(&log, |line| format!(r#"{{"log":{},"stream":"stdout"}}"#, json(&format!("{line}\n")))),
            ),
            ("journald JSON", each_line(&log, |line| format!(r#"{{"_PID":"812","MESSAGE":{}}}"#, json(line)))),
            (
                "application output",
                each_line(&log, |line| {
                    format!(
                        "{line}\n[main] INFO Using G1 or not, Pause 3.5ms, Total time for which user? caf\u{e9}\n{{\"type\":\"server\"}}\n{{\"type\":\"end\"}}"
                    )
                }),
            ),
        ];
        let clean = clean_run(&[&log]);
        assert_eq!(figures(&clean), truth(&jvm.first(12)));
        for (name, bytes) in forms {
            let inputs = read(&[bytes]);
            assert_eq!(
                format!("{:?} {:?}", inputs.runs, inputs.notes),
                format!("[{clean:?}] []"),
                "{name}, {dialect:?}, {decorators:?}"
            );
        }
    }
}

#[test]
fn rotated_sets_join_in_any_order_and_copies_count_once() {
    for (dialect, decorators) in
        DIALECTS.into_iter().flat_map(|dialect| [USUAL, DATED, &["t"]].map(|chosen| (dialect, chosen)))
    {
        let jvm = Jvm::new(2, dialect, decorators);
        let log = jvm.log(&jvm.first(40));
        let clean = clean_run(&[&log]);
        let lines: Vec<_> = log.split_inclusive('\n').collect();
        // The cuts fall between any two lines, also between a pause and its record.
        for size in 12..20 {
            let parts: Vec<_> = lines.chunks(size).map(<[&str]>::concat).collect();
            let reversed: Vec<_> = parts.iter().rev().cloned().collect();
            let twice = [reversed.clone(), vec![log.clone()], parts.clone()].concat();
            for files in [reversed, twice, vec![parts[1..].concat() + &parts[0]]] {
                let run = clean_run(&files);
                assert_eq!(figures(&run), figures(&clean), "{dialect:?} {decorators:?} {size} {}", files.len());
                assert_eq!(operations(&run), operations(&clean));
            }
        }
    }
}

#[test]
fn copies_on_different_clocks_count_once() {
    for dialect in DIALECTS {
        let [uptime, dated, bare] = [USUAL, &["t"], &[]].map(|decorators| Jvm::new(14, dialect, decorators));
        let stops = uptime.first(30);
        let run = clean_run(&[uptime.lines(&stops[10..]), dated.log(&stops[..20]), bare.lines(&stops[5..25])]);
        assert_eq!(figures(&run), truth(&stops));
    }
}

#[test]
fn a_pause_alone_in_a_rotated_file_counts_once_beside_a_copy() {
    let jvm = Jvm::new(15, Dialect::Jdk25, USUAL);
    let mut stops = jvm.first(3);
    stops[1] = Stop { pause: Some(600_000), total: stops[1].reaching + 2_000_000, ..stops[1] };
    stops.truncate(2);
    let last = jvm.lines(&stops[1..]);
    let (pause, record) = last.split_at(last.find('\n').unwrap() + 1);
    let mut files = vec![jvm.log(&stops[..1]), pause.into(), record.into()];
    assert_eq!(figures(&clean_run(&files)), truth(&stops));
    files.push(jvm.log(&stops));
    assert_eq!(figures(&clean_run(&files)), truth(&stops));
}

#[test]
fn gc_lines_may_be_in_another_file() {
    for (dialect, gc_decorators) in
        DIALECTS.into_iter().flat_map(|dialect| [USUAL, DATED, &["t"]].map(|chosen| (dialect, chosen)))
    {
        let (jvm, gc) = (Jvm::new(3, dialect, DATED), Jvm::new(3, dialect, gc_decorators));
        let stops = jvm.first(60);
        let only = |log: String, gc: bool| {
            log.split_inclusive('\n').filter(|line| line.contains("GC") == gc).collect::<String>()
        };
        let (pauses, safepoints) = (only(gc.log(&stops), true), only(jvm.log(&stops), false));
        assert_eq!(figures(&clean_run(&[&pauses, &safepoints])), truth(&stops), "{dialect:?} {gc_decorators:?}");
        assert_eq!(figures(&clean_run(&[&pauses, &jvm.log(&stops)])), truth(&stops), "{dialect:?} {gc_decorators:?}");

        let other = Jvm::new(4, dialect, gc_decorators);
        let inputs = read(&[only(other.log(&other.first(60)), true), safepoints]);
        assert_notes(&inputs, &["GC pauses fit none"]);
        assert!(!inputs.runs[0].log.as_ref().unwrap().has_gc_pauses);
    }
}

#[test]
fn runs_in_one_file_stay_apart() {
    for dialect in DIALECTS {
        for (decorators, banner) in [(USUAL, true), (USUAL, false), (DATED, false), (&[], true)] {
            let jvms = [5, 6, 7].map(|seed| Jvm::new(seed, dialect, decorators));
            let logs =
                jvms.each_ref().map(|jvm| if banner { jvm.log(&jvm.first(20)) } else { jvm.lines(&jvm.first(20)) });
            let mut found: Vec<_> = read(&[logs.concat()]).runs.iter().map(figures).collect();
            let mut expected = jvms.map(|jvm| truth(&jvm.first(20)));
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "{dialect:?} {decorators:?} {banner}");
        }
    }
}

#[test]
fn jvms_that_take_turns_are_told_apart_by_pid_or_prefix() {
    for (decorators, prefixes) in [
        (&["u", "p"][..], ["", ""]),
        (USUAL, ["a-1 | ", "b-1 | "]),
        (USUAL, ["Jan 1 1:00:00 h java[1]: ", "Jan 1 1:00:00 h java[2]: "]),
    ] {
        let jvms = [8, 9].map(|seed| Jvm::new(seed, Dialect::Jdk11, decorators));
        let logs = jvms.each_ref().map(|jvm| jvm.log(&jvm.first(20)));
        let line =
            |which: usize, index| logs[which].lines().nth(index).map(|line| format!("{}{line}\n", prefixes[which]));
        let mixed: String = (0..200).flat_map(|index| [line(0, index), line(1, index)]).flatten().collect();
        let found: Vec<_> = read(&[mixed]).runs.iter().map(figures).collect();
        assert!(found.len() == 2 && jvms.iter().all(|jvm| found.contains(&truth(&jvm.first(20)))));
    }
}

#[test]
fn a_torn_record_is_shown_and_never_counted() {
    for dialect in [Dialect::Jdk8, Dialect::Jdk17] {
        let jvm = Jvm { gc_every: u64::MAX, ..Jvm::new(10, dialect, USUAL) };
        let stops = jvm.first(4);
        let (whole, last) = (jvm.log(&stops[..3]), jvm.lines(&stops[3..]));
        for cut in 45..last.len() - 1 {
            if !last[..cut].ends_with(" seconds") {
                let inputs = read(&[whole.clone() + &last[..cut]]);
                assert_eq!(figures(&inputs.runs[0]), truth(&stops[..3]), "{}", &last[..cut]);
                assert_notes(&inputs, &[&format!("1 damaged record. The first is on line 5: {}", &last[..cut])]);
            }
        }
        let inputs = read(&[jvm.lines(&stops)[40..].to_owned()]);
        assert_eq!(figures(&inputs.runs[0]), truth(&stops[1..]));
        assert_notes(&inputs, &["1 damaged record. The first is on line 1"]);
        // A JVM that was killed in mid-line, and its successor appending.
        let next = Jvm { seed: 11, ..jvm };
        let inputs = read(&[whole + &last[..70] + &next.lines(&next.first(3))]);
        assert_eq!(inputs.runs.iter().map(|run| run.safepoints.len()).sum::<usize>(), 6);
    }
}

#[test]
fn long_lines_and_cut_archives_are_noted() {
    let jvm = Jvm::new(12, Dialect::Jdk17, USUAL);
    let stops = jvm.first(9000);
    let inputs = read(&[jvm.log(&stops[..5]) + &"x".repeat(3 << 20) + "\n" + &jvm.lines(&stops[5..])]);
    assert_eq!(figures(&inputs.runs[0]), truth(&stops));
    assert_notes(&inputs, &["1 line longer than 1 MiB"]);

    let packed = gzip(jvm.log(&stops[..2000]).as_bytes());
    let inputs = read(&[&packed[..packed.len() / 2]]);
    assert!(inputs.runs[0].safepoints.len() > 500 && inputs.notes[0].contains("could be read only up to line"));
    assert!(try_read(&[b"PK\x03\x04"]).unwrap_err().to_string().contains("zip"));
}

#[test]
fn fields_are_read_by_name() {
    let run = clean_run(&[
        "Safepoint \"NewOp\", Mood: fine, Reaching safepoint: 11710844001 ns, Later: 5 ns, Time since last: 7 ns, Total: 11710844006 ns, More: 1 ns",
    ]);
    assert_eq!((figures(&run), operations(&run)), (vec![(Some(11_710_844_001), 11_710_844_006, None)], vec!["NewOp"]));
}

#[test]
fn a_table_row_of_100_seconds_is_split_from_its_neighbour() {
    let inputs = read(&[
        "12.500: no vm operation   [       8          1              1    ]      [     0     0    21     3123456    ]  1",
    ]);
    assert_eq!(figures(&inputs.runs[0]), [(Some(21_000_000), 123_480_000_000, None)]);
    assert_eq!(operations(&inputs.runs[0]), ["no vm operation"]);
}

#[test]
fn lost_lines_are_told_from_late_stamps() {
    let jvm = Jvm::new(13, Dialect::Jdk17, USUAL);
    let mut stops = jvm.first(60);
    let late = stops.windows(2).position(|pair| pair[1].since_last > 20_000_000).unwrap();
    stops[late].begin += 15_000_000;
    clean_run(&[jvm.log(&stops)]);
    stops.remove(30 + stops[30..].iter().position(|stop| stop.pause > Some(9_000_000)).unwrap());
    let dropped = "[0.5s][warning][   ]    346 messages dropped due to async logging\n";
    assert_notes(&read(&[jvm.log(&stops) + dropped]), &["dropped 346 messages", "missing in 1 place"]);
}
