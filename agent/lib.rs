//! The ttsp JVM agent, and the trace format that it shares with the reader.

pub mod trace;
