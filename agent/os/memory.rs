//! The one door to the JVM's memory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::AsRawFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use once_cell::sync::Lazy;

/// Divides every page size, so an aligned block is readable whole or not at all.
const BLOCK: usize = 1024;

/// Both supported CPUs are little-endian, with 64-bit words.
pub trait Memory {
    /// Fills `into`, or returns `None` if any of it is unreadable.
    fn read(&self, at: u64, into: &mut [u8]) -> Option<()>;

    #[inline]
    fn array<const N: usize>(&self, at: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(at, &mut bytes).map(|()| bytes)
    }

    #[inline]
    fn u8(&self, at: u64) -> Option<u8> {
        self.array(at).map(u8::from_le_bytes)
    }

    #[inline]
    fn u16(&self, at: u64) -> Option<u16> {
        self.array(at).map(u16::from_le_bytes)
    }

    #[inline]
    fn u32(&self, at: u64) -> Option<u32> {
        self.array(at).map(u32::from_le_bytes)
    }

    #[inline]
    fn word(&self, at: u64) -> Option<u64> {
        self.array(at).map(u64::from_le_bytes)
    }

    /// A word that is not null.
    #[inline]
    fn pointer(&self, at: u64) -> Option<u64> {
        self.word(at).filter(|&word| word != 0)
    }

    /// The caller bounds `length`.
    fn bytes(&self, at: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read(at, &mut bytes).map(|()| bytes)
    }

    /// `None` if it runs on well past `limit` bytes.
    fn c_string(&self, mut at: u64, limit: usize) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() <= limit {
            let piece = self.bytes(at, 64 - at as usize % 64)?;
            let end = piece.iter().position(|&byte| byte == 0);
            text.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Some(text);
            }
            at = at.checked_add(piece.len() as u64)?;
        }
        None
    }
}

/// Reads any address without a fault, by writing it to a pipe: the kernel answers a bad one with an error.
///
/// `process_vm_readv` is no faster, is missing on macOS and under qemu, and some seccomp profiles kill its caller.
pub struct Guarded(Mutex<(PipeReader, PipeWriter)>);

impl Guarded {
    /// It takes a lock: not for the VM thread or a signal handler.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: Lazy<Option<Guarded>> = Lazy::new(|| {
            let (reader, writer) = std::io::pipe().ok()?;
            // SAFETY: the descriptor is open.
            let unblock = |fd| unsafe { libc::fcntl(fd, libc::F_SETFL, libc::O_NONBLOCK) == 0 };
            (unblock(reader.as_raw_fd()) && unblock(writer.as_raw_fd())).then(|| Guarded(Mutex::new((reader, writer))))
        });
        SHARED.as_ref()
    }

    /// # Safety
    /// Overwriting `length` bytes at `to` with those at `from` harms nothing.
    unsafe fn copy(&self, from: u64, to: *mut u8, length: usize) -> Option<()> {
        let pipe = self.0.lock().ok()?;
        // SAFETY: the kernel checks both addresses, and the caller vouches for `to`.
        let copied = unsafe {
            let written = libc::write(pipe.1.as_raw_fd(), from as *const _, length);
            written == length as isize && libc::read(pipe.0.as_raw_fd(), to.cast(), length) == written
        };
        let mut leftover = [0u8; BLOCK];
        // SAFETY: the length is that of `leftover`.
        while !copied && unsafe { libc::read(pipe.0.as_raw_fd(), leftover.as_mut_ptr().cast(), BLOCK) } > 0 {}
        copied.then_some(())
    }

    /// Replaces the pointer at `at` if it is still `old`, and leaves the page's protection as it found it.
    ///
    /// # Safety
    /// `at` is an aligned slot in a library's data, and whoever reads it is content with `new`.
    pub unsafe fn swap_pointer(&self, at: u64, old: usize, new: usize) -> bool {
        // SAFETY: the top byte of a pointer is always 0, and is copied onto itself. That fails on a read-only page.
        let read_only = unsafe { self.copy(at + 7, (at + 7) as *mut u8, 1) }.is_none();
        // SAFETY: the page holds data, never code; the caller vouches for the slot.
        unsafe {
            let page_size = libc::sysconf(libc::_SC_PAGESIZE) as u64;
            let protect = |access| libc::mprotect((at - at % page_size) as *mut _, page_size as usize, access) == 0;
            if read_only && !protect(libc::PROT_READ | libc::PROT_WRITE) {
                return false;
            }
            let slot = AtomicUsize::from_ptr(at as *mut usize);
            let swapped = slot.compare_exchange(old, new, Ordering::SeqCst, Ordering::SeqCst).is_ok();
            if read_only {
                protect(libc::PROT_READ);
            }
            swapped
        }
    }
}

