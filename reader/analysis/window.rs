//! The times that users name in `--at`, `--since` and `--until`.

use std::ops::Range;
use std::str::FromStr;

use jiff::fmt::temporal::Pieces;
use jiff::{Timestamp, civil, tz};

use crate::failure::hinted;
use crate::model::{Inputs, Run, Span};

const SECOND_NS: i64 = 1_000_000_000;
pub const DAY_NS: i64 = 86_400 * SECOND_NS;

/// An instant as written. It stands for all the time that its digits leave open: `09:20:06.9` for 100 ms.
#[derive(Clone, Debug)]
pub struct Moment {
    pub text: String,
    clock: Clock,
    ns: i64,
    precision_ns: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Clock {
    Wall,
    /// UTC, on a day that the inputs must supply.
    TimeOfDay,
    Uptime,
}

/// From an instant up to, but not including, another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    from: Option<(Clock, i64)>,
    to: Option<(Clock, i64)>,
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| {
            "expected a time (09:20:06.9, 2027-01-02T09:20:06.9; UTC unless it ends in an offset such as +01:00) \
             or an uptime (12.5s)"
                .into()
        })
    }
}

impl Moment {
    fn parse(text: &str) -> Option<Self> {
        let plain = text.trim().replace(',', ".");
        let decimals = plain.split_once('.').map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
        let mut precision_ns = SECOND_NS / 10i64.pow(decimals.min(9) as u32);
        let (clock, ns) = if let Some(seconds) = plain.strip_suffix('s') {
            let uptime = std::time::Duration::try_from_secs_f64(seconds.parse().ok()?).ok()?;
            (Clock::Uptime, uptime.as_nanos().try_into().ok()?)
        } else {
            let (clock, full) = match plain.find(':') {
                Some(1) => (Clock::TimeOfDay, format!("1970-01-01T0{plain}")),
                Some(2) => (Clock::TimeOfDay, format!("1970-01-01T{plain}")),
                _ => (Clock::Wall, plain),
            };
            let pieces = Pieces::parse(&full).ok()?;
            match full.get(11..).map(|time| time.split(['+', '-']).next().unwrap_or_default().matches(':').count()) {
                None => precision_ns = DAY_NS,
                Some(0) => return None,
                Some(1) => precision_ns = 60 * SECOND_NS,
                Some(_) => {}
            }
            let local = pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight()));
            let instant = pieces.to_numeric_offset().unwrap_or(tz::Offset::UTC).to_timestamp(local).ok()?;
            (clock, instant.as_nanosecond().try_into().ok()?)
        };
        Some(Self { text: text.into(), clock, ns, precision_ns })
    }

    /// Where it starts, on the wall clock or in uptime.
    fn resolve(&self, inputs: &Inputs) -> anyhow::Result<(Clock, i64)> {
        let refusal = |fault, remedy| hinted(format!("{} {fault}; they cover {}", self.text, coverage(inputs)), remedy);
        if self.clock == Clock::Uptime {
            return match inputs.runs.iter().any(|run| run.axis_is_uptime) {
                true => Ok((self.clock, self.ns)),
                false => Err(refusal("is an uptime, and the inputs have none", "name a time, such as 09:20:06.9")),
            };
        }
        let Span { first_ns: first, last_ns: last } = wall_span(&inputs.runs).ok_or_else(|| {
            refusal(
                "is a wall-clock time, and the inputs have none",
                "name an uptime, such as 12.5s, or log with the `time` decorator",
            )
        })?;
        if self.clock == Clock::Wall {
            return Ok((self.clock, self.ns));
        }
        // The first such time that is not over when the inputs start, or the one before it if that is nearer to them.
        let start = first.saturating_sub(self.precision_ns);
        let next = start.saturating_add((self.ns - start % DAY_NS).rem_euclid(DAY_NS));
        if next.saturating_add(DAY_NS) <= last {
            return Err(refusal("occurs on more than one day of the inputs", "give the date too"));
        }
        let previous = next.saturating_sub(DAY_NS);
        Ok((Clock::Wall, if next.saturating_sub(last) > first.saturating_sub(previous) { previous } else { next }))
    }
}

impl Window {
    /// From the start of `since` to the end of `until`. Fails if the inputs hold nothing of it.
    pub fn new(since: Option<&Moment>, until: Option<&Moment>, inputs: &Inputs) -> anyhow::Result<Self> {
        let end =
            |until: &Moment| until.resolve(inputs).map(|(clock, ns)| (clock, ns.saturating_add(until.precision_ns)));
        let window =
            Self { from: since.map(|since| since.resolve(inputs)).transpose()?, to: until.map(end).transpose()? };
        if inputs.runs.iter().all(|run| window.on_axis_of(run).is_none()) {
            let fact = format!("the inputs hold nothing of that time; they cover {}", coverage(inputs));
            return Err(hinted(fact, "times are UTC unless they end in an offset, as 10:20:06+01:00 does"));
        }
        Ok(window)
    }

    /// Whether the run has the clocks that this window is set by.
    pub fn can_place(&self, run: &Run) -> bool {
        self.bounds_ns(run).is_some()
    }

