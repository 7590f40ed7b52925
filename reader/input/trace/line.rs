//! One line of a trace.

use serde::Deserialize;
use ttsp::trace::{self as format, FORMAT_VERSION, Header, Sample, ThreadName, Throttle};

use crate::input::clock::LONGEST_NS;
use crate::input::log::stamp::integer;

/// What the reader needs of a [`format::Record`].
pub enum Line {
    Header(Box<Header>),
    /// A header that this reader would misread, with its format.
    Newer(u32),
    Safepoint(format::Safepoint),
    Sample(Box<Sample>),
    Name(ThreadName),
    Throttle(Throttle),
    GcStart(u64),
    GcFinish(u64),
    Lost(u64),
    End(u64),
    /// Says only that the JVM was alive.
    Alive(u64),
}

/// `Ok(None)` is JSON, but no record that this reader knows.
///
/// The type is read first and the line then parsed as that, which is several times faster than `Record` is.
pub fn parse(text: &str) -> serde_json::Result<Option<Line>> {
    #[derive(Deserialize)]
    struct Common {
        #[serde(rename = "type", default)]
        kind: serde_json::Value,
    }
    #[derive(Deserialize)]
    struct Event {
        at_ns: u64,
        #[serde(default)]
        records: u64,
    }
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    use serde_json::from_str;
    let common;
    let leading = text
        .strip_prefix("{\"type\":\"")
        .and_then(|rest| rest.split_at_checked(rest.bytes().position(|byte| byte == b'"')?));
    let kind = match leading {
        Some((kind, _)) => kind,
        None => {
            common = from_str::<Common>(text)?;
            common.kind.as_str().unwrap_or_default()
        }
    };
    let at = || match leading.and_then(|(_, rest)| integer(rest.strip_prefix("\",\"at_ns\":")?.as_bytes())) {
        Some((at_ns, b"}")) => Ok(at_ns),
        _ => from_str::<Event>(text).map(|event| event.at_ns),
    };
    Ok(Some(match kind {
        "safepoint" => {
            let record: format::Safepoint = from_str(text)?;
            if record.total_ns.max(record.reaching_ns.max(record.gc_ns).unwrap_or(0)) >= LONGEST_NS {
                return Err(serde::de::Error::custom("too long to be a safepoint"));
            }
            Line::Safepoint(record)
        }
        "gc_start" => Line::GcStart(at()?),
        "gc_finish" => Line::GcFinish(at()?),
        "thread_start" | "thread_end" => Line::Alive(at()?),
        "sample" => Line::Sample(from_str(text)?),
        "thread_name" => Line::Name(from_str(text)?),
        "throttle" => Line::Throttle(from_str(text)?),
        "lost" => Line::Lost(from_str::<Event>(text)?.records),
        "end" => Line::End(at()?),
        "header" => match from_str::<Version>(text)?.format {
            newer if newer > FORMAT_VERSION => Line::Newer(newer),
            _ => Line::Header(from_str(text)?),
        },
        _ => return from_str::<serde::de::IgnoredAny>(text).map(|_| None),
    }))
}
