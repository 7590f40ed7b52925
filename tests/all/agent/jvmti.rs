//! The agent calls JVMTI through a crate's copy of its tables. A slot out of place would call the wrong function.

use std::mem::offset_of;
use std::path::Path;

use jvmti2_sys::{jvmtiEventCallbacks, jvmtiInterface_1_};

use crate::support::{jdk, run};

fn header() -> String {
    let settings = run(jdk().java().args(["-XshowSettings:properties", "-version"])).success().stderr;
    let home = settings.lines().find_map(|line| line.trim().strip_prefix("java.home = ")).unwrap();
    // JDK 8 has its home in a folder of the JDK.
    let mut homes = Path::new(home).ancestors().take(2);
    homes.find_map(|home| std::fs::read_to_string(home.join("include/jvmti.h")).ok()).expect("this JDK has no jvmti.h")
}

/// The number in the comment above a declaration: `/*   4 : Get All Threads */`.
fn slot(header: &str, declaration: &str) -> usize {
    let (before, _) = header.split_once(declaration).unwrap_or_else(|| panic!("no {declaration}"));
    before.rsplit("/*").next().unwrap().split(':').next().unwrap().trim().parse().unwrap()
}

macro_rules! slots {
    ($table:ty: $($name:ident)*) => { [$((stringify!($name), offset_of!($table, v1_1.$name) / size_of::<usize>())),*] };
}

#[test]
fn the_slots_that_the_agent_uses_are_those_of_the_jdks_header() {
    let header = header();
    let functions = slots!(jvmtiInterface_1_:
        AddCapabilities Deallocate GenerateEvents GetAllThreads GetAvailableProcessors GetCurrentThread
        GetSystemProperty GetThreadInfo GetThreadListStackTraces GetTopThreadGroups RunAgentThread SetEventCallbacks
        SetEventNotificationMode);
    for (name, index) in functions {
        assert_eq!(slot(&header, &format!("(JNICALL *{name})")), index + 1, "{name}");
    }
    let callbacks = slots!(jvmtiEventCallbacks:
        VMInit VMDeath ThreadStart ThreadEnd GarbageCollectionStart GarbageCollectionFinish DynamicCodeGenerated);
    for (name, index) in callbacks {
        assert_eq!(slot(&header, &format!("jvmtiEvent{name} {name};")), index + 50, "{name}");
    }
}
