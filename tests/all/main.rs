//! The integration tests, one module a topic. They share a binary to save linking, and to take turns at the CPUs.

mod support;

mod agent;
mod agent_path;
mod attach;
mod demo;
mod logs;
mod reports;
mod run;
