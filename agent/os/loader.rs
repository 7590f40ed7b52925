//! The dynamic loader.

use std::ffi::{CString, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::memory::{Guarded, Memory};

/// What the dynamic loader knows of an address.
pub struct Loaded {
    pub path: PathBuf,
    pub base: u64,
    pub symbol: Option<String>,
}

/// Takes the loader's lock, which another thread can hold for seconds: never call it on the VM thread.
pub fn loaded_at(address: u64) -> Option<Loaded> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` only compares the address, and `info` is valid for the write and valid when zeroed.
    let info = unsafe { (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0).then(|| info.assume_init())? };
    // The strings belong to a library that may be unloaded at any moment.
    let text = |at| Guarded::shared()?.c_string(at as u64, libc::PATH_MAX as usize);
    Some(Loaded {
        path: OsStr::from_bytes(&text(info.dli_fname)?).into(),
        base: info.dli_fbase as u64,
        symbol: text(info.dli_sname).map(|name| String::from_utf8_lossy(&name).into_owned()),
    })
}

/// A library that is already loaded, and now stays so for good.
pub struct Pinned(*mut c_void);

impl Pinned {
    pub fn new(library: &Loaded) -> Option<Self> {
        let path = CString::new(library.path.as_os_str().as_bytes()).ok()?;
        // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no initialiser runs.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
        (!handle.is_null()).then_some(Self(handle))
    }

    /// The agent's own library. The JVM unloads one whose attach fails, but threads, shims and the signal handler stay.
    pub fn own() -> Option<Self> {
        Self::new(&loaded_at(Self::own as *const () as u64)?)
    }

    /// The address of a symbol that the library, or one that it depends on, exports.
    pub fn export(&self, name: &str) -> Option<u64> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is never closed.
        Some(unsafe { libc::dlsym(self.0, name.as_ptr()) } as u64).filter(|&address| address != 0)
    }
}
