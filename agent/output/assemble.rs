//! Puts events together into records, and gives threads and operations their names.

use std::collections::{HashMap, VecDeque};

use crate::events::{Event, Sighting};
use crate::hotspot::HotSpot;
use crate::hotspot::safepoint::Operation;
use crate::os;
use crate::provoke;
use crate::trace::{Late, Record, Safepoint, ThreadName, Wait};

/// A record can mention a thread a little after its end, or a name come a little after the record.
const REMEMBERED: usize = 256;
/// Far more than a JVM runs at once. Only lost `thread_end` events can add up to it.
const MOST_NAMES: usize = 100_000;

pub struct Assembler {
    vm: Option<&'static HotSpot>,
    operations: HashMap<Operation, Option<String>>,
    names: HashMap<u64, String>,
    ended: VecDeque<(u64, String)>,
    /// `(safepoint, tid)` for names that were written before the JVM could confirm them.
    unconfirmed: VecDeque<(u64, u64)>,
    pending: Parts,
}

/// What has come so far of one safepoint.
#[derive(Default)]
struct Parts {
    safepoint: u64,
    wait: Option<Wait>,
    late: Vec<Sighting>,
}

fn remember<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.len() == REMEMBERED {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl Assembler {
    pub fn new(vm: Option<&'static HotSpot>) -> Self {
        Self {
            vm,
            operations: HashMap::new(),
            names: HashMap::new(),
            ended: VecDeque::new(),
            unconfirmed: VecDeque::new(),
            pending: Parts::default(),
        }
    }

    pub fn add(&mut self, event: Event, write: &mut impl FnMut(&Record)) {
        match event {
            Event::Late { safepoint, late } => self.parts_of(safepoint).late.push(late),
            Event::Wait { safepoint, wait } => self.parts_of(safepoint).wait = Some(wait),
            Event::Safepoint(safepoint, operation) => write(&Record::Safepoint(self.complete(safepoint, operation))),
            Event::Name { tid, name } => self.confirm(tid, name, write),
            Event::Record(mut record) => {
                match &mut record {
                    Record::Sample(sample) => sample.thread = self.name(sample.safepoint, sample.tid),
                    Record::ThreadStart(thread) => {
                        if self.names.len() >= MOST_NAMES {
                            self.names.clear();
                        }
                        self.names.insert(thread.tid, thread.name.clone());
                    }
                    Record::ThreadEnd(thread) => {
                        self.confirm(thread.tid, thread.name.clone(), write);
                        if let Some(entry) = self.names.remove_entry(&thread.tid) {
                            remember(&mut self.ended, entry);
                        }
                    }
                    _ => {}
                }
                write(&record);
            }
        }
    }

    /// Parts whose safepoint was lost are dropped here.
    fn parts_of(&mut self, safepoint: u64) -> &mut Parts {
        if self.pending.safepoint != safepoint {
            self.pending = Parts { safepoint, ..Parts::default() };
        }
        &mut self.pending
    }

    fn complete(&mut self, mut safepoint: Safepoint, operation: Operation) -> Safepoint {
        let vm = self.vm;
        safepoint.operation = self.operations.entry(operation).or_insert_with(|| operation.name(vm?)).clone();
        // Another thread's safepoint can get in ahead of the one that the agent has asked for.
        safepoint.provoked &=
            safepoint.operation.as_deref().map_or(safepoint.gc_ns.is_none(), |name| name == provoke::OPERATION);
        let Parts { wait, late: mut sightings, .. } = std::mem::take(self.parts_of(safepoint.id));
        sightings.sort_by_key(|late| std::cmp::Reverse((late.last_ns, late.cpu_ns)));
        let named = |Sighting { tid, state, first_ns, last_ns, cpu_ns }| Late {
            tid,
            thread: self.name(safepoint.id, tid),
            state: state.name().into(),
            first_ns,
            last_ns,
            cpu_ns,
        };
        safepoint.wait = wait.map(|wait| Box::new(Wait { late: sightings.into_iter().map(named).collect(), ..wait }));
        safepoint
    }

    fn name(&mut self, safepoint: u64, tid: u64) -> Option<String> {
        if !self.unconfirmed.contains(&(safepoint, tid)) {
            remember(&mut self.unconfirmed, (safepoint, tid));
        }
        let ended = || self.ended.iter().rfind(|(ended, _)| *ended == tid).map(|(_, name)| name);
        // JVMTI hides the JVM's own Java threads, such as the compilers.
        self.names.get(&tid).or_else(ended).cloned().or_else(|| os::thread_name(tid))
    }

    fn confirm(&mut self, tid: u64, name: String, write: &mut impl FnMut(&Record)) {
        // Older entries are of waits too short to have been confirmed: the thread may have had any name then.
        let latest = self.unconfirmed.iter().filter(|(_, late)| *late == tid).map(|&(safepoint, _)| safepoint).max();
        if let Some(safepoint) = latest.filter(|_| self.names.get(&tid) != Some(&name)) {
            write(&Record::ThreadName(ThreadName { safepoint, tid, name: name.clone() }));
        }
        self.unconfirmed.retain(|&(_, late)| late != tid);
        self.names.insert(tid, name);
    }
}
