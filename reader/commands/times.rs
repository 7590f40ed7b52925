//! The options that name a length or a stretch of time, for the commands that share them.

use crate::analysis::Report;
use crate::analysis::window::{Moment, Window};
use crate::model::Inputs;

/// Reads a length of time as nanoseconds, in the same spelling as the agent's options.
pub fn parse_ns(text: &str) -> Result<u64, String> {
    if text == "0" { Ok(0) } else { Ok(ttsp::options::parse_duration(text)?.as_nanos() as u64) }
}

#[derive(clap::Args)]
pub struct Threshold {
    /// The shortest wait that counts as a stall
    #[arg(long = "threshold", value_name = "TIME", default_value = Self::DEFAULT, value_parser = parse_ns)]
    pub ns: u64,
}

impl Threshold {
    const DEFAULT: &str = "1ms";
}

impl Default for Threshold {
    fn default() -> Self {
        Self { ns: parse_ns(Self::DEFAULT).expect("the default is a length of time") }
    }
}

#[derive(clap::Args)]
pub struct Range {
    /// Leave out what came before a time (09:20, 2027-01-02T09:20:06+01:00) or an uptime (30s)
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Leave out what came after a time or an uptime
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
}

impl Range {
    pub fn report<'a>(&self, inputs: &'a Inputs, threshold_ns: u64) -> anyhow::Result<Report<'a>> {
        Ok(match (self.since.as_ref(), self.until.as_ref()) {
            (None, None) => Report::new(inputs, threshold_ns),
            (since, until) => Report::within(inputs, threshold_ns, &Window::new(since, until, inputs)?),
        })
    }
}
