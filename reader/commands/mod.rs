//! One file a command.

pub mod agent_path;
pub mod check;
pub mod diff;
pub mod report;
