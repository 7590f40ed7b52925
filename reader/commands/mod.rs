//! One file a command, and `times` for the options that they share.

pub mod agent_path;
pub mod attach;
pub mod check;
pub mod demo;
pub mod diff;
pub mod doctor;
mod follow;
pub mod manual;
pub mod report;
pub mod run;
mod times;
