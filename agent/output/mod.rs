//! The writer: the one thread that touches the disk. Nothing waits for it.

mod assemble;
pub mod files;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::events::Events;
use crate::hotspot::HotSpot;
use crate::switches::panic_wanted;
use crate::trace::{Header, Record};
use crate::{os, warn};
use assemble::Assembler;
use files::TraceFile;

const FLUSH_EVERY: Duration = Duration::from_millis(200);

#[derive(Default)]
enum Job {
    #[default]
    None,
    Ready(Box<(TraceFile, Header)>),
    Writing,
}

/// Hands recordings to the writer, one at a time.
#[derive(Default)]
pub struct Output {
    job: Mutex<Job>,
    finished: Condvar,
    finishing: AtomicBool,
}

impl Output {
    pub fn is_busy(&self) -> bool {
        self.job.lock().is_ok_and(|job| !matches!(*job, Job::None))
    }

    pub fn begin(&self, events: &Events, file: TraceFile, header: Header) {
        self.finishing.store(false, SeqCst);
        self.set(Job::Ready(Box::new((file, header))));
        events.writer.ring();
    }

    /// Waits at most `patience` for the last records to reach the file, and returns whether they did.
    pub fn finish(&self, events: &Events, patience: Duration) -> bool {
        self.finishing.store(true, SeqCst);
        events.writer.ring();
        let waited = self
            .job
            .lock()
            .ok()
            .and_then(|job| self.finished.wait_timeout_while(job, patience, |job| !matches!(job, Job::None)).ok());
        waited.is_some_and(|(_, wait)| !wait.timed_out())
    }

    fn set(&self, job: Job) {
        if let Ok(mut current) = self.job.lock() {
            *current = job;
        }
        self.finished.notify_all();
    }

    fn take(&self) -> Option<(TraceFile, Header)> {
        let mut job = self.job.lock().ok().filter(|job| matches!(**job, Job::Ready(_)))?;
        if let Job::Ready(ready) = std::mem::replace(&mut *job, Job::Writing) { Some(*ready) } else { None }
    }

    /// The writer thread's whole life.
    pub fn run(&self, events: &Events, vm: Option<&'static HotSpot>) {
        events.writer.wakes_this_thread();
        loop {
            match self.take() {
                Some((file, header)) => {
                    warn::contain(|| self.write(events, vm, file, header));
                    warn::report_panic();
                    self.set(Job::None);
                }
                None => std::thread::park(),
            }
        }
    }

    fn write(&self, events: &Events, vm: Option<&'static HotSpot>, mut file: TraceFile, header: Header) {
        assert!(!panic_wanted("writer"), "as TTSP_PANIC asks");
        let mut assembler = Assembler::new(vm);
        file.begin(header);
        loop {
            let finishing = self.finishing.load(SeqCst);
            events.drain().for_each(|event| assembler.add(event, &mut |record| file.add(record)));
            file.flush(events.take_lost());
            if finishing {
                file.add(&Record::End { at_ns: os::now_ns() });
                return file.flush(0);
            }
            warn::report_panic();
            std::thread::park_timeout(FLUSH_EVERY);
        }
    }
}
