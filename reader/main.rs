//! The `ttsp` command.

mod analysis;
mod commands;
mod failure;
mod input;
mod jvm;
mod model;
mod output;
mod render;
mod units;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Names the thread, method and line that kept the JVM waiting for a safepoint.
#[derive(Parser)]
#[command(name = "ttsp", version, after_help = "Start with `ttsp demo`, or `ttsp run -- java -jar app.jar`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Say who kept the JVM waiting, where, why, and what to change
    Report(Box<commands::report::Args>),
    /// Fail if code held a safepoint up for longer than a limit
    Check(commands::check::Args),
    /// Test whether a change made any call site's stalls better or worse
    Diff(commands::diff::Args),
    /// Run a command, record every JVM that it starts, and report on stderr
    Run(commands::run::Args),
    /// Record a JVM that is already running, and report
    Attach(commands::attach::Args),
    /// Run small programs with known stalls, and report on them
    Demo(commands::demo::Args),
    /// Show what works with your `java`, and why not
    Doctor(commands::doctor::Args),
    /// Print the path of the agent library, for `java -agentpath:PATH=out.ndjson`
    AgentPath,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a directory
    Man { dir: PathBuf },
}

/// How a command ended. An error exits with [`Status::BAD_INPUT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u8);

impl Status {
    pub const FINE: Self = Self(0);
    pub const CHECK_FAILED: Self = Self(1);
    pub const BAD_INPUT: Self = Self(2);
    pub const INCONCLUSIVE: Self = Self(3);
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Report(args) => commands::report::run(*args),
        Command::Check(args) => commands::check::run(args),
        Command::Diff(args) => commands::diff::run(args),
        Command::Run(args) => commands::run::run(args),
        Command::Attach(args) => commands::attach::run(args),
        Command::Demo(args) => commands::demo::run(args),
        Command::Doctor(args) => commands::doctor::run(args),
        Command::AgentPath => commands::agent_path::run(),
        Command::Completions { shell } => commands::manual::completions(shell),
        Command::Man { dir } => commands::manual::man(&dir),
    };
    let Status(code) = match result {
        Ok(status) => status,
        Err(error) if failure::is_broken_pipe(&error) => Status::FINE,
        Err(error) => {
            failure::print(&error);
            Status::BAD_INPUT
        }
    };
    ExitCode::from(code)
}
