//! Times `ttsp report` beside `grep -c` on the same file. `docs/reader-speed.md` has the method and the figures.
//!
//! `cargo bench --bench reader -- [--huge] [--keep DIR] [WORD...]` runs the cases whose names hold one of the words.

#[path = "../reader/input/tests/synthetic.rs"]
#[allow(dead_code)]
mod synthetic;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use synthetic::{Dialect, Jvm};

const ROUNDS: usize = 5;
const MILLION: usize = 1_000_000;
const MOST_RATIO: f64 = 4.0;
const MOST_MEGABYTES: f64 = 200.0;
const MOST_SMALL_SECONDS: f64 = 0.020;

struct Case {
    name: &'static str,
    safepoints: usize,
    files: &'static [&'static str],
    /// Shell commands. `$0` is ttsp, and `$1` and `$2` are the files.
    ttsp: &'static str,
    peer: &'static str,
}

const GREP: &str = r#"exec grep -c 'Safepoint "' "$1""#;
const REPORT: &str = r#"exec "$0" report "$@""#;

const fn case(name: &'static str, safepoints: usize, files: &'static [&'static str]) -> Case {
    Case { name, safepoints, files, ttsp: REPORT, peer: GREP }
}

const CASES: [Case; 15] = [
    case("small", 200, &["log"]),
    case("100 MB", MILLION / 10, &["log"]),
    case("1 GB", MILLION, &["log"]),
    case("10 GB", 10 * MILLION, &["log"]),
    Case { ttsp: r#"exec "$0" report --format json "$1""#, ..case("format json", MILLION, &["log"]) },
    Case { ttsp: r#"exec "$0" report --format html "$1""#, ..case("format html", MILLION, &["log"]) },
    Case { ttsp: r#"exec "$0" report --format openmetrics "$1""#, ..case("format openmetrics", MILLION, &["log"]) },
    Case {
        ttsp: r#"cat "$1" | "$0" report -"#,
        peer: r#"cat "$1" | grep -c 'Safepoint "'"#,
        ..case("stdin", MILLION, &["log"])
    },
    Case { peer: r#"gzip -dc "$1" | grep -c 'Safepoint "'"#, ..case("gzip", MILLION, &["log.gz"]) },
    case("safepoint lines only", MILLION, &["bare"]),
    Case { peer: r#"exec grep -c 'threads were stopped' "$1""#, ..case("JDK 8", MILLION, &["jdk8"]) },
    Case { peer: r#"exec grep -c 'threads were stopped' "$1""#, ..case("JDK 11", MILLION, &["jdk11"]) },
    Case { peer: r#"exec grep -c '"type":"safepoint"' "$1""#, ..case("trace", MILLION, &["ndjson"]) },
    Case {
        ttsp: r#"exec "$0" report --format collapsed "$1""#,
        peer: r#"exec grep -c '"type":"safepoint"' "$1""#,
        ..case("trace, format collapsed", MILLION, &["ndjson"])
    },
    Case { peer: r#"exec grep -c 'afepoint[ "]' "$@""#, ..case("join", MILLION, &["log", "ndjson"]) },
];

fn generate(path: &Path, kind: &str, safepoints: usize) -> io::Result<()> {
    let dialect = match kind {
        "jdk8" => Dialect::Jdk8,
        "jdk11" => Dialect::Jdk11,
        _ => Dialect::Jdk25,
    };
    let gc_every = if kind == "bare" { u64::MAX } else { 2 };
    let jvm = Jvm { details: true, gc_every, ..Jvm::new(1, dialect, &["t", "u", "l", "tg"]) };
    let draft = path.with_extension("draft");
    let file = File::create(&draft)?;
    let file: Box<dyn Write> = match kind {
        "log.gz" => Box::new(flate2::write::GzEncoder::new(file, flate2::Compression::default())),
        _ => Box::new(file),
    };
    let mut out = BufWriter::with_capacity(1 << 20, file);
    let write = if kind == "ndjson" { Jvm::write_records } else { Jvm::write_stop };
    if kind == "ndjson" { jvm.write_header(0, &mut out) } else { jvm.write_banner(&mut out) }?;
    jvm.stops().take(safepoints).try_for_each(|stop| write(&jvm, &stop, &mut out))?;
    out.flush()?;
    drop(out);
    fs::rename(draft, path)
}

/// Seconds, and the peak of resident memory in megabytes.
#[allow(unsafe_code, clippy::zombie_processes)]
fn measure(script: &str, files: &[PathBuf], output: &Path) -> (f64, f64) {
    let mut command = Command::new("sh");
    // grep stops at the first match if it finds that its output goes to /dev/null.
    command.args(["-c", script, env!("CARGO_BIN_EXE_ttsp")]).args(files).env("LC_ALL", "C");
    command.stdin(Stdio::null()).stdout(File::create(output).unwrap());
    let start = Instant::now();
    let pid = command.spawn().unwrap().id() as i32;
    // SAFETY: all zeros is a valid `rusage`, and `wait4` writes only to the two places that it is given.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        assert_eq!(libc::wait4(pid, &mut status, 0, &mut usage), pid);
        (status, usage)
    };
    assert_eq!(status, 0, "{script}");
    let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    (start.elapsed().as_secs_f64(), usage.ru_maxrss as f64 * unit / 1e6)
}

fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let huge = words.extract_if(.., |word| word == "--huge").count() > 0;
    let keep = words.iter().position(|word| word == "--keep").and_then(|at| words.drain(at..at + 2).nth(1));
    let scratch = tempfile::tempdir().unwrap();
    let directory = keep.map_or(scratch.path().to_owned(), PathBuf::from);
    fs::create_dir_all(&directory).unwrap();

    let mut missed = false;
    println!("| Case | Input, MB | ttsp, s | grep, s | Ratio | Peak memory, MB |\n|---|--:|--:|--:|--:|--:|");
    for case in CASES.iter().filter(|case| huge || case.safepoints <= MILLION) {
        if !words.is_empty() && !words.iter().any(|word| case.name.contains(word)) {
            continue;
        }
        let files: Vec<_> =
            case.files.iter().map(|kind| directory.join(format!("{}.{kind}", case.safepoints))).collect();
        for (path, kind) in files.iter().zip(case.files).filter(|(path, _)| !path.exists()) {
            generate(path, kind, case.safepoints).unwrap();
        }
        let output = scratch.path().join("output");
        measure(r#"exec "$0" report --format json --threshold 1s "$@""#, &files, &output);
        let report: serde_json::Value = serde_json::from_slice(&fs::read(&output).unwrap()).unwrap();
        assert_eq!(report["summary"]["safepoints"], case.safepoints, "{}", case.name);

        let rounds: Vec<_> =
            (0..ROUNDS).map(|_| [case.ttsp, case.peer].map(|script| measure(script, &files, &output))).collect();
        let [ours, peer] = [0, 1].map(|side| {
            let mut seconds: Vec<_> = rounds.iter().map(|round| round[side].0).collect();
            seconds.sort_by(f64::total_cmp);
            seconds[ROUNDS / 2]
        });
        let memory = rounds.iter().map(|round| round[0].1).fold(0.0, f64::max);
        let size = files.iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() as f64 / 1e6;
        let miss = match case.name {
            "small" => ours > MOST_SMALL_SECONDS,
            "1 GB" => ours > MOST_RATIO * peer || memory > MOST_MEGABYTES,
            _ => false,
        };
        let (name, mark) = (case.name, if miss { " MISSES ITS TARGET" } else { "" });
        println!("| {name} | {size:.1} | {ours:.3} | {peer:.3} | {:.1} | {memory:.0} |{mark}", ours / peer);
        missed |= miss;
    }
    ExitCode::from(u8::from(missed))
}
