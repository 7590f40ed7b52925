//! `ttsp run`: records every JVM that a command starts, and otherwise stays out of its way.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;

use anyhow::Result;
use rustix::process::{Pid, Signal, getpgrp, kill_process};
use rustix::termios::tcgetpgrp;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::report;
use crate::Status;
use crate::failure::{self, hinted};
use crate::jvm::recorder::{self, Recorder};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    recorder: recorder::Options,
    /// The command and its arguments: java, mvn, a script
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<Status> {
    let recorder = Recorder::new(&args.recorder)?;
    let mut command = Command::new(&args.command[0]);
    recorder.apply_to(command.args(&args.command[1..]));
    let child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            failure::note(format_args!("cannot start {}: {error}", args.command[0].display()));
            // As a shell has it.
            return Ok(Status(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    let status = wait_forwarding_signals(child)?;
    if let Err(error) = write_report(&recorder) {
        failure::print(&error);
    }
    drop(recorder);
    end_like(status)
}

fn wait_forwarding_signals(mut child: Child) -> Result<ExitStatus> {
    // Only after the spawn, so that the command inherits what `nohup` and the like have set to be ignored.
    let mut signals =
        SignalsInfo::<WithRawSiginfo>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    loop {
        if let Some(status) = child.try_wait()? {
            for signal in [SIGINT, SIGTERM] {
                signal_hook::flag::register_conditional_default(signal, Arc::new(true.into()))?;
            }
            return Ok(status);
        }
        for info in signals.wait().filter(|info| info.si_signo != SIGCHLD && !was_typed(info)) {
            if let Some(signal) = Signal::from_named_raw(info.si_signo) {
                // Fails only for a command that has become another user. It is still waited for.
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}

/// The terminal sends Ctrl-C and Ctrl-\ to the command as well as to us.
fn was_typed(info: &libc::siginfo_t) -> bool {
    // Only Linux says whether the kernel or a process sent a signal.
    let sent_by_process = cfg!(target_os = "linux") && info.si_code <= 0;
    matches!(info.si_signo, SIGINT | SIGQUIT)
        && !sent_by_process
        && File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

fn write_report(recorder: &Recorder) -> Result<()> {
    let files = recorder.files()?;
    if files.is_empty() {
        return Err(hinted(
            "the command started no JVM that ttsp could record",
            "the JVM must inherit JAVA_TOOL_OPTIONS, so a daemon, a container or sudo hides it; \
             `ttsp attach PID` reaches those",
        ));
    }
    let written = report::write_default(&files, io::stderr());
    failure::note(recorder.whereabouts());
    written
}

fn end_like(status: ExitStatus) -> Result<Status> {
    // A shell breaks out of a loop only if its child died of the signal. The others would dump our core.
    if let Some(signal @ (SIGHUP | SIGINT | SIGKILL | SIGTERM)) = status.signal() {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(Status(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8))
}
