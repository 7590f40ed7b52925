//! Where the JVM calls the agent. No panic gets past these functions, and no callback blocks.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering;

use jni_sys::{JNIEnv, JavaVM, jint};
use jvmti2_sys::{jthread, jvmtiEnv, jvmtiEventCallbacks};

use super::{Java, Jvmti, VM};
use crate::recording::{self, Agent, Refusal};
use crate::trace::{Record, ThreadEvent};
use crate::{os, warn};

/// # Safety
/// The arguments are the JVM's.
unsafe fn enter<'a>(vm: *mut JavaVM, options: *const c_char) -> &'a [u8] {
    VM.store(vm, Ordering::Relaxed);
    warn::defer_panics();
    // SAFETY: the options are null or a string that outlives the call.
    if options.is_null() { b"" } else { unsafe { CStr::from_ptr(options) }.to_bytes() }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnLoad(vm: *mut JavaVM, options: *const c_char, _: *mut c_void) -> jint {
    // SAFETY: the arguments are the JVM's.
    let options = unsafe { enter(vm, options) };
    match warn::contain(|| recording::load(options)) {
        Some(Ok(())) => {}
        None => warn::report_panic(),
        Some(Err(Refusal::Busy(why) | Refusal::Failed(why))) => warn::once(why),
        Some(Err(Refusal::BadOption(why) | Refusal::Unwritable(why))) => {
            warn::say(why);
            // Returning an error would bury that line under the JVM's own, which name neither cause nor remedy.
            std::process::exit(1);
        }
    }
    0
}

/// The caller learns only a number, and the application's standard error is not the place for the rest.
#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnAttach(vm: *mut JavaVM, options: *const c_char, _: *mut c_void) -> jint {
    // SAFETY: the arguments are the JVM's.
    let options = unsafe { enter(vm, options) };
    match warn::contain(|| recording::attach(options)) {
        Some(Ok(())) => 0,
        Some(Err(Refusal::BadOption(_))) => 1,
        Some(Err(Refusal::Unwritable(_))) => 2,
        Some(Err(Refusal::Busy(_))) => 3,
        Some(Err(Refusal::Failed(_))) | None => 4,
    }
}

pub fn callbacks() -> jvmtiEventCallbacks {
    // SAFETY: the table holds only optional function pointers, and the JVM ignores slots that it does not know.
    unsafe {
        let mut callbacks: jvmtiEventCallbacks = std::mem::zeroed();
        callbacks.v1_1.VMInit = Some(vm_init);
        callbacks.v1_1.VMDeath = Some(vm_death);
        callbacks.v1_1.ThreadStart = Some(thread_start);
        callbacks.v1_1.ThreadEnd = Some(thread_end);
        callbacks.v1_1.GarbageCollectionStart = Some(gc_start);
        callbacks.v1_1.GarbageCollectionFinish = Some(gc_finish);
        callbacks.v1_1.DynamicCodeGenerated = Some(stub_generated);
        callbacks
    }
}

fn with_agent(work: impl FnOnce(&'static Agent)) {
    warn::contain(|| Agent::get().map(work));
}

extern "system" fn vm_init(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jthread) {
    with_agent(Agent::jvm_is_up);
    warn::report_panic();
}

extern "system" fn vm_death(_: *mut jvmtiEnv, _: *mut JNIEnv) {
    with_agent(Agent::jvm_is_ending);
}

unsafe extern "system" fn thread_start(jvmti: *mut jvmtiEnv, jni: *mut JNIEnv, thread: jthread) {
    // SAFETY: the arguments are the JVM's.
    unsafe { thread_event(jvmti, jni, thread, Record::ThreadStart) }
}

unsafe extern "system" fn thread_end(jvmti: *mut jvmtiEnv, jni: *mut JNIEnv, thread: jthread) {
    // SAFETY: the arguments are the JVM's.
    unsafe { thread_event(jvmti, jni, thread, Record::ThreadEnd) }
}

/// # Safety
/// The first three arguments are those of a thread callback that is running.
unsafe fn thread_event(jvmti: *mut jvmtiEnv, jni: *mut JNIEnv, thread: jthread, record: fn(ThreadEvent) -> Record) {
    with_agent(|agent| {
        let at_ns = os::now_ns();
        // SAFETY: the caller's promise. Before the JVM is up this gives no name, and `jvm_is_up` lists the thread.
        if let Some(name) = unsafe { Java::from_raw(Jvmti(jvmti), jni).thread_name(thread) } {
            agent.events.record(record(ThreadEvent { at_ns, tid: os::current_tid(), name }));
        }
    });
}

extern "system" fn gc_start(_: *mut jvmtiEnv) {
    with_agent(|agent| {
        let at_ns = os::now_ns();
        agent.watch().inspect(|watch| watch.gc.start(at_ns));
        agent.events.record(Record::GcStart { at_ns });
    });
}

extern "system" fn gc_finish(_: *mut jvmtiEnv) {
    with_agent(|agent| {
        let at_ns = os::now_ns();
        agent.watch().inspect(|watch| watch.gc.finish(at_ns));
        agent.events.record(Record::GcFinish { at_ns });
    });
}

unsafe extern "system" fn stub_generated(_: *mut jvmtiEnv, name: *const c_char, code: *const c_void, length: jint) {
    // SAFETY: the name is a string that outlives the callback.
    if let Some(Ok(name)) = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_str()) {
        with_agent(|agent| agent.stubs.add(name, code as u64..code as u64 + length.max(0) as u64));
    }
}
