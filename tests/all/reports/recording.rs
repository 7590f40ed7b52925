//! Builds traces whose right report is known.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use ttsp::trace::{
    ClockPair, FORMAT_VERSION, Flag, Frame, FrameKind, Header, Late, OsState, Record, Safepoint, Sample, Seen,
    StackEnd, Throttle, Usage, Wait,
};

pub const MS: u64 = 1_000_000;
/// 2027-01-02T09:20:00Z.
const START_UNIX_NS: u64 = 1_798_881_600_000 * MS;
const START_NS: u64 = 5_000 * MS;

/// Markup, a terminal escape, and the separators of every format.
pub const HOSTILE: &str = "</script></pre><img src=x onerror=\"window.ran=1\"><!--\u{1b}[2J\n\\;&lt;\u{202e}%%data%%";

pub struct Recording {
    pub header: Header,
    records: Vec<Record>,
    now_ns: u64,
    safepoints: u64,
}

#[derive(Clone)]
pub struct Stall {
    pub waited_ms: u64,
    pub work_ms: u64,
    pub thread: String,
    pub state: &'static str,
    /// Innermost first. `Class.method:line` is Java, `A::b` is the VM's, and any other name is a stub.
    pub stack: Vec<String>,
    pub call: Option<&'static str>,
    pub cpu_percent: u64,
    pub faults_per_ms: u64,
    pub throttled: bool,
    pub provoked: bool,
}

impl Stall {
    pub fn counted_loop(waited_ms: u64, frame: &str) -> Self {
        Self {
            waited_ms,
            work_ms: 2,
            thread: "worker".into(),
            state: "_thread_in_Java",
            stack: vec![frame.into(), "App.main:3".into()],
            call: None,
            cpu_percent: 100,
            faults_per_ms: 0,
            throttled: false,
            provoked: false,
        }
    }

    pub fn blob(waited_ms: u64, thread: &str) -> Self {
        let stack = [
            "Copy::conjoint_jlongs_atomic",
            "Access::clone",
            "JVM::Clone",
            "java.util.Arrays.copyOf:3540",
            "java.io.ByteArrayOutputStream.toByteArray:187",
            "org.h2.util.IOUtils.readBytesAndClose:340",
            "org.h2.value.ValueLob.readBytes:170",
            "org.h2.value.ValueBlob.getBytes:220",
            "org.h2.jdbc.JdbcResultSet.getBytes:1067",
            "BlobServer.download:17",
            "java.lang.Thread.run:1583",
        ];
        Self {
            thread: thread.into(),
            state: "_thread_in_vm",
            stack: stack.map(String::from).into(),
            call: Some("java.lang.Object.clone"),
            faults_per_ms: 200,
            ..Self::counted_loop(waited_ms, "")
        }
    }

    pub fn starved(waited_ms: u64) -> Self {
        Self { cpu_percent: 0, ..Self::counted_loop(waited_ms, "Innocent.work:9") }
    }

    pub fn provoked(self) -> Self {
        Self { provoked: true, work_ms: 0, ..self }
    }
}

fn frame(text: &str) -> Frame {
    match text.rsplit_once(':').and_then(|(name, line)| Some((name, line.parse().ok()?))) {
        Some((name, line)) => {
            let file = name.rsplit('.').nth(1).map(|class| format!("{class}.java"));
            Frame { name: name.into(), kind: FrameKind::Compiled, file, line: Some(line) }
        }
        None => {
            let kind = if text.contains("::") { FrameKind::Vm } else { FrameKind::Stub };
            Frame { name: text.into(), kind, file: None, line: None }
        }
    }
}

impl Recording {
    /// Of JDK 21 with G1 and default flags.
    pub fn new() -> Self {
        static PID: AtomicU32 = AtomicU32::new(100);
        let pid = PID.fetch_add(1, Ordering::Relaxed);
        let header = Header {
            format: FORMAT_VERSION,
            recording: format!("recording-{pid}"),
            pid,
            main: Some("App".into()),
            jdk: Some(21),
            vm_version: Some("21.0.4+7".into()),
            collector: Some("G1".into()),
            cpus: Some(2),
            clock: ClockPair { monotonic_ns: START_NS, unix_ns: START_UNIX_NS, uptime_ns: Some(0) },
            threshold_ns: MS / 5,
            ..Header::default()
        };
        Self { header, records: Vec::new(), now_ns: START_NS, safepoints: 0 }
            .flag("UseCountedLoopSafepoints", 1)
            .flag("LoopStripMiningIter", 1000)
            .flag("AlwaysPreTouch", 0)
            .flag("InitialHeapSize", 64 << 20)
            .flag("MaxHeapSize", 2 << 30)
    }

    /// Of a JVM that chose SerialGC for its one CPU.
    pub fn serial() -> Self {
        let mut recording = Self::new().flag("UseCountedLoopSafepoints", 0).flag("LoopStripMiningIter", 0);
        (recording.header.collector, recording.header.cpus) = (Some("Serial".into()), Some(1));
        recording.flag("UseSerialGC", 1)
    }

    /// With [`HOSTILE`] in every name.
    pub fn hostile() -> Self {
        let stall = Stall { thread: HOSTILE.into(), ..Stall::counted_loop(300, &format!("{HOSTILE}.run:7")) };
        let mut recording = Self::serial().quiet(20).stall(&stall).pause(HOSTILE, 40);
        recording.header.main = Some(HOSTILE.into());
        recording.header.off.insert("symbols".into(), HOSTILE.into());
        recording
    }

    pub fn flag(mut self, name: &str, value: u64) -> Self {
        self.header.flags.insert(name.into(), Flag { value, by_user: false });
        self
    }

