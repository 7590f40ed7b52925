//! Checks each feature against the running JVM. One that fails stays off, and the trace's header says why.

use std::collections::BTreeMap;

use crate::hotspot::HotSpot;
use crate::hotspot::flags::Flags;
use crate::hotspot::safepoint::Gauge;
use crate::hotspot::threads::Arrivals;
use crate::hotspot::virtual_threads::VirtualThreads;
use crate::jvmti::Java;
use crate::os;
use crate::stack::Layouts;
use crate::trace::feature;
use crate::watch::Watch;

/// Threads that the JVM starts first and never ends. Each is blocked nearly all the time.
const SYSTEM_THREADS: [&str; 4] = ["Reference Handler", "Finalizer", "Signal Dispatcher", "Notification Thread"];

/// `threads` are the JVM's, oldest first, by the address of each `JavaThread`. Returns what is off, and why.
pub fn run(
    vm: &'static HotSpot,
    watch: &'static Watch,
    flags: &Flags,
    java: &Java,
    threads: &[(u64, String)],
    described_after: u64,
) -> BTreeMap<String, String> {
    // An application may reuse these names, but its threads are younger.
    let system: Vec<_> =
        SYSTEM_THREADS.iter().filter_map(|name| threads.iter().take(6).find(|(_, has)| has == name)).collect();
    let mut off = BTreeMap::new();
    let mut note =
        |feature: &str, checked: Result<(), String>| off.extend(checked.err().map(|why| (feature.to_owned(), why)));

    note(feature::SYMBOLS, vm.no_symbols.clone().map_or(Ok(()), Err));
    let late_threads = check_threads(vm, watch, &system.iter().map(|(thread, _)| *thread).collect::<Vec<_>>());
    if watch.gauge.get().is_none() {
        let why = late_threads.clone().err().unwrap_or("libjvm has no symbols, which JDK 8 to 12 need".into());
        note(feature::SAFEPOINTS, Err(why));
    }
    let layouts = late_threads.and_then(|()| Layouts::new(&vm.structs, vm.memory, os::CPU, described_after));
    note(feature::STACKS, layouts.and_then(|layouts| watch.enable_stacks(layouts)));
    if described_after > 0 {
        let why = if flags.is_on("DebugNonSafepoints") {
            "in code that was compiled before the agent was attached"
        } else {
            "DebugNonSafepoints is off"
        };
        note(feature::EXACT_LINES, Err(why.into()));
    }
    if let (true, Some((thread, name))) = (VirtualThreads::exist_in(&vm.structs), system.first()) {
        let probed = java
            .field_offsets()
            .and_then(|offsets| VirtualThreads::probe(&vm.structs, flags, vm.memory, offsets, *thread, name));
        note(feature::VIRTUAL_NAMES, probed.map(|probed| drop(watch.virtual_threads.set(probed))));
    }
    off
}

/// The VM thread and the signal handler read threads with plain loads, so the same reads are first tried safely.
fn check_threads(vm: &HotSpot, watch: &Watch, system: &[u64]) -> Result<(), String> {
    let (threads, memory) = (&watch.threads, vm.memory);
    let is_this_thread = |&thread: &u64| threads.tid(memory, thread) == Some(os::current_tid());
    // Threads that start or end meanwhile can cut a pass over the list short.
    let own = (0..8)
        .find_map(|_| threads.all(memory).find(is_this_thread))
        .ok_or("cannot read this JVM's list of threads")?;
    let on_own_stack = threads.stack(memory, own).is_some_and(|stack| stack.contains(&(&raw const own as u64)));
    if !on_own_stack || !threads.state(memory, own).is_some_and(|state| state.is_in_native()) {
        return Err("this JVM's threads are not laid out as it says".into());
    }
    let arrivals = Arrivals::probe(threads, memory, &[system, &[own]].concat())?;
    watch.arrivals.get_or_init(|| arrivals);
    if let (false, &[first, second, ..]) = (threads.is_old_protocol(), system) {
        watch.gauge.get_or_init(|| Gauge::Sentinels { arrivals, threads: [first, second] });
    }
    Ok(())
}
