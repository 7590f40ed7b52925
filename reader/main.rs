//! The `ttsp` command.

mod analysis;
mod commands;
mod failure;
mod input;
mod model;
mod render;
mod units;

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
    /// Print the path of the agent library, for `java -agentpath:PATH=out.ndjson`
    AgentPath,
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
        Command::AgentPath => commands::agent_path::run(),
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
