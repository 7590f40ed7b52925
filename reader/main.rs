//! The `ttsp` command.

mod commands;
mod failure;
mod input;
mod model;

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
