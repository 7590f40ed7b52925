//! A process, as `/proc` shows it.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::{Process, has_started, is_hotspot, read_perf_data};

pub fn inspect(pid: i32) -> Result<Process> {
    let dir = PathBuf::from(format!("/proc/{pid}"));
    let text = |name| fs::read(dir.join(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let status = text("status")?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("").split_whitespace();
    let tgid = field("Tgid:").next().unwrap_or_default();
    anyhow::ensure!(tgid == pid.to_string(), "it is a thread of process {tgid}");

    let maps = text("maps")?;
    let mapped: Vec<_> = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..])).collect();
    let root = dir.join("root");
    let perf_data = read_perf_data(&root, &mapped);
    let caught = u64::from_str_radix(field("SigCgt:").next().unwrap_or_default(), 16)?;
    let mut names = fs::read_dir(dir.join("task"))?.filter_map(|task| fs::read(task.ok()?.path().join("comm")).ok());
    // Early builds of JDK 8 do not name their threads.
    let has_started = names.any(|name| name.starts_with(b"Signal Dispatch")) || has_started(&perf_data);
    Ok(Process {
        uid: field("Uid:").nth(1).unwrap_or_default().parse()?,
        own_pid: field("NSpid:").last().map_or(Ok(pid), str::parse)?,
        root,
        temp: "/tmp".into(),
        is_stopped: matches!(field("State:").next(), Some("T" | "t")),
        is_hotspot: is_hotspot(&mapped),
        handles_quit: has_started && caught & (1 << (libc::SIGQUIT - 1)) != 0,
        perf_data,
        command_line: [fs::read(dir.join("cmdline"))?, fs::read(dir.join("environ"))?].concat(),
    })
}