    /// `None` if no part of the run is known to lie within it.
    pub fn on_axis_of(&self, run: &Run) -> Option<Range<i64>> {
        let span = run.span?;
        self.bounds_ns(run).filter(|bounds| !bounds.is_empty() && span.touches(bounds))
    }

    pub fn bounds_ns(&self, run: &Run) -> Option<Range<i64>> {
        let place = |edge, open| match edge {
            None => Some(open),
            Some((Clock::Uptime, ns)) => run.axis_is_uptime.then_some(ns),
            Some((_, ns)) => on_axis(run, ns),
        };
        Some(place(self.from, i64::MIN)?..place(self.to, i64::MAX)?)
    }
}

/// The first instant of the run at which its wall clock read `unix_ns` or more.
fn on_axis(run: &Run, unix_ns: i64) -> Option<i64> {
    let mut axis_ns = unix_ns.saturating_sub(run.origin_unix_ns?);
    for &(from, origin) in &run.clock_steps {
        if axis_ns < from {
            break;
        }
        axis_ns = unix_ns.saturating_sub(origin).max(from);
    }
    Some(axis_ns)
}

pub fn wall_span<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Option<Span> {
    Span::hull(runs.into_iter().filter_map(|run| {
        Some(Span { first_ns: run.unix_ns(run.span?.first_ns)?, last_ns: run.unix_ns(run.span?.last_ns)? })
    }))
}

fn coverage(inputs: &Inputs) -> String {
    let wall = |ns: i64| format!("{:.3}", Timestamp::from_nanosecond(ns.into()).unwrap_or_default());
    let uptimes = Span::hull(inputs.runs.iter().filter(|run| run.axis_is_uptime).filter_map(|run| run.span));
    match (wall_span(&inputs.runs), uptimes) {
        (Some(span), _) => format!("{} to {}", wall(span.first_ns), wall(span.last_ns)),
        (_, Some(span)) => format!("uptime {:.3}s to {:.3}s", span.first_ns as f64 / 1e9, span.last_ns as f64 / 1e9),
        _ => "no known time".into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// One run, which starts ten minutes before midnight.
    fn inputs(length_ns: i64) -> Inputs {
        let origin: Timestamp = "2027-01-02T23:50:00Z".parse().unwrap();
        let origin_unix_ns = Some(origin.as_nanosecond() as i64);
        let run = Run {
            origin_unix_ns,
            axis_is_uptime: true,
            span: Some(Span { first_ns: 0, last_ns: length_ns }),
            ..Run::default()
        };
        Inputs { runs: vec![run], notes: Vec::new() }
    }

    fn bounds_ms(text: &str, length_ns: i64) -> anyhow::Result<(i64, i64)> {
        let (moment, inputs) = (text.parse().map_err(anyhow::Error::msg)?, inputs(length_ns));
        let bounds = Window::new(Some(&moment), Some(&moment), &inputs)?.on_axis_of(&inputs.runs[0]).unwrap();
        Ok((bounds.start / 1_000_000, bounds.end / 1_000_000))
    }

    #[test]
    fn a_moment_stands_for_what_its_digits_leave_open() {
        for (text, expected) in [
            ("23:50:06.9", (6_900, 7_000)),
            ("23:50:06,923", (6_923, 6_924)),
            ("23:51", (60_000, 120_000)),
            ("0:00:01", (601_000, 602_000)),
            ("00:50:06+01:00", (6_000, 7_000)),
            ("2027-01-02 23:50:06.9", (6_900, 7_000)),
            ("2027-01-02T18:50:06.900-0500", (6_900, 6_901)),
            ("2027-01-03", (600_000, 87_000_000)),
            ("12.5s", (12_500, 12_600)),
        ] {
            assert_eq!(bounds_ms(text, 1200 * SECOND_NS).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_time_follows_steps_of_the_wall_clock() {
        let run = Run { origin_unix_ns: Some(1000), clock_steps: vec![(50, 1200)], ..Run::default() };
        assert_eq!([1020, 1100, 1270].map(|unix_ns| on_axis(&run, unix_ns).unwrap()), [20, 50, 70]);
    }

    #[test]
    fn times_outside_the_inputs_or_on_several_days_are_refused() {
        let error = |text, length_ns| bounds_ms(text, length_ns).unwrap_err().to_string();
        assert!(error("12:00", 1200 * SECOND_NS).contains("2027-01-02T23:50:00.000Z to 2027-01-03T00:10:00.000Z"));
        assert!(error("12:00", 2 * DAY_NS).contains("more than one day"));
        assert!(error("noon", DAY_NS).contains("expected a time"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_text_panics(text in "(2027-01-0[0-9][T ])?[0-9]{1,20}[:.,]?[0-9é]{0,2}(:[0-9]{2})?([.,][0-9]{0,12})?(s|Z|[+-]01:?00)?") {
            if let Ok((from, to)) = bounds_ms(&text, 1200 * SECOND_NS) {
                prop_assert!(from <= to);
            }
        }
    }
}
