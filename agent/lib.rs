//! The ttsp JVM agent, and the trace format that it shares with the reader.
//!
//! `docs/architecture.md` follows one stall through these modules.

mod companion;
mod events;
mod header;
pub mod hotspot;
mod jvmti;
pub mod options;
mod os;
mod output;
mod provoke;
mod recording;
mod self_check;
mod stack;
mod switches;
pub mod trace;
mod warn;
mod watch;
