//! Child processes that cannot hang a test or outlive it.

use std::cell::RefCell;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::rc::{Rc, Weak};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

/// Long enough for an emulated JVM on a busy machine.
const DEADLINE: Duration = Duration::from_secs(180);

/// The right to run JVMs. A probe that another test starves of CPU stalls for the wrong reason.
pub struct Turn {
    _guard: Rc<MutexGuard<'static, ()>>,
}

/// A thread that has the turn may take it again. [`Running`] takes it by itself.
pub fn take_turn() -> Turn {
    static LOCK: Mutex<()> = Mutex::new(());
    thread_local!(static HELD: RefCell<Weak<MutexGuard<'static, ()>>> = RefCell::default());
    HELD.with_borrow_mut(|held| {
        let guard = held.upgrade().unwrap_or_else(|| Rc::new(LOCK.lock().unwrap_or_else(PoisonError::into_inner)));
        *held = Rc::downgrade(&guard);
        Turn { _guard: guard }
    })
}

/// Polls until `check` gives a value, and fails at the deadline.
#[track_caller]
pub fn wait_until<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(check) else { panic!("gave up waiting for {what}") };
    value
}

fn poll<T>(mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < DEADLINE {
        if let Some(value) = check() {
            return Some(value);
        }
        thread::sleep(Duration::from_millis(10));
    }
    None
}

/// Runs a JVM, or a command that starts one, to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Running::start(command).finish()
}

/// A JVM, or a command that starts one. Its whole process group is killed on drop.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    _turn: Turn,
}

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let turn = take_turn();
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.process_group(0).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, stdout, stderr, _turn: turn }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for a whole line of stdout or stderr that contains `text`, and returns it.
    #[track_caller]
    pub fn wait_for_line(&mut self, text: &str) -> String {
        let line = poll(|| {
            let alive = self.is_alive();
            let output = [read(&self.stdout), read(&self.stderr)];
            let mut lines = output.iter().flat_map(|stream| stream.split_inclusive('\n'));
            let line = lines.find(|line| line.contains(text) && line.ends_with('\n'));
            (line.is_some() || !alive).then(|| line.map(|line| line.trim_end().to_owned()))
        });
        let Some(line) = line.flatten() else { panic!("no line with {text:?} in:\n{}", self.output()) };
        line
    }

    /// Writes a line to its stdin.
    pub fn send_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Closes its stdin and waits for it to exit.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        let Some(status) = poll(|| self.child.try_wait().unwrap()) else { panic!("no exit:\n{}", self.output()) };
        Finished { pid: self.pid(), status, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    fn output(&self) -> String {
        read(&self.stdout) + &read(&self.stderr)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Fails if the whole group has already gone.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

#[derive(Debug)]
pub struct Finished {
    pub pid: u32,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Runs a command that starts no JVM, and so need not wait its turn.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let pid = child.id();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { pid, status: output.status, stdout, stderr }
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}\n{}{}", self.status, self.stdout, self.stderr);
        self
    }
}
