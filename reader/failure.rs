//! Messages on stderr: `ttsp: fact`, then `hint: remedy`.

use std::fmt::{self, Display};
use std::io::{self, Write};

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

/// Messages quote paths and other programs' output, which must not steer the terminal.
fn line(label: &str, text: &str) {
    let mut line = format!("{label}: ");
    for c in text.chars() {
        if c.is_control() && c != '\n' { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line.push('\n');
    // With stderr gone there is nobody left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Whoever read our output has stopped, as `head` does.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        kind.or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind()) == Some(io::ErrorKind::BrokenPipe)
    })
}
