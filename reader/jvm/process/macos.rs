//! A process, as `lsof` shows it.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Process, after, has_started, is_hotspot, perf_data_path, read_perf_data};

/// macOS shows no signal handlers, so the JVM's own counters have to vouch for it.
pub fn inspect(pid: i32) -> Result<Process> {
    let output = Command::new("/usr/sbin/lsof").args(["-a", "-d", "txt", "-Fun", "-p", &pid.to_string()]).output()?;
    let output = String::from_utf8_lossy(&output.stdout);
    let mapped: Vec<_> = output.lines().filter_map(|line| line.strip_prefix('n')).collect();
    let perf_data = read_perf_data(Path::new("/"), &mapped);
    let temp = perf_data_path(&mapped).and_then(|path| path.ancestors().nth(2));
    Ok(Process {
        uid: output.lines().find_map(|line| line.strip_prefix('u')).context("lsof shows nothing")?.parse()?,
        own_pid: pid,
        root: "/".into(),
        temp: temp.map_or_else(std::env::temp_dir, Path::to_owned),
        is_stopped: false,
        is_hotspot: is_hotspot(&mapped),
        handles_quit: has_started(&perf_data)
            && !["-Xrs", "+ReduceSignalUsage"].iter().any(|flag| after(&perf_data, flag).is_some()),
        perf_data,
        command_line: Vec::new(),
    })
}
