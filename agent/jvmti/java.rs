//! What only a Java thread can do. Each of these calls waits for a safepoint to end.

use std::ffi::c_void;
use std::ptr::null_mut;

use jni::errors::Error;
use jni::objects::{JObject, JValue};
use jni::signature::{JavaType, Primitive};
use jni::{Env, EnvUnowned, Outcome, jni_sig, jni_str};
use jni_sys::{JNI_VERSION_1_6, JNIEnv, jint, jobject};
use jvmti2_sys::{jthread, jvmtiEnv, jvmtiThreadInfo};

use super::{Jvmti, call, environment};
use crate::hotspot::virtual_threads::FieldOffsets;
use crate::warn;

const NORMAL_PRIORITY: jint = 5;
/// Enough for a list of all threads, and just under the most that the JVM grants. HotSpot sets nothing aside for them:
/// the number only keeps `-Xcheck:jni` from warning.
const LOCAL_REFERENCES: usize = 65_000;

/// The calling thread's way into the JVM.
pub struct Java {
    jvmti: Jvmti,
    jni: *mut JNIEnv,
}

impl Java {
    /// `None` on a thread that is not a Java thread.
    pub fn current(jvmti: Jvmti) -> Option<Self> {
        Some(Self { jvmti, jni: environment(JNI_VERSION_1_6)?.cast() })
    }

    /// # Safety
    /// `jni` is the calling thread's.
    pub(super) unsafe fn from_raw(jvmti: Jvmti, jni: *mut JNIEnv) -> Self {
        Self { jvmti, jni }
    }

    /// Runs `work` with a frame of its own for local references, and leaves no exception pending.
    fn with_env<T>(&self, work: impl FnOnce(&mut Env) -> Result<T, Error>) -> Result<T, String> {
        // SAFETY: a `Java` stays on the thread that it was made for.
        let mut env = unsafe { EnvUnowned::from_raw(self.jni) };
        let outcome = env.with_env_no_catch(|env| {
            env.with_local_frame(LOCAL_REFERENCES, work).inspect_err(|_| env.exception_clear())
        });
        match outcome.into_outcome() {
            Outcome::Ok(value) => Ok(value),
            Outcome::Err(error) => Err(format!("JNI failed: {error}")),
            Outcome::Panic(panic) => std::panic::resume_unwind(panic),
        }
    }

    /// # Safety
    /// `thread` is a live reference to a thread.
    pub(super) unsafe fn thread_name(&self, thread: jthread) -> Option<String> {
        // SAFETY: all zeros is a valid `jvmtiThreadInfo`. On success its name and its two references are ours to free.
        unsafe {
            let mut info: jvmtiThreadInfo = std::mem::zeroed();
            call!(self.jvmti, GetThreadInfo, thread, &mut info).ok()?;
            for reference in [info.thread_group, info.context_class_loader] {
                ((**self.jni).v1_1.DeleteLocalRef)(self.jni, reference);
            }
            self.jvmti.take_string(info.name)
        }
    }

    /// Copies and frees an array of local references that JVMTI has allocated.
    ///
    /// # Safety
    /// `array` holds `count` references, and is not used again.
    unsafe fn take_references(&self, array: *mut jobject, count: jint) -> Vec<jobject> {
        // SAFETY: the caller's promise.
        let references: Vec<_> = (0..count.max(0) as usize).map(|index| unsafe { *array.add(index) }).collect();
        // SAFETY: as above.
        unsafe { self.jvmti.free(array) };
        references
    }

    /// The name of each live platform thread for which `pick`, given the address of its `JavaThread`, has a key.
    pub fn threads<K>(&self, mut pick: impl FnMut(u64) -> Option<K>) -> Result<Vec<(K, String)>, String> {
        self.with_env(|env| {
            let address = env.get_field_id(jni_str!("java/lang/Thread"), jni_str!("eetop"), jni_sig!("J"))?;
            let (mut count, mut array, mut picked) = (0, null_mut(), Vec::new());
            // SAFETY: JVMTI fills in `count` local references to threads, and `eetop` is a `long` field of a thread.
            unsafe {
                if call!(self.jvmti, GetAllThreads, &mut count, &mut array).is_ok() {
                    for thread in self.take_references(array, count) {
                        let object = JObject::from_raw(env, thread);
                        let address =
                            env.get_field_unchecked(&object, address, JavaType::Primitive(Primitive::Long))?.j()?;
                        picked.extend(pick(address as u64).and_then(|key| Some((key, self.thread_name(thread)?))));
                    }
                }
            }
            Ok(picked)
        })
    }

    /// In HotSpot, an instance field's id is its offset, above two flag bits.
    pub fn field_offsets(&self) -> Result<FieldOffsets, String> {
        let (thread, string) = (jni_str!("java/lang/Thread"), jni_str!("java/lang/String"));
        self.with_env(|env| {
            let mut offset =
                |class, name, kind| env.get_field_id(class, name, kind).map(|id| id.into_raw() as u64 >> 2);
            Ok(FieldOffsets {
                thread_id: offset(thread, jni_str!("tid"), jni_sig!("J"))?,
                thread_name: offset(thread, jni_str!("name"), jni_sig!("Ljava/lang/String;"))?,
                string_bytes: offset(string, jni_str!("value"), jni_sig!("[B"))?,
                string_coder: offset(string, jni_str!("coder"), jni_sig!("B"))?,
            })
        })
    }

    /// Starts a daemon thread in the system's thread group, where the application does not count it among its own.
    pub fn spawn(&self, name: &str, body: fn(&Java)) -> Result<(), String> {
        unsafe extern "system" fn start(jvmti: *mut jvmtiEnv, jni: *mut JNIEnv, body: *mut c_void) {
            // SAFETY: `body` is the function that `spawn` passed, and `jni` is this thread's.
            let (body, java) =
                unsafe { (std::mem::transmute::<*mut c_void, fn(&Java)>(body), Java::from_raw(Jvmti(jvmti), jni)) };
            warn::contain(|| body(&java));
        }
        self.with_env(|env| {
            let (mut count, mut array) = (0, null_mut());
            // SAFETY: JVMTI fills in `count` local references to thread groups, and the new thread has not been started.
            unsafe {
                let listed = call!(self.jvmti, GetTopThreadGroups, &mut count, &mut array);
                let groups = if listed.is_ok() { self.take_references(array, count) } else { Vec::new() };
                let (group, name) =
                    (JObject::from_raw(env, groups.first().copied().unwrap_or(null_mut())), env.new_string(name)?);
                let constructor = jni_sig!("(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
                let thread = env.new_object(
                    jni_str!("java/lang/Thread"),
                    constructor,
                    &[JValue::from(&group), JValue::from(&name)],
                )?;
                Ok(call!(self.jvmti, RunAgentThread, thread.as_raw(), start, body as *const c_void, NORMAL_PRIORITY))
            }
        })?
    }

    /// Stops all threads for as short a time as the JVM can: it takes no frames of this thread's stack, twice. With
    /// one thread in the list, the JVM would only shake hands with it.
    pub fn force_safepoint(&self) -> Result<(), String> {
        let (mut thread, mut stacks) = (null_mut(), null_mut());
        // SAFETY: `thread` is a local reference until it is deleted, and `stacks` is ours to free.
        unsafe {
            call!(self.jvmti, GetCurrentThread, &mut thread)?;
            let forced = call!(self.jvmti, GetThreadListStackTraces, 2, [thread, thread].as_ptr(), 0, &mut stacks);
            self.jvmti.free(stacks);
            ((**self.jni).v1_1.DeleteLocalRef)(self.jni, thread);
            forced
        }
    }
}
