//! Gets the agent called on the VM thread, without patching code.
//!
//! libjvm calls the C library through a table of pointers. The VM thread reads the clock at each stage of a safepoint,
//! sleeps when a thread is late, and blocks when GC workers or a lock hold it up. So the agent puts a shim in those
//! slots. On any other thread a shim costs one comparison.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use super::Watch;
use super::tracker::{Blocker, Tracker};
use crate::os::memory::{Direct, Memory};
use crate::os::{self, Pinned};
use crate::switches::unless_disabled;
use crate::trace::feature;
use crate::{jvmti, warn};

/// Each of the imports takes at most two integers or pointers, and returns one.
type Function = unsafe extern "C-unwind" fn(usize, usize) -> usize;

const CLOCK: usize = 0;
const SLEEP: usize = 1;
const SEMAPHORE: usize = 2;
const MUTEX: usize = 3;
// Up to JDK 12 the VM thread yields before it sleeps, and waits on a condition for threads that are in the VM.
const YIELD: usize = 4;
const CONDITION: usize = 5;
const IMPORTS: [&str; 6] =
    [os::CLOCK_IMPORT, "nanosleep", os::SEMAPHORE_IMPORT, "pthread_mutex_lock", "sched_yield", "pthread_cond_wait"];
const SHIMS: [Function; 6] =
    [shim::<CLOCK>, shim::<SLEEP>, shim::<SEMAPHORE>, shim::<MUTEX>, shim::<YIELD>, shim::<CONDITION>];

static WATCH: OnceLock<&Watch> = OnceLock::new();
/// What each shim passes its call on to: the C library, or another agent's shim.
static TARGETS: [AtomicUsize; 6] = [const { AtomicUsize::new(0) }; 6];
/// Slots that lead to a shim, as `(import, address)`.
static REBOUND: Mutex<Vec<(usize, u64)>> = Mutex::new(Vec::new());
/// 0 until the VM thread has called a shim.
static VM_THREAD: AtomicUsize = AtomicUsize::new(0);

pub fn install(watch: &'static Watch) -> Result<(), String> {
    unless_disabled(feature::HOOK)?;
    let (image, memory) = (watch.vm.image.as_ref().map_err(String::clone)?, watch.vm.memory);
    let old_protocol = watch.threads.is_old_protocol();
    let wanted = |&(import, _): &(usize, u64)| {
        if old_protocol { import != SEMAPHORE && import != MUTEX } else { import < YIELD }
    };
    let mut slots = image.import_slots(&IMPORTS);
    slots.extend(watch.vm.symbols.clock_pointer.map(|slot| (CLOCK, slot)));
    slots.retain(wanted);
    if let Some(&missing) = [CLOCK, SLEEP].iter().find(|&&needed| slots.iter().all(|&(import, _)| import != needed)) {
        return Err(format!("libjvm does not import {}", IMPORTS[missing]));
    }

    WATCH.get_or_init(|| watch);
    let own = Pinned::own().ok_or("cannot find the agent's own library")?;
    let mut rebound = REBOUND.lock().map_err(|_| "the agent has failed before")?;
    for (import, slot) in slots {
        if rebound.contains(&(import, slot)) {
            continue;
        }
        let current = memory.pointer(slot).ok_or("cannot read libjvm's imports")?;
        // A slot that is not bound yet leads back into libjvm, to the loader, which would overwrite the shim.
        let target = if image.contains(current) {
            own.export(IMPORTS[import]).ok_or("cannot resolve libjvm's imports")?
        } else {
            current
        };
        TARGETS[import].store(target as usize, SeqCst);
        // SAFETY: libjvm only ever calls through the slot, and the shim does all that the function did.
        if !unsafe { memory.swap_pointer(slot, current as usize, SHIMS[import] as usize) } {
            drop(rebound);
            remove(watch);
            return Err("the system does not let the agent rebind libjvm's imports".into());
        }
        rebound.push((import, slot));
    }
    Ok(())
}

