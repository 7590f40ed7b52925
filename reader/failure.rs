//! Messages on stderr: `ttsp: fact`, then `hint: remedy`.

use std::fmt::{self, Display};
use std::io::{self, Write};

use crate::render::page::printable;

#[derive(Debug)]
struct Hinted {
    fact: String,
    remedy: String,
}

impl Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fact)
    }
}

impl std::error::Error for Hinted {}

/// An error that comes with its remedy. The remedy survives `anyhow::Context`.
pub fn hinted(fact: impl Display, remedy: impl Display) -> anyhow::Error {
    Hinted { fact: fact.to_string(), remedy: remedy.to_string() }.into()
}

pub fn print(error: &anyhow::Error) {
    note(format_args!("{error:#}"));
    if let Some(hinted) = error.downcast_ref::<Hinted>() {
        line("hint", &hinted.remedy);
    }
}

/// A warning, or a word on progress.
pub fn note(fact: impl Display) {
    line("ttsp", &fact.to_string());
}

fn line(label: &str, text: &str) {
    // With stderr gone there is nobody left to tell.
    let _ = io::stderr().write_all(format!("{label}: {}\n", printable_lines(text)).as_bytes());
}

/// Messages quote paths and other programs' output, which must not steer the terminal.
pub fn printable_lines(text: &str) -> String {
    text.replace('\t', " ").lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Whoever read our output has stopped, as `head` does.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        kind.or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind()) == Some(io::ErrorKind::BrokenPipe)
    })
}
