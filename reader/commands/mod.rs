//! One file a command.

pub mod agent_path;
