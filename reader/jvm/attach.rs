//! HotSpot's attach protocol. It needs no JDK, and unlike `jcmd` it signals only a JVM that is ready for it.

use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, geteuid, kill_process, test_kill_process};

use super::process::Process;
use crate::failure::hinted;

pub const PATIENCE: Duration = Duration::from_secs(10);
/// HotSpot drops a request with a longer argument.
const MAX_ARGUMENT: usize = 1024;
const RESTART: &str = "start it with `ttsp run -- COMMAND` instead";

/// A running HotSpot JVM of our own user.
pub struct Target {
    pid: Pid,
    pub process: Process,
}

impl Target {
    pub fn find(number: i32) -> Result<Self> {
        let list = "`jps -l` or `pgrep -l java` lists the JVMs";
        let pid = Pid::from_raw(number).context("a pid is above zero")?;
        let foreign = |user: &str| {
            let remedy = format!("run ttsp as that user: sudo -u {user} ttsp attach {number}");
            hinted(format!("process {number} belongs to another user"), remedy)
        };
        match test_kill_process(pid) {
            Err(Errno::PERM) => return Err(foreign("USER")),
            Err(_) => return Err(hinted(format!("there is no process {number}"), list)),
            Ok(()) => {}
        }
        let process = Process::inspect(number)?;
        if !process.is_hotspot {
            return Err(hinted(format!("process {number} is not a HotSpot JVM"), list));
        }
        if process.uid != geteuid().as_raw() {
            return Err(foreign(&format!("'#{}'", process.uid)));
        }
        if process.is_stopped {
            return Err(hinted(format!("JVM {number} is stopped"), format!("continue it: kill -CONT {number}")));
        }
        if process.has_attach_disabled() {
            return Err(hinted(format!("JVM {number} runs with -XX:+DisableAttachMechanism"), RESTART));
        }
        Ok(Self { pid, process })
    }

    pub fn is_alive(&self) -> bool {
        // A zombie can be signalled, but has no root.
        test_kill_process(self.pid).is_ok() && self.process.root.exists()
    }

    /// Calls the library's `Agent_OnAttach`. Paths are as the JVM spells them.
    pub fn load(&self, library: &Path, options: &str) -> Result<()> {
        let (pid, library) = (self.pid, library.display());
        ensure!(options.len() <= MAX_ARGUMENT, "the path of the trace is too long for the JVM's attach protocol");
        let mut socket = self.connect()?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut reply = Vec::new();
        (socket.write_all(format!("1\0load\0{library}\0true\0{options}\0").as_bytes()))
            .and_then(|()| socket.read_to_end(&mut reply))
            .map_err(|error| self.silent(error))?;

        // The listener's status, then `return code: N` (a bare N on JDK 8) or an explanation.
        let reply = String::from_utf8_lossy(&reply);
        let (status, message) = reply.split_once('\n').unwrap_or(("", "it hung up"));
        let message = message.trim();
        Err(match (status, message.trim_start_matches("return code: ")) {
            ("0", "0") => return Ok(()),
            ("0", "2") => hinted(format!("JVM {pid} cannot write its trace"), "name another directory with --out"),
            ("0", "3") => hinted(
                format!("JVM {pid} is already being recorded"),
                "run `ttsp report` on that trace, or wait for the other `ttsp attach` to end",
            ),
            ("0", "1" | "4") => anyhow!("the agent did not start in JVM {pid}, whose stderr says why"),
            _ if message.contains("EnableDynamicAgentLoading") => {
                hinted(format!("JVM {pid} runs with -XX:-EnableDynamicAgentLoading"), RESTART)
            }
            _ => hinted(format!("JVM {pid} did not load {library}: {message}"), "`ttsp doctor` checks its `java`"),
        })
    }

    /// HotSpot opens its socket when it gets SIGQUIT and finds a trigger file.
    fn connect(&self) -> Result<UnixStream> {
        let (pid, own_pid) = (self.pid, self.process.own_pid);
        let temp = self.process.reach(&self.process.temp);
        let path = temp.join(format!(".java_pid{own_pid}"));
        let connect = || {
            let is_its_own = fs::symlink_metadata(&path).ok()?.uid() == self.process.uid;
            is_its_own.then(|| UnixStream::connect(&path).ok())?
        };
        if let Some(socket) = connect() {
            return Ok(socket);
        }
        // Looked at afresh: much may have happened to the pid since it was found.
        if !Process::inspect(pid.as_raw_pid()).is_ok_and(|process| process.is_hotspot && process.handles_quit) {
            let remedy = format!("if it is still starting, try again; if not, {RESTART}");
            return Err(hinted(format!("JVM {pid} is not ready for an attach request"), remedy));
        }
        let name = format!(".attach_pid{own_pid}");
        // One that a killed tool left behind.
        let _ = fs::remove_file(temp.join(&name));
        let trigger = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(&temp);
        let _trigger = trigger.with_context(|| format!("cannot ask JVM {pid} to listen"))?;
        kill_process(pid, Signal::QUIT)?;
        let start = Instant::now();
        while start.elapsed() < PATIENCE && self.is_alive() {
            if let Some(socket) = connect() {
                return Ok(socket);
            }
            thread::sleep(Duration::from_millis(5));
        }
        Err(self.silent(format_args!("{} did not appear", path.display())))
    }

    fn silent(&self, why: impl std::fmt::Display) -> anyhow::Error {
        let remedy = format!("a JVM cannot answer while it is frozen: try again, or {RESTART}");
        hinted(format!("JVM {} did not answer: {why}", self.pid), remedy)
    }
}
