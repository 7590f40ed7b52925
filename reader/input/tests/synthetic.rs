//! An invented JVM whose safepoints are known, written out as a log of any dialect and as a trace.
//!
//! The benchmark includes this file too.

use std::io::{self, Write};

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Jdk8,
    Jdk11,
    Jdk13,
    Jdk17,
    Jdk25,
}

#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub id: u64,
    pub operation: &'static str,
    pub since_last: u64,
    /// Uptime.
    pub begin: u64,
    pub reaching: u64,
    pub total: u64,
    pub pause: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Jvm {
    pub seed: u64,
    pub dialect: Dialect,
    /// As `-Xlog` abbreviates them, in HotSpot's order.
    pub decorators: Vec<&'static str>,
    /// One safepoint in this many has a GC pause.
    pub gc_every: u64,
    /// Adds the lines of `-Xlog:gc*` or `-XX:+PrintGCDetails`.
    pub details: bool,
}

const BOOT: u64 = 5_000_000_000_000;

impl Jvm {
    pub fn new(seed: u64, dialect: Dialect, decorators: &[&'static str]) -> Self {
        Self { seed, dialect, decorators: decorators.into(), gc_every: 3, details: false }
    }

    pub fn pid(&self) -> u64 {
        1000 + self.seed % 30_000
    }

    /// When it started, on the wall clock.
    pub fn origin(&self) -> u64 {
        1_800_000_000_000_000_000 + self.seed % 10_000 * 3_600_000_000_000
    }

    pub fn stops(&self) -> impl Iterator<Item = Stop> + use<> {
        let (mut state, mut now, gc_every) = (self.seed, 20_000_000, self.gc_every);
        let mut below = move |limit: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 24) % limit
        };
        (1..).map(move |id| {
            let since_last = 100_000 + below(400_000) * 100;
            let reaching = 2_000 + below(if id % 499 == 7 { 500_000 } else { 2_000 }) * 100;
            let pause = (below(gc_every) == 0).then(|| 500_000 + below(40_000) * 1_000);
            let total = reaching + pause.unwrap_or(0) + 10_000 + below(900) * 100;
            let operation =
                if pause.is_some() { "G1CollectForAllocation" } else { ["Cleanup", "ThreadDump"][id as usize % 2] };
            let begin = now + since_last;
            now = begin + total;
            Stop { id, operation, since_last, begin, reaching, total, pause }
        })
    }

    fn prefix(&self, at: u64, tags: &str) -> String {
        let unix = self.origin() + at;
        let date = |hours: u64| {
            let time = Timestamp::from_millisecond((unix / 1_000_000 + hours * 3_600_000) as i64).unwrap();
            format!("{}+0{hours}00", &format!("{time:.3}")[..23])
        };
        let mut prefix = String::new();
        for &decorator in &self.decorators {
            let value = match decorator {
                "t" => date(2),
                "utc" => date(0),
                "u" => format!("{:.3}s", at as f64 / 1e9),
                "tm" => format!("{}ms", unix / 1_000_000),
                "um" => format!("{}ms", at / 1_000_000),
                "tn" => format!("{}ns", BOOT + at),
                "un" => format!("{at}ns"),
                "hn" => "web-1.example".into(),
                "p" => self.pid().to_string(),
                "ti" => (self.pid() + if at < 10_000_000 { 1 } else { 9 }).to_string(),
                "l" => "info".into(),
                _ => format!("{tags:<12}"),
            };
            match (self.dialect, decorator) {
                (Dialect::Jdk8, "t" | "u") => prefix += &format!("{}: ", value.trim_end_matches('s')),
                (Dialect::Jdk8, _) => {}
                _ => prefix += &format!("[{value}]"),
            }
        }
        if prefix.ends_with(']') { prefix + " " } else { prefix }
    }

    pub fn write_banner(&self, out: &mut impl Write) -> io::Result<()> {
        match self.dialect {
            Dialect::Jdk8 => writeln!(
                out,
                "OpenJDK 64-Bit Server VM (25.412-b08) for linux-amd64 JRE (1.8.0_412-b08), built on Apr 17 2024"
            ),
            _ => writeln!(out, "{}Using G1", self.prefix(5_000_000, "gc")),
        }
    }

    pub fn write_stop(&self, stop: &Stop, out: &mut impl Write) -> io::Result<()> {
        let Stop { id, operation, since_last, begin, reaching, total, pause } = *stop;
        let seconds = |ns: u64| format!("{}.{:07}", ns / 1_000_000_000, ns % 1_000_000_000 / 100);
        let stopped = begin + reaching;
        if self.dialect == Dialect::Jdk11 {
            writeln!(out, "{}Application time: {} seconds", self.prefix(begin, "safepoint"), seconds(since_last))?;
            writeln!(out, "{}Entering safepoint region: {operation}", self.prefix(stopped, "safepoint"))?;
        }
        match pause {
            Some(pause) if self.dialect == Dialect::Jdk8 => {
                let start = self.prefix(stopped, "");
                write!(out, "{start}[GC (Allocation Failure) ")?;
                if self.details {
                    writeln!(out, "{start}[ParNew\nDesired survivor size 17432576 bytes, new threshold 6 (max 6)")?;
                    (1..=6).try_for_each(|age| {
                        writeln!(out, "- age {age:3}:    1{:06} bytes,    5912432 total", id % 999_983)
                    })?;
                    write!(out, ": 279616K->34944K(314560K), {} secs] ", seconds(pause - 90_000))?;
                }
                writeln!(
                    out,
                    "279616K->51200K(1013632K), {} secs] [Times: user=0.08 sys=0.01, real=0.02 secs] ",
                    seconds(pause)
                )?;
            }
            Some(pause) => {
                let name = "Pause Young (Normal) (G1 Evacuation Pause)";
                if self.details {
                    writeln!(out, "{}GC({id}) {name}", self.prefix(stopped, "gc,start"))?;
                    writeln!(out, "{}GC({id}) Using 8 workers of 8 for evacuation", self.prefix(stopped, "gc,task"))?;
                    let (phases, heap) =
                        (self.prefix(stopped + pause, "gc,phases"), self.prefix(stopped + pause, "gc,heap"));
                    for phase in [
                        "Pre Evacuate Collection Set",
                        "Merge Heap Roots",
                        "Evacuate Collection Set",
                        "Post Evacuate Collection Set",
                        "Other",
                    ] {
                        writeln!(out, "{phases}GC({id})   {phase}: {}.{}ms", pause / 5_000_000, id % 10)?;
                    }
                    for kind in ["Eden", "Survivor", "Old", "Humongous"] {
                        writeln!(out, "{heap}GC({id}) {kind} regions: {}->{}(148)", id % 149, id % 7)?;
                    }
                    writeln!(
                        out,
                        "{heap}GC({id}) Metaspace: 61234K(61888K)->61234K(61888K) NonClass: 53411K(53760K)->53411K(53760K) Class: 7823K(8128K)->7823K(8128K)"
                    )?;
                }
                let (prefix, micros) = (self.prefix(stopped + pause, "gc"), pause / 1000);
                writeln!(out, "{prefix}GC({id}) {name} 620M->34M(1024M) {}.{:03}ms", micros / 1000, micros % 1000)?;
                if self.details {
                    writeln!(
                        out,
                        "{}GC({id}) User=0.08s Sys=0.01s Real=0.02s",
                        self.prefix(stopped + pause, "gc,cpu")
                    )?;
                }
            }
            None => {}
        }
        let (prefix, work) = (self.prefix(begin + total, "safepoint"), total - reaching);
        let (middle, end) = match self.dialect {
            Dialect::Jdk8 | Dialect::Jdk11 => {
                let (total, reaching) = (seconds(total), seconds(reaching));
                return writeln!(
                    out,
                    "{prefix}Total time for which application threads were stopped: {total} seconds, Stopping threads took: {reaching} seconds"
                );
            }
            Dialect::Jdk13 => (format!("At safepoint: {work} ns"), ""),
            Dialect::Jdk17 => (format!("Cleanup: 3000 ns, At safepoint: {} ns", work - 3000), ""),
            Dialect::Jdk25 => (
                format!("At safepoint: {} ns, Leaving safepoint: 4000 ns", work - 4000),
                ", Threads: 1 runnable, 41 total",
            ),
        };
        writeln!(
            out,
            "{prefix}Safepoint \"{operation}\", Time since last: {since_last} ns, Reaching safepoint: {reaching} ns, {middle}, Total: {total} ns{end}"
        )
    }

    pub fn write_header(&self, segment: u64, out: &mut impl Write) -> io::Result<()> {
        let (seed, pid, jdk) = (self.seed, self.pid(), [8, 11, 13, 17, 25][self.dialect as usize]);
        let clock = format!(
            r#"{{"monotonic_ns":{},"unix_ns":{},"uptime_ns":9000000}}"#,
            BOOT + 9_000_000,
            self.origin() + 9_000_000
        );
        writeln!(
            out,
            r#"{{"type":"header","format":1,"recording":"r{seed}","segment":{segment},"pid":{pid},"jdk":{jdk},"collector":"G1","clock":{clock},"threshold_ns":1000000}}"#
        )
    }

    pub fn write_records(&self, stop: &Stop, out: &mut impl Write) -> io::Result<()> {
        let Stop { id, operation, reaching, total, pause, .. } = *stop;
        let (begin, mut more) = (BOOT + stop.begin, String::new());
        // Before JDK 13 the agent's readings are near the log's, not the same.
        let jitter = if matches!(self.dialect, Dialect::Jdk8 | Dialect::Jdk11) { id * 37 % 1500 } else { 0 };
        if reaching >= 1_000_000 {
            let stack = r#"[{"name":"app.Codec.checksum","kind":"compiled","file":"Codec.java","line":41},{"name":"java.lang.Thread.run","kind":"interpreted"}]"#;
            let thread = r#""tid":77,"thread":"worker-1","state":"_thread_in_Java""#;
            writeln!(
                out,
                r#"{{"type":"sample","safepoint":{id},"at_ns":{},"waited_ns":500000,{thread},"os_state":"running","stack":{stack},"stack_end":"root"}}"#,
                begin + 500_000
            )?;
            more += &format!(
                r#","wait":{{"ticks":20,"late":[{{{thread},"first_ns":1000,"last_ns":{},"cpu_ns":{reaching}}}]}}"#,
                reaching - 500
            );
        }
        if let Some(pause) = pause {
            writeln!(out, r#"{{"type":"gc_start","at_ns":{}}}"#, begin + reaching + 1000)?;
            writeln!(out, r#"{{"type":"gc_finish","at_ns":{}}}"#, begin + reaching + pause + 3000)?;
            more += &format!(r#","gc_ns":{}"#, pause + 2000);
        }
        let seen = format!(
            r#"{{"armed_ns":1000,"waiting_ns":{},"stopped_ns":{},"released_ns":{}}}"#,
            reaching - 500,
            reaching + 200,
            total + 200
        );
        let (reaching, total) = (reaching - jitter, total - 5 * jitter);
        writeln!(
            out,
            r#"{{"type":"safepoint","id":{id},"operation":"{operation}","begin_ns":{begin},"reaching_ns":{reaching},"total_ns":{total},"seen":{seen}{more}}}"#
        )
    }
}
