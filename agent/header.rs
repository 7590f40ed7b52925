//! What a trace says of its JVM. No argument, environment variable or other system property goes into it.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::hotspot::HotSpot;
use crate::hotspot::flags::Flags;
use crate::jvmti::Jvmti;
use crate::options::Options;
use crate::os::cgroup::Quota;
use crate::os::now_ns;
use crate::trace::{ClockPair, FORMAT_VERSION, Header};

pub fn clock_pair(vm: Option<&HotSpot>) -> ClockPair {
    let (monotonic_ns, unix) = (now_ns(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
    let started_ns = vm.and_then(|vm| vm.symbols.started_ns(vm.memory));
    ClockPair {
        monotonic_ns,
        unix_ns: unix.as_nanos() as u64,
        uptime_ns: started_ns.and_then(|ns| monotonic_ns.checked_sub(ns)),
    }
}

pub fn describe(
    jvmti: Jvmti,
    flags: &Flags,
    options: &Options,
    clock: ClockPair,
    attached: bool,
    off: BTreeMap<String, String>,
) -> Header {
    let pid = std::process::id();
    let release = jvmti.property(c"java.vm.specification.version");
    let vm_version = jvmti.property(c"java.vm.version");
    Header {
        format: FORMAT_VERSION,
        agent_version: env!("CARGO_PKG_VERSION").into(),
        recording: format!("{:x}-{pid:x}", clock.unix_ns),
        segment: 0,
        pid,
        main: jvmti
            .property(c"sun.java.command")
            .and_then(|command| main_of(&command, jvmti.property(c"java.class.path"))),
        vm_name: jvmti.property(c"java.vm.name"),
        jdk: release.and_then(|release| release.trim_start_matches("1.").parse().ok()),
        vm_version,
        os: std::env::consts::OS.into(),
        arch: std::env::consts::ARCH.into(),
        collector: flags.collector().map(Into::into),
        flags: flags.recorded(),
        cpus: jvmti.processors(),
        cpu_quota: Quota::find().map(|quota| quota.cpus),
        clock,
        attached,
        threshold_ns: options.threshold.as_nanos() as u64,
        provoke_ns: options.provoke.map(|interval| interval.as_nanos() as u64),
        off,
    }
}

/// The command is the main class or the jar, then the arguments. With `-jar` the class path is that jar, spaces and all.
fn main_of(command: &str, class_path: Option<String>) -> Option<String> {
    let jar = class_path.filter(|path| path.ends_with(".jar") && command.starts_with(path));
    let main = jar.as_deref().or(command.split(' ').next())?;
    main.rsplit('/').next().filter(|name| !name.is_empty()).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::main_of;

    #[test]
    fn the_main_class_comes_without_arguments_or_directories() {
        assert_eq!(main_of("a.Main --password=x", Some("lib/a.jar".into())).unwrap(), "a.Main");
        assert_eq!(main_of("/my apps/app.jar --key /x", Some("/my apps/app.jar".into())).unwrap(), "app.jar");
        assert_eq!(main_of("", None), None);
    }
}