/// A shim that another agent has since put its own in front of stays, and only passes calls on.
pub fn remove(watch: &Watch) {
    let Ok(mut rebound) = REBOUND.lock() else { return };
    // SAFETY: this puts back the function that the slot led to.
    rebound.retain(|&(import, slot)| !unsafe {
        watch.vm.memory.swap_pointer(slot, SHIMS[import] as usize, TARGETS[import].load(SeqCst))
    });
}

/// # Safety
/// The arguments are those of the function that `IMPORT` names.
#[inline(always)]
unsafe fn pass_on<const IMPORT: usize>(a: usize, b: usize) -> usize {
    // SAFETY: the target is stored before any slot leads here.
    unsafe { std::mem::transmute::<usize, Function>(TARGETS[IMPORT].load(Relaxed))(a, b) }
}

unsafe extern "C-unwind" fn shim<const IMPORT: usize>(a: usize, b: usize) -> usize {
    let vm_thread = VM_THREAD.load(Relaxed);
    // SAFETY: the arguments are libjvm's own.
    unsafe {
        if vm_thread == 0 || vm_thread == os::current_thread() {
            observe::<IMPORT>(a, b)
        } else {
            pass_on::<IMPORT>(a, b)
        }
    }
}

/// # Safety
/// As for [`pass_on`].
#[inline(never)]
unsafe extern "C-unwind" fn observe<const IMPORT: usize>(a: usize, b: usize) -> usize {
    // SAFETY: the caller's promise.
    let call = || unsafe { pass_on::<IMPORT>(a, b) };
    // The VM thread reads the clock before anything else that matters, and by then it has its name.
    if VM_THREAD.load(Relaxed) != os::current_thread() && !(IMPORT == CLOCK && recognise_vm_thread()) {
        return call();
    }
    match IMPORT {
        CLOCK => {
            let result = call();
            // SAFETY: these are the call's arguments and result.
            if let Some(reading_ns) = unsafe { os::clock_reading(a, b, result) } {
                track(|tracker, watch, memory| tracker.on_clock(watch, memory, reading_ns));
            }
            result
        }
        SEMAPHORE | MUTEX => {
            let before_ns = os::now_ns();
            let result = call();
            let blocker = if IMPORT == MUTEX { Blocker::Lock } else { Blocker::GcWorkers };
            track(|tracker, _, _| tracker.on_blocked(blocker, before_ns));
            result
        }
        _ => {
            let sleep_ns = match IMPORT {
                // SAFETY: `a` is the first argument of `nanosleep`.
                SLEEP => Some(unsafe { os::sleep_request_ns(a) }),
                YIELD => Some(0),
                _ => None,
            };
            track(|tracker, watch, memory| tracker.on_pause(watch, memory, sleep_ns));
            call()
        }
    }
}

#[cold]
fn recognise_vm_thread() -> bool {
    // An application may give one of its own threads any name.
    os::keeping_errno(|| !jvmti::is_java_thread() && os::current_thread_name_ends_with(b"VM Thread"))
        && VM_THREAD.compare_exchange(0, os::current_thread(), SeqCst, SeqCst).is_ok()
}

#[inline]
fn track(step: impl FnOnce(&mut Tracker, &'static Watch, &Direct)) {
    let Some(watch) = WATCH.get().filter(|watch| watch.threshold_ns.load(Relaxed) != 0) else { return };
    // SAFETY: this is the VM thread. The tracker reads libjvm's static variables, the operation that this thread is
    // running, system threads that never end and, only while this thread holds a safepoint armed, the thread list and
    // its threads, none of which can then be freed.
    let memory = unsafe { Direct::new() };
    os::keeping_errno(|| {
        warn::contain(|| watch.tracker.try_lock().map(|mut tracker| step(&mut tracker, watch, &memory)).ok())
    });
}
