//! What is known of the recorded JVM, from its trace or else its log.

use ttsp::trace::{Flag, Header};

use crate::model::Run;
use crate::units::{counted, three_digits};

#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Jvm<'a> {
    pub main: Option<&'a str>,
    pub pid: Option<u32>,
    pub jdk: Option<u32>,
    pub vm_version: Option<&'a str>,
    pub collector: Option<&'a str>,
    pub cpus: Option<u32>,
    pub cpu_quota: Option<f64>,
    #[serde(skip)]
    pub header: Option<&'a Header>,
}

impl<'a> Jvm<'a> {
    pub fn of(run: &'a Run) -> Self {
        let (header, log) = (run.trace.as_ref(), run.log.as_ref());
        Self {
            main: header.and_then(|header| header.main.as_deref()),
            pid: header.map(|header| header.pid).or(log.and_then(|log| log.pid)),
            jdk: header.and_then(|header| header.jdk).or(log.and_then(|log| log.jdk)),
            vm_version: (header.and_then(|header| header.vm_version.as_deref()))
                .or(log.and_then(|log| log.vm_version.as_deref())),
            collector: (header.and_then(|header| header.collector.as_deref()))
                .or(log.and_then(|log| log.collector.as_deref())),
            cpus: header.and_then(|header| header.cpus).or(log.and_then(|log| log.cpus)),
            cpu_quota: header.and_then(|header| header.cpu_quota),
            header,
        }
    }

    pub fn flag(&self, name: &str) -> Option<Flag> {
        self.header?.flags.get(name).copied()
    }

    pub fn value(&self, name: &str) -> Option<u64> {
        self.flag(name).map(|flag| flag.value)
    }

    pub fn is_on(&self, name: &str) -> Option<bool> {
        self.value(name).map(|value| value != 0)
    }

    /// The major, minor and update numbers that `vm_version` starts with.
    pub fn release(&self) -> [u32; 3] {
        let version = self.vm_version.unwrap_or_default();
        let mut numbers = version.split(['+', '-']).next().unwrap_or_default().split('.');
        std::array::from_fn(|_| numbers.next().and_then(|number| number.parse().ok()).unwrap_or(0))
    }

    /// Why the JVM runs SerialGC, if that was its own choice.
    pub fn why_serial(&self) -> Option<&'static str> {
        match (self.collector?, self.flag("UseSerialGC").map(|flag| flag.by_user), self.cpus) {
            ("Serial", Some(false), Some(1)) => Some("The JVM chose SerialGC because it sees 1 CPU."),
            ("Serial", Some(false), Some(_)) => Some("The JVM chose SerialGC because it sees under 2 GB of memory."),
            ("Serial", None, Some(1)) => Some("SerialGC is the default for a JVM that sees 1 CPU, as this one does."),
            _ => None,
        }
    }

    /// `BlobServer, JDK 21, G1, 2 CPUs`, as far as it is known.
    pub fn describe(&self) -> String {
        let parts = [
            self.main.map(String::from),
            self.jdk.map(|jdk| format!("JDK {jdk}")),
            self.collector.map(String::from),
            self.cpus.map(|cpus| counted(cpus.into(), "CPU")),
            self.cpu_quota.map(|quota| format!("CPU quota {}", three_digits(quota))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
