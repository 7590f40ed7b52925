//! Every call between the JVM and the agent that goes through JVMTI or JNI.

#![allow(unsafe_code)]

mod entry;
mod java;

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use jni_sys::{JNI_OK, JNI_VERSION_1_6, JavaVM, jint};
use jvmti2_sys::jvmtiEvent::{self, *};
use jvmti2_sys::{JVMTI_VERSION_1_1, jvmtiCapabilities, jvmtiEnv, jvmtiError, jvmtiEventMode};

pub use java::Java;

static VM: AtomicPtr<JavaVM> = AtomicPtr::new(null_mut());

/// Calls a JVMTI function, for a `Result` that names it.
macro_rules! call {
    ($jvmti:expr, $function:ident $(, $argument:expr)*) => {
        match ((**$jvmti.0).v1_1.$function)($jvmti.0 $(, $argument)*) {
            jvmti2_sys::jvmtiError::JVMTI_ERROR_NONE => Ok(()),
            error => Err($crate::jvmti::failure(stringify!($function), error)),
        }
    };
}
use call;

fn failure(function: &str, error: jvmtiError) -> String {
    format!("JVMTI's {function} failed with error {}", error as u32)
}

#[derive(Clone, Copy)]
pub struct Jvmti(*mut jvmtiEnv);

// SAFETY: a JVMTI environment may be used from any thread.
unsafe impl Send for Jvmti {}
// SAFETY: as above.
unsafe impl Sync for Jvmti {}

/// The JNI or JVMTI environment of `version` for this thread.
fn environment(version: jint) -> Option<*mut c_void> {
    let (vm, mut environment) = (VM.load(Ordering::Relaxed), null_mut());
    // SAFETY: the JVM gave this pointer, and `GetEnv` may be called from any thread at any time.
    (!vm.is_null() && unsafe { ((**vm).v1_2.GetEnv)(vm, &mut environment, version) } == JNI_OK).then_some(environment)
}

pub fn is_java_thread() -> bool {
    environment(JNI_VERSION_1_6).is_some()
}

/// The address of a function in the JVM's library.
pub fn function_in_jvm() -> u64 {
    // SAFETY: the agent's entry points store the pointer before anything else runs.
    unsafe { (**VM.load(Ordering::Relaxed)).v1_2.GetEnv as usize as u64 }
}

impl Jvmti {
    /// It does not ask for virtual-thread events, which would slow every switch.
    pub fn new() -> Result<Self, String> {
        let jvmti =
            Self(environment(JVMTI_VERSION_1_1).ok_or("this JVM has no JVMTI; use a server or client JVM")?.cast());
        let callbacks = entry::callbacks();
        // SAFETY: both functions copy what their arguments point at.
        unsafe {
            call!(jvmti, AddCapabilities, &jvmtiCapabilities::CAN_GENERATE_GARBAGE_COLLECTION_EVENTS)?;
            call!(jvmti, SetEventCallbacks, &callbacks, size_of_val(&callbacks) as jint)?;
        }
        jvmti.switch(&[JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_DYNAMIC_CODE_GENERATED], true)?;
        Ok(jvmti)
    }

    fn switch(self, events: &[jvmtiEvent], on: bool) -> Result<(), String> {
        let mode = if on { jvmtiEventMode::JVMTI_ENABLE } else { jvmtiEventMode::JVMTI_DISABLE };
        // SAFETY: a null thread means all threads.
        events.iter().try_for_each(|&event| unsafe { call!(self, SetEventNotificationMode, mode, event, null_mut()) })
    }

    /// Turns on or off the events that go into a trace.
    pub fn record_events(self, on: bool) -> Result<(), String> {
        let gc = [JVMTI_EVENT_GARBAGE_COLLECTION_START, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH];
        self.switch(&gc, on).and(self.switch(&[JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END], on))
    }

    /// Has the JVM announce the stubs that it made before the agent came.
    pub fn replay_stubs(self) -> Result<(), String> {
        // SAFETY: it takes no pointers.
        unsafe { call!(self, GenerateEvents, JVMTI_EVENT_DYNAMIC_CODE_GENERATED) }
    }

    pub fn property(self, name: &CStr) -> Option<String> {
        let mut value = null_mut();
        // SAFETY: on success `value` is a string that JVMTI has allocated.
        unsafe { call!(self, GetSystemProperty, name.as_ptr(), &mut value).ok().and_then(|()| self.take_string(value)) }
    }

    pub fn processors(self) -> Option<u32> {
        let mut count = 0;
        // SAFETY: `count` is valid for the write.
        unsafe { call!(self, GetAvailableProcessors, &mut count) }.ok().and_then(|()| count.try_into().ok())
    }

    /// # Safety
    /// `text` is null or a string that JVMTI has allocated, and is not used again.
    unsafe fn take_string(self, text: *mut c_char) -> Option<String> {
        // SAFETY: the caller's promise.
        unsafe {
            let string = (!text.is_null())
                .then(|| simd_cesu8::mutf8::decode_lossy(CStr::from_ptr(text).to_bytes()).into_owned());
            self.free(text);
            string
        }
    }

    /// # Safety
    /// `block` is null or JVMTI has allocated it, and it is not used again.
    unsafe fn free<T>(self, block: *mut T) {
        // SAFETY: the caller's promise. It fails only for a null environment.
        let _ = unsafe { call!(self, Deallocate, block.cast()) };
    }
}
