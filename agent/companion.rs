//! The agent's one Java thread: it provokes safepoints, ends a timed recording, and asks what late threads are called.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::events::{Bell, Event};
use crate::jvmti::Java;
use crate::provoke::Provoker;
use crate::recording::Agent;
use crate::watch::Watch;

/// How long a JVM's exit waits for the thread to end.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Plan {
    pub provoke: Option<Duration>,
    pub deadline: Option<Instant>,
}

#[derive(Default)]
pub struct Companion {
    /// Has it look at the [`Plan`] again.
    pub bell: Bell,
    running: AtomicBool,
    dismissed: AtomicBool,
}

impl Companion {
    /// The thread's whole life.
    pub fn run(&self, agent: &Agent, java: &Java) {
        self.bell.wakes_this_thread();
        agent.watch().inspect(|watch| watch.namer.wakes_this_thread());
        let mut provoker = None;
        self.running.store(true, SeqCst);
        while !self.dismissed.load(SeqCst) {
            name_late_threads(agent, java);
            let Plan { provoke, deadline } = agent.plan();
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                agent.end();
                continue;
            }
            provoker = provoke.map(|interval| {
                provoker.take().filter(|kept: &Provoker| kept.interval == interval).unwrap_or(Provoker::new(interval))
            });
            provoker.iter_mut().for_each(|provoker| provoker.provoke_if_due(java, agent.watch()));
            match provoker.iter().map(|provoker| provoker.due).chain(deadline).min() {
                Some(next) => std::thread::park_timeout(next.saturating_duration_since(Instant::now())),
                None => std::thread::park(),
            }
        }
        self.running.store(false, SeqCst);
    }

    /// The JVM would put off its exit by 300 ms for a thread that is still in native code.
    pub fn dismiss(&self) {
        self.dismissed.store(true, SeqCst);
        self.bell.ring();
        let asked = Instant::now();
        while self.running.load(SeqCst) && asked.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}

fn name_late_threads(agent: &Agent, java: &Java) {
    let late = agent.watch().map(Watch::unnamed).unwrap_or_default();
    if !late.is_empty() {
        let named = java.threads(|address| late.iter().find(|late| late.address == address).map(|late| late.tid));
        named.into_iter().flatten().for_each(|(tid, name)| agent.events.send(Event::Name { tid, name }));
    }
}