impl Memory for Guarded {
    fn read(&self, at: u64, into: &mut [u8]) -> Option<()> {
        // Every pipe holds a page.
        into.chunks_mut(4096).enumerate().try_for_each(|(index, chunk)| {
            // SAFETY: `chunk` is ours to overwrite.
            unsafe { self.copy(at.checked_add(index as u64 * 4096)?, chunk.as_mut_ptr(), chunk.len()) }
        })
    }
}

/// Plain loads, for the VM thread and the signal handler, which can afford neither a lock nor a system call a word.
pub struct Direct(());

impl Direct {
    /// # Safety
    /// Every address read through it is mapped at the time.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for Direct {
    #[inline]
    fn read(&self, at: u64, into: &mut [u8]) -> Option<()> {
        if at < 4096 {
            return None;
        }
        // SAFETY: `new`'s contract. Other threads write the JVM's aligned fields meanwhile, so each is one volatile load.
        unsafe {
            match into.len() {
                8 if at.is_multiple_of(8) => into.copy_from_slice(&(at as *const u64).read_volatile().to_le_bytes()),
                4 if at.is_multiple_of(4) => into.copy_from_slice(&(at as *const u32).read_volatile().to_le_bytes()),
                1 => into[0] = (at as *const u8).read_volatile(),
                length => std::ptr::copy_nonoverlapping(at as *const u8, into.as_mut_ptr(), length),
            }
        }
        Some(())
    }
}

/// Remembers what it has read, in blocks. For memory that does not change while the cache lives.
pub struct Cached<'a, M> {
    source: &'a M,
    blocks: RefCell<HashMap<u64, Option<Vec<u8>>>>,
}

impl<'a, M: Memory> Cached<'a, M> {
    const MOST_BLOCKS: usize = 384;

    pub fn new(source: &'a M) -> Self {
        Self { source, blocks: RefCell::default() }
    }
}

impl<M: Memory> Memory for Cached<'_, M> {
    fn read(&self, mut at: u64, mut into: &mut [u8]) -> Option<()> {
        let mut blocks = self.blocks.borrow_mut();
        while !into.is_empty() {
            if blocks.len() >= Self::MOST_BLOCKS {
                blocks.clear();
            }
            let skip = at as usize % BLOCK;
            let start = at - skip as u64;
            let block = blocks.entry(start).or_insert_with(|| self.source.bytes(start, BLOCK)).as_ref()?;
            let (piece, rest) = into.split_at_mut(into.len().min(BLOCK - skip));
            piece.copy_from_slice(&block[skip..skip + piece.len()]);
            (at, into) = (at.checked_add(piece.len() as u64)?, rest);
        }
        Some(())
    }
}

/// Bytes that once stood at `base`.
#[derive(Clone, Copy)]
pub struct Copied<'a> {
    pub base: u64,
    pub bytes: &'a [u8],
}

impl Memory for Copied<'_> {
    fn read(&self, at: u64, into: &mut [u8]) -> Option<()> {
        let from = self.bytes.get(usize::try_from(at.checked_sub(self.base)?).ok()?..)?;
        into.copy_from_slice(from.get(..into.len())?);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_address_is_an_error_and_spoils_no_later_read() {
        let memory = Guarded::shared().unwrap();
        // SAFETY: a fresh mapping, whose second half is then made unreadable.
        let edge = unsafe {
            let at =
                libc::mmap(std::ptr::null_mut(), 2 << 16, libc::PROT_READ, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
            assert_eq!(libc::mprotect(at.byte_add(1 << 16), 1 << 16, libc::PROT_NONE), 0);
            at as u64 + (1 << 16)
        };
        let text = c"still in step";
        for bad in [0, 8, edge, edge - 4, u64::MAX - 3, 1 << 63] {
            assert_eq!(memory.word(bad), None, "{bad:#x}");
            assert_eq!(Cached::new(memory).word(bad), None, "{bad:#x}");
            assert_eq!(memory.c_string(text.as_ptr() as u64, 64).unwrap(), text.to_bytes());
        }
        assert_eq!(memory.word(edge - 8), Some(0));
    }
}
