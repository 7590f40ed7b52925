//! The page's timeline, in milliseconds. Runs lie end to end on it.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;

use crate::analysis::Report;
use crate::model::{Safepoint, Span};
use crate::render::page::printable;

/// No stall has this path.
const NO_PATH: u32 = u32::MAX;

pub struct Axis {
    pub runs: Vec<Stretch>,
}

#[derive(serde::Serialize)]
pub struct Stretch {
    from: f64,
    to: f64,
    /// Add this to a position to get a reading of `clock`.
    shift: f64,
    /// Positions at which the wall clock was set, each with the shift from there on.
    steps: Vec<(f64, f64)>,
    clock: Clock,
    name: String,
    #[serde(skip)]
    first_ns: i64,
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Clock {
    Wall,
    Uptime,
    /// The run has no times, so its safepoints are put a millisecond apart.
    Count,
}

pub fn ms(ns: u64) -> f64 {
    ns as f64 / 1e6
}

impl Axis {
    pub fn new(report: &Report) -> Self {
        let mut runs: Vec<Stretch> = Vec::new();
        for view in &report.runs {
            let span = Span::hull(view.safepoints().filter_map(|(_, safepoint)| safepoint.span()).chain(view.span()));
            let first_ns = span.map_or(0, |span| span.first_ns);
            let (clock, reading, length) = match (span, view.run.origin_unix_ns) {
                (Some(span), Some(origin)) => {
                    (Clock::Wall, (origin as f64 + first_ns as f64) / 1e6, ms(span.length_ns()))
                }
                (Some(span), None) => (Clock::Uptime, first_ns as f64 / 1e6, ms(span.length_ns())),
                (None, _) => (Clock::Count, 1.0, view.safepoints().count() as f64),
            };
            let from = runs.last().map_or(reading, |previous| previous.to);
            let name = printable(view.run.sources.first().map_or("", String::as_str)).into();
            let step = |&(at, origin): &(i64, i64)| {
                (from + (at as f64 - first_ns as f64) / 1e6, (origin as f64 + first_ns as f64) / 1e6 - from)
            };
            let steps = view.run.clock_steps.iter().map(step).collect();
            runs.push(Stretch {
                steps,
                from,
                to: from + length.max(1.0),
                shift: reading - from,
                clock,
                name,
                first_ns,
            });
        }
        Self { runs }
    }
}

/// 26 bytes a safepoint, in base64, in the order of the timeline. `data.js` has the layout.
pub fn safepoints(report: &Report, axis: &Axis, path_of_stall: &[u32], out: &mut dyn Write) -> io::Result<()> {
    let rows: HashMap<_, _> =
        report.operations.iter().zip(0..=u16::MAX).map(|(row, number)| ((row.name, row.provoked), number)).collect();
    let mut stalls = report.stalls.iter().zip(path_of_stall).peekable();
    let mut encoder = io::BufWriter::with_capacity(3 << 14, EncoderWriter::new(out, &STANDARD));
    for (view, stretch) in report.runs.iter().zip(&axis.runs) {
        let mut row_by_number = BTreeMap::new();
        let mut position = stretch.from;
        for (count, (_, safepoint)) in view.safepoints().enumerate() {
            let &Safepoint { begin_ns, reaching_ns, total_ns, gc_pause_ns, operation, provoked } = safepoint;
            let offset = match stretch.clock {
                Clock::Count => count as f64,
                _ => begin_ns.map_or(0.0, |ns| ms(ns.abs_diff(stretch.first_ns))),
            };
            position = position.max(stretch.from + offset);
            let row = row_by_number.entry((operation, provoked));
            let row =
                *row.or_insert_with(|| rows.get(&(view.operation(safepoint), provoked)).copied().unwrap_or(u16::MAX));
            let path = stalls
                .next_if(|(stall, _)| std::ptr::eq(stall.safepoint, safepoint))
                .map_or(NO_PATH, |(_, &path)| path);
            encoder.write_all(&position.to_le_bytes())?;
            for ns in [reaching_ns, Some(total_ns), gc_pause_ns] {
                encoder.write_all(&ns.map_or(f32::NAN, |ns| ms(ns) as f32).to_le_bytes())?;
            }
            encoder.write_all(&path.to_le_bytes())?;
            encoder.write_all(&row.to_le_bytes())?;
        }
    }
    encoder.into_inner()?.finish().map(drop)
}
