//! Lines, paragraphs and tables for a terminal. All text passes through here, so none of it can steer the terminal.

use std::borrow::Cow;
use std::io;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::output::Output;

const WIDTH: usize = 110;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();

/// Spells out control characters, and those that break or reorder lines.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub struct Page<'a>(Output<'a>);

impl<'a> Page<'a> {
    pub fn new(output: Output<'a>) -> Self {
        Self(output)
    }

    pub fn blank(&mut self) -> io::Result<()> {
        writeln!(self.0.out)
    }

    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.put(style, text.trim_end())?;
        self.blank()
    }

    /// Wraps `text` to the right of `lead`.
    pub fn paragraph(&mut self, style: Style, lead: &str, text: &str) -> io::Result<()> {
        self.put(style, lead)?;
        let indent = printable(lead).width();
        let mut column = indent;
        for word in printable(text).split(' ') {
            if column > indent && column + 1 + word.width() > WIDTH {
                write!(self.0.out, "\n{:indent$}", "")?;
                column = indent;
            }
            let space = if column > indent { " " } else { "" };
            write!(self.0.out, "{space}{word}")?;
            column += space.len() + word.width();
        }
        self.blank()
    }

    /// The first row is the heading. `align` has `<` or `>` for each column.
    pub fn table(&mut self, indent: usize, align: &str, rows: &[Vec<String>]) -> io::Result<()> {
        let width =
            |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| printable(cell).width()).max();
        let widths: Vec<_> = (0..align.len()).map_while(width).collect();
        for (number, row) in rows.iter().enumerate() {
            let mut line = " ".repeat(indent);
            for ((cell, width), side) in row.iter().zip(&widths).zip(align.chars()) {
                let padding = " ".repeat(width - printable(cell).width());
                line += &if side == '<' { format!("{cell}{padding}   ") } else { format!("{padding}{cell}   ") };
            }
            self.line(if number == 0 { DIM } else { PLAIN }, &line)?;
        }
        Ok(())
    }

    fn put(&mut self, style: Style, text: &str) -> io::Result<()> {
        let style = if self.0.colour { style } else { PLAIN };
        write!(self.0.out, "{style}{}{style:#}", printable(text))
    }
}
