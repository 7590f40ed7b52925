//! One late thread: what held it, and what slowed it.

use ttsp::trace::{Late, OsState, Sample, StackEnd, Usage};

use super::{Activity, Culprit, SlowedBy, activity};

/// The least that a minor fault costs, kernel entry and page clearing together.
const MINOR_FAULT_NS: u64 = 500;
/// Code that polls arrives within microseconds of CPU time. More than this shows that it had no poll.
const NO_POLL_CPU_NS: u64 = 100_000;
/// The VM thread's longest sleep. That much of a wait's end may be its own, and not the late thread's.
const LONGEST_SLEEP_NS: u64 = 1_200_000;

/// The hook's and the sampler's sightings of one thread, merged.
pub struct LateThread<'a> {
    tid: u64,
    late: Option<&'a Late>,
    samples: Vec<&'a Sample>,
    pub first_ns: u64,
    pub last_ns: u64,
    pub cpu_ns: Option<u64>,
}

impl<'a> LateThread<'a> {
    pub fn all(late: &'a [Late], samples: &'a [Sample]) -> Vec<Self> {
        let mut tids: Vec<u64> = late.iter().map(|late| late.tid).chain(samples.iter().map(|s| s.tid)).collect();
        tids.sort_unstable();
        tids.dedup();
        tids.into_iter().map(|tid| Self::new(tid, late, samples)).collect()
    }

    fn new(tid: u64, late: &'a [Late], samples: &'a [Sample]) -> Self {
        let late = late.iter().find(|late| late.tid == tid);
        let mut samples: Vec<_> = samples.iter().filter(|sample| sample.tid == tid).collect();
        samples.sort_by_key(|sample| sample.waited_ns);
        let sightings = samples.iter().map(|s| s.waited_ns).chain(late.iter().flat_map(|l| [l.first_ns, l.last_ns]));
        let (first_ns, last_ns) = (sightings.clone().min().unwrap_or(0), sightings.max().unwrap_or(0));
        let cpu_ns = late.and_then(|late| late.cpu_ns).max(rise(&samples, |usage| usage.cpu_ns));
        Self { tid, late, samples, first_ns, last_ns, cpu_ns }
    }

    pub fn is_in_java(&self) -> bool {
        let mut states =
            self.late.iter().map(|late| &late.state).chain(self.samples.iter().map(|sample| &sample.state));
        states.all(|state| state == "_thread_in_Java")
    }

    pub fn culprit(&self, late_ns: u64, throttled_ns: u64) -> Culprit {
        let slowed_by = self.slowed_by(late_ns, throttled_ns);
        let lacked_cpu = slowed_by.iter().any(SlowedBy::is_lack_of_cpu);
        let own_ns = if lacked_cpu { self.cpu_ns } else { Some(late_ns) };

        let reading = activity::read(&self.samples, self.last_ns);
        let faulting = slowed_by.contains(&SlowedBy::MajorFaults);
        // Whatever a starved thread was doing, it is at fault only if that work alone would have been a stall.
        let worked = own_ns.is_none_or(|ns| !lacked_cpu || (ns >= 10 * NO_POLL_CPU_NS && ns * 20 >= late_ns));
        let activity = match reading.as_ref().map(|reading| reading.activity) {
            _ if !worked => Activity::Java,
            Some(Activity::CountedLoop) if self.ran_without_polling() => Activity::CountedLoop,
            Some(Activity::CountedLoop) if faulting => Activity::Java,
            Some(Activity::CountedLoop) => Activity::Unknown,
            Some(activity) => activity,
            None => Activity::Unknown,
        };

        let sample = reading.as_ref().map(|reading| reading.sample).or(self.samples.last().copied());
        let platform_name = (self.late.and_then(|late| late.thread.clone()))
            .or(sample.and_then(|sample| sample.thread.clone()))
            .unwrap_or_else(|| format!("thread {}", self.tid));
        let (thread, carrier) = match self.samples.iter().filter_map(|s| s.virtual_thread.as_ref()).max_by_key(|v| v.id)
        {
            None => (platform_name, None),
            Some(mounted) => {
                let numbered = mounted.id.map_or("virtual thread".into(), |id| format!("virtual thread #{id}"));
                (mounted.name.clone().filter(|name| !name.is_empty()).unwrap_or(numbered), Some(platform_name))
            }
        };
        Culprit {
            thread,
            carrier,
            state: sample.map(|sample| sample.state.clone()).or(self.late.map(|late| late.state.clone())),
            activity,
            slowed_by,
            truncated: sample.is_some_and(|sample| !sample.stack.is_empty() && sample.stack_end != StackEnd::Root),
            stack: reading.map(|reading| reading.stack).unwrap_or_default(),
            late_ns: Some(late_ns),
            own_ns,
        }
    }

    /// Compiled code is a loop without a poll only if the thread was caught in it twice, having run in between. One
    /// sample proves nothing: a hypervisor that takes the CPU away also makes the thread's CPU clock run.
    fn ran_without_polling(&self) -> bool {
        let with_stack: Vec<_> = self.samples.iter().copied().filter(|sample| !sample.stack.is_empty()).collect();
        with_stack.len() >= 2 && rise(&with_stack, |usage| usage.cpu_ns).is_none_or(|ns| ns >= NO_POLL_CPU_NS)
    }

    fn slowed_by(&self, late_ns: u64, throttled_ns: u64) -> Vec<SlowedBy> {
        let mut causes = Vec::new();
        let sampled_cpu_ns = rise(&self.samples, |usage| usage.cpu_ns).unwrap_or(0);
        let minor_faults = rise(&self.samples, |usage| usage.minor_faults).unwrap_or(0);
        // A huge page takes few faults, each of them long: those show as system time.
        let system_ns = rise(&self.samples, |usage| usage.system_ns).unwrap_or(0);
        if minor_faults >= 4 && (minor_faults * MINOR_FAULT_NS).max(system_ns) * 10 >= sampled_cpu_ns {
            causes.push(SlowedBy::MinorFaults);
        }
        let seen = |state| self.samples.iter().filter(|sample| sample.os_state == Some(state)).count();
        // One major fault starts a read ahead, and the waits for the rest of it count as minor faults.
        let reads_files = self.samples.iter().any(|sample| sample.usage.major_faults != Some(0));
        if rise(&self.samples, |usage| usage.major_faults).unwrap_or(0) > 0
            || (reads_files && seen(OsState::Faulting) > 0)
        {
            causes.push(SlowedBy::MajorFaults);
        }

        let known_late_ns = self.last_ns.saturating_sub(self.first_ns).max(late_ns.saturating_sub(LONGEST_SLEEP_NS));
        let off_cpu_ns = known_late_ns.saturating_sub(self.cpu_ns.unwrap_or(known_late_ns));
        let blocked =
            seen(OsState::Faulting) + seen(OsState::Sleeping) + usize::from(causes.contains(&SlowedBy::MajorFaults));
        if off_cpu_ns * 2 >= known_late_ns.max(1) {
            if throttled_ns * 2 >= off_cpu_ns {
                causes.push(SlowedBy::CpuThrottled);
            } else if blocked <= seen(OsState::Runnable) {
                causes.push(SlowedBy::CpuStarved);
            }
        }
        causes
    }
}

/// How far a counter rose from the first sample that has it to the last.
fn rise(samples: &[&Sample], counter: impl Fn(&Usage) -> Option<u64>) -> Option<u64> {
    let mut values = samples.iter().filter_map(|sample| counter(&sample.usage));
    let first = values.next()?;
    Some(values.next_back()?.saturating_sub(first))
}
