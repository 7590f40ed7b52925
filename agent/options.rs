//! The text after `=` in `-agentpath`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

const KEYS: [&str; 4] = ["threshold", "provoke", "max-size", "duration"];
const USAGE: &str = "use FILE[,threshold=200us][,provoke=50ms][,max-size=100m][,duration=30s]";
const DEFAULT_FILE: &[u8] = b"ttsp-%p.ndjson";
const LEAST_MAX_SIZE: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub file: PathBuf,
    /// Waits at least this long are explained.
    pub threshold: Duration,
    pub provoke: Option<Duration>,
    /// For all segments together, in bytes.
    pub max_size: u64,
    pub duration: Option<Duration>,
}

impl Options {
    /// Only trailing `key=value` parts are options, so a file's name may hold commas.
    pub fn parse(text: &[u8], pid: u32) -> Result<Self, String> {
        let mut options = Self {
            file: PathBuf::new(),
            threshold: Duration::from_micros(200),
            provoke: None,
            max_size: 100 << 20,
            duration: None,
        };
        let mut parts: Vec<&[u8]> = text.split(|&byte| byte == b',').collect();
        while let Some(part) = parts.last().map(|part| String::from_utf8_lossy(part)) {
            let (key, value) = part.split_once('=').unwrap_or((&part, ""));
            let is_option = KEYS.contains(&key) || (parts.len() > 1 && part.contains('='));
            if !is_option || part.contains('/') {
                break;
            }
            options.set(key, value).map_err(|why| format!("bad option '{part}': {why}"))?;
            parts.pop();
        }
        if let Some(part) =
            parts.first().filter(|part| KEYS.iter().any(|k| part.starts_with(format!("{k}=").as_bytes())))
        {
            return Err(format!("bad option '{}': the file comes first; {USAGE}", String::from_utf8_lossy(part)));
        }
        let file = parts.join(&b',');
        options.file = with_pid(if file.is_empty() { DEFAULT_FILE } else { &file }, pid);
        Ok(options)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let at_least = |least: Duration| match parse_duration(value)? {
            time if time < least => Err(format!("use {least:?} or more")),
            time => Ok(time),
        };
        match key {
            "threshold" => self.threshold = at_least(Duration::from_micros(10))?,
            "provoke" => self.provoke = Some(at_least(Duration::from_millis(1))?),
            "duration" => self.duration = Some(at_least(Duration::from_millis(1))?),
            "max-size" => self.max_size = parse_size(value)?,
            _ => return Err(USAGE.into()),
        }
        Ok(())
    }
}

fn with_pid(mut name: &[u8], pid: u32) -> PathBuf {
    let mut path = Vec::new();
    while let Some(at) = name.windows(2).position(|pair| pair == b"%p") {
        path.extend([&name[..at], pid.to_string().as_bytes()].concat());
        name = &name[at + 2..];
    }
    path.extend(name);
    OsStr::from_bytes(&path).into()
}

fn scaled(text: &str, units: &[(&str, f64)]) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let (_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
    let value = (number.parse::<f64>().ok()? * scale).round();
    (value < 2f64.powi(62)).then_some(value as u64)
}

/// A number and its unit: `200us`, `1.5ms`, `30s`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let units = [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 60e9), ("h", 3600e9)];
    let nanos = scaled(text, &units).ok_or("give a number and a unit (ns, us, ms, s, m or h), such as 50ms")?;
    Ok(Duration::from_nanos(nanos))
}

fn parse_size(text: &str) -> Result<u64, String> {
    let units = [("k", 1024f64), ("m", 1024f64.powi(2)), ("g", 1024f64.powi(3))];
    let bytes = scaled(text.trim_end_matches(['b', 'B']), &units).filter(|&bytes| bytes >= LEAST_MAX_SIZE);
    bytes.ok_or("give a size of 64k or more, with its unit (k, m or g), such as 100m".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn parse(text: &str) -> Result<Options, String> {
        Options::parse(text.as_bytes(), 42)
    }

    #[test]
    fn reads_the_file_and_each_option() {
        let options = parse("a,provoke=c/out-%p.ndjson,threshold=1.5ms,provoke=50ms,max-size=2MB,duration=1m").unwrap();
        let expected = Options {
            file: "a,provoke=c/out-42.ndjson".into(),
            threshold: Duration::from_micros(1500),
            provoke: Some(Duration::from_millis(50)),
            max_size: 2 << 20,
            duration: Some(Duration::from_secs(60)),
        };
        assert_eq!(options, expected);
    }

    #[test]
    fn the_file_is_optional() {
        assert_eq!(parse("").unwrap().file, PathBuf::from("ttsp-42.ndjson"));
        assert_eq!(parse("provoke=5ms").unwrap().file, PathBuf::from("ttsp-42.ndjson"));
    }

    #[test]
    fn names_the_bad_option() {
        for bad in ["provoke", "provoke=50", "provoke=0ms", "provoek=5ms", "max-size=1k", "duration=-1s"] {
            assert!(parse(&format!("out,{bad}")).unwrap_err().contains(&format!("'{bad}'")), "{bad}");
        }
        assert!(parse("provoke=5ms,out.ndjson").unwrap_err().contains("the file comes first"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_text_gives_a_file_or_a_message(text in "(provoke|max-size|duration|%p|ms|[,=./0-9µ]|\\PC){0,12}") {
            match parse(&text) {
                Ok(options) => prop_assert!(!options.file.as_os_str().is_empty()),
                Err(message) => prop_assert!(message.starts_with("bad option")),
            }
        }
    }
}
