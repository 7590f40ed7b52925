//! Runs the queries of `docs/fleets.md`, as printed there, on the engines that they are for.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use crate::documented;
use crate::recording::{Recording, Stall};
use crate::support::{Finished, Running, scratch, ttsp, wait_until};

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

#[test]
fn prometheus_answers_the_p99_of_a_followed_trace() {
    let (traces, textfiles, home) = (scratch(), scratch(), scratch());
    let stall = Stall::counted_loop(200, "Sort.sum:10");
    let recording = Recording::serial().quiet(20).stall(&stall);
    let trace = recording.save(traces.path());
    let mut follow = ttsp();
    follow
        .args(["report", "--follow", "--label", "app=shop", "-o"])
        .arg(textfiles.path().join("shop.prom"))
        .arg(&trace);
    let _follow = Running::start(&mut follow);
    let mut once = ttsp();
    once.args(["report", "--label", "app=a\"b\\", "-o"]).arg(textfiles.path().join("hostile.prom"));
    Finished::of(once.arg(Recording::hostile().save(home.path()))).success();

    let exporter = free_address();
    let mut command = Command::new("prometheus-node-exporter");
    command.args(["--collector.disable-defaults", "--collector.textfile", &format!("--web.listen-address={exporter}")]);
    let mut running = Running::start(command.arg("--collector.textfile.directory").arg(textfiles.path()));
    running.wait_for_line("Listening on");
    let server = free_address();
    let config = json!({
        "global": {"scrape_interval": "200ms"},
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}],
    });
    fs::write(home.path().join("prometheus.yml"), config.to_string()).unwrap();
    let mut command = Command::new("prometheus");
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={server}"),
    ]);
    let mut prometheus = Running::start(command.current_dir(home.path()));
    prometheus.wait_for_line("ready to receive");

    let answer = |query: &str, accept: &dyn Fn(f64) -> bool| {
        wait_until(query, || {
            let mut promtool = Command::new("promtool");
            promtool.args(["query", "instant", "--format=json", &format!("http://{server}"), query]);
            let series: Vec<Value> = serde_json::from_str(&Finished::of(&mut promtool).success().stdout).unwrap();
            series.into_iter().find(|series| accept(series["value"][1].as_str().unwrap().parse().unwrap()))
        })
    };
    for _ in 0..2 {
        answer("sum(ttsp_wait_seconds_count{app='shop'})", &|count| count == 21.0);
    }
    answer("node_textfile_scrape_error", &|errors| errors == 0.0);
    let hostile = answer("ttsp_stopped_seconds_count{operation=~'</script>.*'}", &|count| count == 1.0);
    assert_eq!(hostile["metric"]["app"], "a\"b\\");

    recording.quiet(90).stalls(10, &stall).save(traces.path());
    let [p99, by_cause] = &documented("docs/fleets.md", "promql")[..] else { panic!("expected two queries") };
    // The stalls fall in the bucket from 100 to 250 ms.
    assert_eq!(answer(p99, &|seconds| (0.1..=0.25).contains(&seconds))["metric"]["app"], "shop");
    assert_eq!(answer(&format!("topk(1, {by_cause})"), &|share| share > 0.0)["metric"]["cause"], "counted_loop");
}

#[test]
fn duckdb_ranks_a_folder_of_traces() {
    let directory = scratch();
    let traces = directory.path().join("traces");
    fs::create_dir(&traces).unwrap();
    let mut shop =
        Recording::new().quiet(7).stalls(2, &Stall::blob(178, "main")).stall(&Stall::blob(500, "main").provoked());
    shop.header.main = Some("Shop".into());
    shop.save(&traces);
    Recording::serial().quiet(2).stall(&Stall::counted_loop(90, "Sort.sum:10")).save(&traces);
    // A trace that is still being written.
    let live = Recording::serial().stall(&Stall::counted_loop(30, "Sort.sum:10")).save(&traces);
    fs::write(&live, fs::read_to_string(&live).unwrap() + "{\"type\":\"safepoint\",\"id\":2,\"be").unwrap();
    Finished::of(ttsp().args(["report", "-o", "fleet.json", "traces"]).current_dir(directory.path())).success();

    let answers = documented("docs/fleets.md", "sql").into_iter().map(|sql| {
        let finished = Finished::of(Command::new("duckdb").args(["-json", "-c", &sql]).current_dir(directory.path()));
        serde_json::from_str(&finished.success().stdout).unwrap()
    });
    let expected = [
        json!([
            {"main": "Shop", "jvms": 1, "safepoints": 9, "p99_ms": 178.0, "worst_ms": 178.0},
            {"main": "App", "jvms": 2, "safepoints": 4, "p99_ms": 90.0, "worst_ms": 90.0},
        ]),
        json!([
            {"site": "BlobServer.download", "cause": "vm_runtime", "jvms": 1, "lost_ms": 356.0},
            {"site": "Sort.sum", "cause": "counted_loop", "jvms": 2, "lost_ms": 120.0},
        ]),
    ];
    assert_eq!(answers.collect::<Vec<Value>>(), expected);
}
