//! Advice suits the recorded JVM.

use serde_json::{Value, json};

use super::assert_says;
use super::recording::{Recording, Stall};

fn flags(recording: Recording, stall: &Stall) -> Value {
    recording.stall(stall).json()["findings"][0]["advice"]["flags"].clone()
}

#[test]
fn loop_flags_suit_the_jdk_and_are_not_on_already() {
    let stall = Stall::counted_loop(200, "Sort.sum:10");
    assert_eq!(
        flags(Recording::serial(), &stall),
        json!(["-XX:+UseCountedLoopSafepoints", "-XX:LoopStripMiningIter=1000"])
    );
    assert_eq!(flags(Recording::new(), &stall), json!([]));

    let mut old = Recording::serial();
    old.header.jdk = Some(8);
    old.header.flags.remove("LoopStripMiningIter");
    assert_eq!(flags(old, &stall), json!(["-XX:+UseCountedLoopSafepoints"]));
}

#[test]
fn heap_flags_are_only_for_faults_on_the_heap_and_not_on_already() {
    let blob = Stall::blob(100, "main");
    let fixed_size = || Recording::new().flag("InitialHeapSize", 2 << 30);
    assert_eq!(flags(Recording::new(), &blob), json!(["-Xms2g", "-XX:+AlwaysPreTouch"]));
    assert_eq!(flags(fixed_size(), &blob), json!(["-XX:+AlwaysPreTouch"]));
    assert_eq!(flags(fixed_size().flag("AlwaysPreTouch", 1), &blob), json!([]));
    assert_eq!(flags(Recording::new(), &Stall { faults_per_ms: 0, ..blob.clone() }), json!([]));

    let stack = ["Unsafe::SetMemory0", "java.nio.DirectByteBuffer.<init>:130", "App.main:3"].map(String::from).into();
    assert_eq!(flags(Recording::new(), &Stall { stack, call: None, ..blob }), json!([]));
}

#[test]
fn loops_without_polls_are_a_warning_before_any_stall() {
    let text = Recording::serial().quiet(20).text();
    assert!(text.starts_with("FINE"), "{text}");
    assert_says(&text, "UseCountedLoopSafepoints is off by default under the Serial collector.");
    assert_eq!(Recording::new().quiet(20).json()["warnings"], json!([]));
}
