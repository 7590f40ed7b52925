//! From finding to proof, on real JVMs.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Finished, agent_flag, in_repository, jdk, late_line, report_json, run, scratch, take_turn, ttsp};

/// H2, with a database that holds the BLOB.
struct BlobServer {
    class_path: String,
    database: TempDir,
}

impl BlobServer {
    fn new() -> Self {
        let h2 = std::env::var("H2_JAR").expect("H2_JAR is not set: run .ci/consumers");
        let classes = jdk().compile(&[in_repository("probe-java/apps/BlobServer.java")], &["-Xlint:all", "-Werror"]);
        let server = Self { class_path: format!("{}:{h2}", classes.display()), database: scratch() };
        run(server.serve(&mut Command::new(jdk().tool("java")), "bytes", 0)).success();
        server
    }

    fn serve<'a>(&self, java: &'a mut Command, mode: &str, downloads: u32) -> &'a mut Command {
        java.args(["-XX:+UseG1GC", "-Xmx1g", "-cp", &self.class_path, "BlobServer"]);
        java.arg(self.database.path()).args([mode, &downloads.to_string()])
    }

    fn record(&self, mode: &str, downloads: u32, out: &Path) {
        let mut command = ttsp();
        command.args(["run", "--provoke", "20ms", "--out"]).arg(out).arg("--").arg(jdk().tool("java"));
        run(self.serve(&mut command, mode, downloads)).success();
    }
}

/// `arguments` are the JVM's flags, the probe and the probe's own.
fn record_probe(arguments: &str, out: &Path) {
    std::fs::create_dir(out).unwrap();
    run(jdk().java().arg(agent_flag(&out.join("trace.ndjson"), "")).args(arguments.split(' '))).success();
}

fn sides(directory: &TempDir) -> [PathBuf; 2] {
    ["before", "after"].map(|side| directory.path().join(side))
}

fn diff(sides: &[PathBuf; 2]) -> (Finished, Value) {
    let finished = Finished::of(ttsp().args(["diff", "--format", "json"]).args(sides));
    let comparison = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    (finished, comparison)
}

#[test]
fn h2_from_a_failed_check_to_a_proven_fix() {
    let _turn = take_turn();
    let (server, directory) = (BlobServer::new(), scratch());
    let sides @ [before, after] = &sides(&directory);
    server.record("bytes", 60, before);

    let report = report_json([before]);
    let finding = &report["findings"][0];
    assert_eq!(report["verdict"], "stalls", "{}", report["headline"]);
    assert_eq!(finding["site"]["name"], "BlobServer.download", "{finding}");
    assert_eq!(finding["site"]["line"], late_line("apps/BlobServer.java"));
    let stack = finding["stack"].as_array().unwrap();
    let marked = stack.iter().position(|frame| frame["user"] == true).unwrap();
    assert_eq!(stack[marked - 1]["name"], "org.h2.jdbc.JdbcResultSet.getBytes");

    let check = |input| Finished::of(ttsp().args(["check", "--max-wait", "5ms"]).arg(input));
    assert!(check(before).exits(1).stdout.contains("> BlobServer.download (BlobServer.java:"));

    // Streaming is faster, so it takes more downloads to meet as many safepoints.
    server.record("stream", 300, after);
    let (finished, comparison) = diff(sides);
    let download = comparison["sites"].as_array().unwrap().iter().find(|site| site["site"] == "BlobServer.download");
    assert_eq!(download.unwrap()["change"], "better", "{comparison}");
    assert_ne!(finished.status.code(), Some(1), "{comparison}");
    println!("H2: {}", download.unwrap());
}

#[test]
fn diff_calls_at_most_one_of_twenty_identical_pairs_a_regression() {
    let _turn = take_turn();
    let server = BlobServer::new();
    let mut statuses = Vec::new();
    for pair in 0..20 {
        let directory = scratch();
        let sides = sides(&directory);
        for side in &sides {
            match pair % 5 {
                0 => server.record("bytes", 10, side),
                1 | 2 => record_probe("-XX:+UseSerialGC CountedLoop 20 4000", side),
                _ => record_probe("-XX:+UseG1GC BigCopy 20 48", side),
            }
        }
        let (finished, comparison) = diff(&sides);
        assert_ne!(comparison["sites"][0], Value::Null, "a pair without stalls tests nothing: {comparison}");
        statuses.push(finished.status.code().unwrap());
    }
    println!("exit statuses of identical pairs: {statuses:?}");
    assert!(statuses.iter().filter(|&&status| status == 1).count() <= 1);
    assert!(statuses.iter().filter(|&&status| status == 0).count() > 10);
}

#[test]
fn diff_finds_the_probes_regressions() {
    for (site, arguments) in [
        ("CountedLoop.checksum", ["-XX:+UseG1GC CountedLoop 40 10000", "-XX:+UseSerialGC CountedLoop 40 10000"]),
        ("CountedLoop.checksum", ["-XX:+UseSerialGC CountedLoop 40 3000", "-XX:+UseSerialGC CountedLoop 40 30000"]),
        ("BigCopy.copy", ["-XX:+UseG1GC -Dfixed=true BigCopy 40 128", "-XX:+UseG1GC BigCopy 40 128"]),
    ] {
        let directory = scratch();
        let sides = sides(&directory);
        arguments.iter().zip(&sides).for_each(|(arguments, side)| record_probe(arguments, side));
        let (finished, comparison) = diff(&sides);
        finished.exits(1);
        assert_eq!(comparison["sites"][0]["site"], site, "{comparison}");
    }
}
