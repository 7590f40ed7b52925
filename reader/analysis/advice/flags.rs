//! Flags to add. None is advised that is in effect already.

use super::Advice;
use crate::analysis::jvm::Jvm;

/// The flags that put polls back into counted loops, less those in effect.
pub fn loop_polls(jvm: &Jvm) -> Advice {
    let mut flags = Vec::new();
    let polls = jvm.is_on("UseCountedLoopSafepoints");
    if polls != Some(true) {
        flags.push("-XX:+UseCountedLoopSafepoints".into());
        // Strip mining came with JDK 10. Without it, there is a poll in every round.
        let rounds = jvm.value("LoopStripMiningIter");
        if rounds.map_or(jvm.jdk.is_some_and(|jdk| jdk >= 10), |rounds| rounds != 1000) {
            flags.push("-XX:LoopStripMiningIter=1000".into());
        }
    } else if jvm.value("LoopStripMiningIter").is_some_and(|rounds| rounds > 1000) {
        flags.push("-XX:LoopStripMiningIter=1000".into());
    }
    let note = match (flags.is_empty(), jvm.jdk) {
        (true, _) => "loop polls are on already, so each round of this loop is long.",
        (false, Some(..10)) => "removes it; tight loops run slower",
        (false, _) => "removes it, at little cost",
    };
    Advice { flags, flags_note: Some(note), ..Advice::default() }
}

pub fn why_no_loop_polls(jvm: &Jvm) -> Option<String> {
    let flag = jvm.flag("UseCountedLoopSafepoints").filter(|flag| flag.value == 0)?;
    Some(match (flag.by_user, jvm.jdk, jvm.collector) {
        (true, ..) => "The JVM's options turn UseCountedLoopSafepoints off.".into(),
        (_, Some(jdk @ ..10), _) => format!("UseCountedLoopSafepoints is off by default in JDK {jdk}."),
        (_, _, Some(collector)) => {
            let chosen = jvm.why_serial().map(|why| format!(" {why}")).unwrap_or_default();
            format!("UseCountedLoopSafepoints is off by default under the {collector} collector.{chosen}")
        }
        _ => "UseCountedLoopSafepoints is off.".into(),
    })
}

/// The flags that touch the whole heap at start-up, less those in effect.
pub fn pre_touch(jvm: &Jvm) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(max) = jvm.value("MaxHeapSize")
        && jvm.value("InitialHeapSize").is_none_or(|initial| initial < max)
    {
        let (shift, unit) = [(30, "g"), (20, "m"), (10, "k")]
            .into_iter()
            .find(|&(shift, _)| max.trailing_zeros() >= shift)
            .unwrap_or((0, ""));
        flags.push(format!("-Xms{}{unit}", max >> shift));
    }
    if jvm.is_on("AlwaysPreTouch") != Some(true) {
        flags.push("-XX:+AlwaysPreTouch".into());
    }
    flags
}
