//! Other platforms, checked from Linux x86-64. `.ci/cross` installs what they need and runs them.

#[path = "all/support/mod.rs"]
#[allow(dead_code, unused_imports)]
mod support;

use std::env;
use std::path::Path;
use std::process::Command;

use support::{Finished, jdk, late_line, report_json, run, scratch};
use ttsp::hotspot::image::Image;

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run .ci/cross"))
}

/// The address on the one line of an LLVM tool's listing that ends in `symbol`.
fn listed_address(listing: &str, symbol: &str) -> u64 {
    let lines: Vec<_> = listing.lines().filter(|line| line.ends_with(&format!(" _{symbol}"))).collect();
    assert_eq!(lines.len(), 1, "{symbol}: {lines:?}");
    let number = lines[0].split(' ').find(|word| word.starts_with('0')).unwrap();
    u64::from_str_radix(number.trim_start_matches("0x"), 16).unwrap()
}

#[test]
fn macos_symbols_are_where_llvm_finds_them() {
    let path = setting("TTSP_MACOS_LIBJVM");
    let listing = Finished::of(Command::new("llvm-nm").arg(&path)).success().stdout;
    let image = Image::from_file(Path::new(&path)).unwrap();
    let symbols = image.symbols();
    for (found, name) in [
        (symbols.safepoint_state, "_ZN20SafepointSynchronize6_stateE"),
        (symbols.safepoint_counter, "_ZN20SafepointSynchronize18_safepoint_counterE"),
        (symbols.safepoint_begin_time, "_ZN16SafepointTracing29_last_safepoint_begin_time_nsE"),
        (symbols.operation_type, "_ZN16SafepointTracing13_current_typeE"),
        (symbols.operation_names, "_ZN12VM_Operation6_namesE"),
        (symbols.operation, "_ZN8VMThread17_cur_vm_operationE"),
        (symbols.last_compile_id, "_ZN13CompileBroker15_compilation_idE"),
        (symbols.uptime_function, "_ZN2os15elapsed_counterEv"),
    ] {
        assert_eq!(found, Some(listed_address(&listing, name)), "{name}");
    }

    let function = "_ZN20SafepointSynchronize5beginEv";
    let start = listed_address(&listing, function);
    let (extent, name) = image.symbols_at(&[start + 64]).remove(0).unwrap();
    assert_eq!((extent.start, name.as_str()), (start, function));
}

#[test]
fn macos_import_slots_are_those_that_the_loader_binds() {
    let path = setting("TTSP_MACOS_LIBJVM");
    let listing =
        Finished::of(Command::new("llvm-objdump").args(["--macho", "--bind", "--lazy-bind", &path])).success().stdout;
    // The last is in `__got`, where newer linkers put them all.
    let names = ["mach_absolute_time", "nanosleep", "semaphore_wait", "pthread_mutex_lock", "mach_task_self_"];
    let mut slots = Image::from_file(Path::new(&path)).unwrap().import_slots(&names);
    slots.sort();
    assert_eq!(slots, names.iter().map(|name| listed_address(&listing, name)).enumerate().collect::<Vec<_>>());
}

/// Apple silicon loads no code without a signature, be it only the linker's own.
#[test]
fn the_macos_agent_is_signed_and_needs_only_the_system() {
    let path = setting("TTSP_MACOS_AGENT");
    let listing = |option| Finished::of(Command::new("llvm-objdump").args(["--macho", option, &path])).success().stdout;
    assert!(listing("--private-headers").contains("LC_CODE_SIGNATURE"));
    let libraries = listing("--dylibs-used");
    let mut libraries = libraries.lines().skip(1).map(str::trim);
    assert!(libraries.next().unwrap().starts_with("@rpath/libttsp.dylib "));
    assert_eq!(libraries.find(|library| !library.starts_with("/usr/lib/")), None);
    let exports = listing("--exports-trie");
    assert!(exports.contains(" _Agent_OnLoad\n") && exports.contains(" _Agent_OnAttach\n"), "{exports}");
    assert!(exports.lines().count() < 20, "{exports}");
}

/// Runs a probe on each aarch64 JDK. The emulator starves some threads, so not every wait is the worker's.
fn probe_under_qemu(probe: &str, size: &str, flags: &[&str]) {
    let line = late_line(&format!("{probe}.java"));
    for java in env::split_paths(&setting("TTSP_AARCH64_JAVAS")) {
        let dir = scratch();
        let (trace, log) = (dir.path().join("trace.ndjson"), dir.path().join("gc.log"));
        let mut qemu = Command::new("qemu-aarch64-static");
        qemu.args(["-cpu", "neoverse-n1", "-L", &setting("TTSP_AARCH64_ROOT")])
            .arg(&java)
            .arg("-cp")
            .arg(jdk().probes());
        qemu.arg(format!("-agentpath:{}={}", setting("TTSP_AARCH64_AGENT"), trace.display()))
            .args(jdk().log_flags(&log));
        // Under emulation the compiler would lose the race against the warm-up.
        run(qemu.args(["-XX:+UseSerialGC", "-Xms1g", "-Xbatch"]).args(flags).args([probe, "10", size])).success();

        let report = report_json([&trace, &log]);
        let context = format!("{}: {report:#}", java.display());
        assert_eq!(report["validation"]["log_only"], 0, "{context}");
        let culprits = report["stalls"].as_array().unwrap().iter().map(|stall| &stall["culprits"][0]);
        let stacks =
            culprits.filter(|culprit| culprit["thread"] == "late-worker-thread-1").map(|culprit| &culprit["stack"]);
        let is_right = |stack: &&serde_json::Value| {
            let frames = stack.as_array().unwrap();
            let own = frames.iter().find(|frame| frame["name"].as_str().unwrap().starts_with(probe));
            own.is_some_and(|frame| frame["line"] == line) && frames.last().unwrap()["name"] == "java.lang.Thread.run"
        };
        let (right, wrong): (Vec<_>, Vec<_>) = stacks.filter(|stack| !stack[0].is_null()).partition(is_right);
        // A sample can fall just beside the marked line.
        assert!(right.len() >= 4 && wrong.len() <= 1, "{context}");
    }
}

#[test]
fn aarch64_compiled_loop() {
    probe_under_qemu("CountedLoop", "30000", &[]);
}

#[test]
fn aarch64_copy_stub() {
    probe_under_qemu("BigCopy", "192", &[]);
}

#[test]
fn aarch64_fill_stub() {
    probe_under_qemu("BigFill", "384", &[]);
}

#[test]
fn aarch64_stub_that_pushes_without_a_frame() {
    probe_under_qemu("BigDigest", "8", &[]);
}

#[test]
fn aarch64_inside_the_vm_from_the_interpreter() {
    probe_under_qemu("BigAllocation", "128", &["-Xint"]);
}
