//! Getting the agent into a JVM, new or running.

pub mod attach;
pub mod library;
pub mod probes;
mod process;
pub mod recorder;