    /// Each safepoint begins on the next whole second.
    fn safepoint(&mut self, operation: &str, reaching_ns: u64, work_ns: u64) -> Safepoint {
        self.safepoints += 1;
        let (begin_ns, total_ns) = ((self.now_ns + 1).next_multiple_of(1000 * MS), reaching_ns + work_ns);
        self.now_ns = begin_ns + total_ns;
        Safepoint {
            id: self.safepoints,
            operation: Some(operation.into()),
            begin_ns,
            reaching_ns: Some(reaching_ns),
            total_ns,
            seen: Seen { stopped_ns: Some(reaching_ns), released_ns: total_ns, ..Seen::default() },
            ..Safepoint::default()
        }
    }

    pub fn pause(mut self, operation: &str, work_ms: u64) -> Self {
        let safepoint = self.safepoint(operation, MS / 20, work_ms * MS);
        self.records.push(Record::Safepoint(safepoint));
        self
    }

    pub fn slow_gc_workers(mut self, waited_ms: u64) -> Self {
        let mut safepoint = self.safepoint("G1PauseRemark", waited_ms * MS, MS);
        safepoint.wait = Some(Box::new(Wait { hooked: true, gc_workers_ns: waited_ms * MS, ..Wait::default() }));
        self.records.push(Record::Safepoint(safepoint));
        self
    }

    pub fn quiet(self, count: usize) -> Self {
        (0..count).fold(self, |recording, _| recording.pause("G1CollectForAllocation", 1))
    }

    pub fn stalls(self, count: usize, stall: &Stall) -> Self {
        (0..count).fold(self, |recording, _| recording.stall(stall))
    }

    pub fn stall(mut self, stall: &Stall) -> Self {
        let waited_ns = stall.waited_ms * MS;
        let mut safepoint = self.safepoint("G1CollectForAllocation", waited_ns, stall.work_ms * MS);
        let (first_ns, last_ns) = (10_000, waited_ns - 20_000);
        let late = Late {
            tid: 7,
            thread: Some(stall.thread.clone()),
            state: stall.state.into(),
            first_ns,
            last_ns,
            cpu_ns: Some(waited_ns * stall.cpu_percent / 100),
        };
        (safepoint.seen.armed_ns, safepoint.seen.waiting_ns) = (Some(first_ns), Some(last_ns));
        safepoint.provoked = stall.provoked;
        safepoint.wait = Some(Box::new(Wait {
            hooked: true,
            ticks: 50,
            last_sleep_ns: Some(10_000),
            late: vec![late],
            ..Wait::default()
        }));
        self.samples(stall, safepoint.begin_ns);
        if stall.throttled {
            self.records.push(Record::Throttle(Throttle { safepoint: safepoint.id, throttled_ns: waited_ns }));
        }
        self.records.push(Record::Safepoint(safepoint));
        self
    }

    /// Ends in the middle of a wait.
    pub fn hang(mut self, stall: &Stall) -> Self {
        let begin_ns = self.safepoint("", stall.waited_ms * MS, 0).begin_ns;
        self.samples(stall, begin_ns);
        self
    }

    fn samples(&mut self, stall: &Stall, begin_ns: u64) {
        for tenths in [1, 5, 9] {
            let waited_ns = stall.waited_ms * MS * tenths / 10;
            let faults = stall.faults_per_ms * waited_ns / MS;
            let cpu_ns = Some(waited_ns * stall.cpu_percent / 100);
            self.records.push(Record::Sample(Box::new(Sample {
                safepoint: self.safepoints,
                at_ns: begin_ns + waited_ns,
                waited_ns,
                tid: 7,
                thread: Some(stall.thread.clone()),
                state: stall.state.into(),
                os_state: Some(if stall.cpu_percent < 50 { OsState::Runnable } else { OsState::Running }),
                usage: Usage {
                    cpu_ns,
                    system_ns: Some(faults * 3000),
                    minor_faults: Some(faults),
                    major_faults: Some(0),
                },
                stack: stall.stack.iter().map(|text| frame(text)).collect(),
                stack_end: StackEnd::Root,
                call: stall.call.map(String::from),
                ..Sample::default()
            })));
        }
    }

    pub fn save(&self, directory: &Path) -> PathBuf {
        let header = Record::Header(Box::new(self.header.clone()));
        let lines =
            [&header].into_iter().chain(&self.records).map(|record| serde_json::to_string(record).unwrap() + "\n");
        let path = directory.join(format!("{}.ndjson", self.header.pid));
        std::fs::write(&path, lines.collect::<String>()).unwrap();
        path
    }
}

/// A G1 pause as JDK 21 logs it, `second` seconds after 09:20:00.
pub fn logged_pause(second: u64, waited_ns: u64, pause_ms: u64) -> String {
    let total_ns = waited_ns + pause_ms * MS;
    let end_ms = second * 1000 + total_ns / MS;
    let end = jiff::Timestamp::from_millisecond((START_UNIX_NS / MS + end_ms) as i64).unwrap();
    let stamp = format!("[{}][{:.3}s][info]", end.strftime("%FT%T%.3f+0000"), end_ms as f64 / 1e3);
    format!(
        "{stamp}[gc] GC({second}) Pause Young (Normal) (G1 Evacuation Pause) 24M->4M(256M) {pause_ms}.000ms\n\
         {stamp}[safepoint] Safepoint \"G1CollectForAllocation\", Time since last: {} ns, Reaching safepoint: {waited_ns} ns, \
         Cleanup: 0 ns, At safepoint: {} ns, Total: {total_ns} ns\n",
        (1000 * MS).saturating_sub(total_ns),
        pause_ms * MS
    )
}
