//! One file a format. Names in a report are the user's text, and each format keeps them from becoming its syntax.

pub mod collapsed;
pub mod html;
pub mod json;
pub mod openmetrics;
pub mod page;
pub mod text;

use std::io;

use crate::analysis::Report;
use crate::output::Output;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// One offline page, with a timeline and a flame graph
    Html,
    /// Stacks weighted by microseconds of waiting, for flame-graph tools
    Collapsed,
    /// Histograms for Prometheus
    Openmetrics,
}

pub fn write(report: &Report, format: Format, labels: &[openmetrics::Label], output: Output) -> io::Result<()> {
    match format {
        Format::Text => text::write(report, &mut page::Page::new(output)),
        Format::Json => json::write(report, output.out),
        Format::Html => html::write(report, output.out),
        Format::Collapsed => collapsed::write(report, output.out),
        Format::Openmetrics => {
            let mut metrics = openmetrics::Metrics::new(labels);
            report.runs.iter().for_each(|view| metrics.add(view, report.threshold_ns));
            metrics.write(output.out)
        }
    }
}
