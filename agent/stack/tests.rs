//! The walker on a small made-up JVM, whole and then damaged.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::names::name_frames;
use super::walk::{MOST_FRAMES, Walker};
use super::{Cpu, Layouts, Position, Registers, Snapshot, aarch64, x86_64};
use crate::hotspot::structs::Structs;
use crate::hotspot::stubs::Stubs;
use crate::os::memory::Copied;
use crate::trace::{FrameKind, Sample, StackEnd};

const BASE: u64 = 0x10_0000;
const SEGMENT: u64 = 0x100;
// The code heap has a blob in each of its first three segments.
const HEAP: u64 = BASE + 0x400;
const STUBS: u64 = HEAP + 8;
const INTERPRETER: u64 = HEAP + SEGMENT + 8;
const NMETHOD: u64 = HEAP + 2 * SEGMENT + 8;
const CODE: u64 = 0xc0;
const STACK: u64 = BASE + 0x800;
const CALL_STUB_RETURN: u64 = STUBS + CODE + 40;

/// `(name, type, offset or address)`.
const FIELDS: &[(&str, &str, u64)] = &[
    ("Abstract_VM_Version::_vm_major_version", "int", BASE),
    ("Abstract_VM_Version::_vm_security_version", "int", BASE),
    ("StubRoutines::_call_stub_return_address", "", BASE + 8),
    ("CodeCache::_heap", "", BASE + 16),
    ("CodeHeap::_memory", "", 0),
    ("CodeHeap::_segmap", "", 16),
    ("CodeHeap::_log2_segment_size", "int", 32),
    ("VirtualSpace::_low_boundary", "", 0),
    ("VirtualSpace::_high_boundary", "", 8),
    ("CodeBlob::_name", "", 0),
    ("CodeBlob::_size", "int", 8),
    ("CodeBlob::_frame_size", "int", 12),
    ("CodeBlob::_frame_complete_offset", "int", 16),
    ("CodeBlob::_code_offset", "int", 20),
    ("nmethod::_method", "", 24),
    ("nmethod::_compile_id", "int", 32),
    ("nmethod::_orig_pc_offset", "int", 36),
    ("nmethod::_metadata_offset", "int", 40),
    ("nmethod::_scopes_data_offset", "int", 44),
    ("nmethod::_scopes_pcs_offset", "int", 48),
    ("nmethod::_dependencies_offset", "int", 52),
    ("PcDesc::_pc_offset", "int", 0),
    ("PcDesc::_scope_decode_offset", "int", 4),
    ("Method::_constMethod", "", 0),
    ("ConstMethod::_constants", "", 0),
    ("ConstMethod::_flags", "u2", 8),
    ("ConstMethod::_code_size", "u2", 10),
    ("ConstMethod::_name_index", "u2", 12),
    ("ConstantPool::_pool_holder", "", 0),
    ("ConstantPool::_length", "int", 8),
    ("ConstantPool::_source_file_name_index", "u2", 12),
    ("ConstantPool::_cache", "", 0),
    ("ConstantPoolCacheEntry::_indices", "", 0),
    ("Klass::_name", "", 0),
    ("Symbol::_length", "u2", 0),
    ("Symbol::_body", "", 2),
    ("JavaFrameAnchor::_last_Java_sp", "", 0),
    ("JavaFrameAnchor::_last_Java_pc", "", 8),
    ("JavaFrameAnchor::_last_Java_fp", "", 16),
    ("JavaCallWrapper::_anchor", "", 8),
];
const SIZES: [(&str, u64); 8] = [
    ("int", 4),
    ("u2", 2),
    ("HeapBlock", 8),
    ("PcDesc", 8),
    ("ConstMethod", 16),
    ("ConstantPool", 16),
    ("ConstantPoolCache", 8),
    ("ConstantPoolCacheEntry", 8),
];

struct Jvm {
    bytes: Vec<u8>,
    free: u64,
    /// Every address that holds something.
    used: Vec<u64>,
    cpu: &'static Cpu,
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn ints(ints: &[i32]) -> Vec<u8> {
    ints.iter().flat_map(|int| int.to_le_bytes()).collect()
}

impl Jvm {
    fn put(&mut self, at: u64, bytes: &[u8]) {
        self.bytes[(at - BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
        self.used.extend(at..at + bytes.len() as u64);
    }

    fn add(&mut self, bytes: &[u8]) -> u64 {
        let at = self.free;
        self.put(at, bytes);
        self.free = (at + bytes.len() as u64).next_multiple_of(8);
        at
    }

    fn symbol(&mut self, text: &str) -> u64 {
        self.add(&[&[text.len() as u8, 0], text.as_bytes()].concat())
    }

    /// `run`, interpreted, has called `outer`, compiled, with `inner` inlined, which has called a stub.
    fn new(cpu: &'static Cpu, jdk: u8) -> Self {
        let mut jvm = Self { bytes: vec![0; 0xa00], free: BASE + 24, used: Vec::new(), cpu };
        let bias = u8::from(jdk >= 20);
        let map = jvm.add(&[0, 0, 0, 0xff]);
        let heap = jvm.add(&words(&[HEAP, HEAP + 4 * SEGMENT, map, map + 4, 8]));
        jvm.put(BASE, &words(&[jdk.into(), CALL_STUB_RETURN, heap]));

        let [class, file, run, outer, inner] =
            ["my/App", "App.java", "run", "outer", "inner"].map(|text| jvm.symbol(text));
        let class = jvm.add(&words(&[class]));
        let pool = jvm.add(&words(&[class, 5 | 1 << 32, 0, file, run, outer, inner]));
        let [(run, run_code), (outer, _), (inner, _)] = [2, 3, 4].map(|name: u8| {
            // `newarray byte` at bytecode 2. Line 300 from bytecode 0, in the long form; two lines on from bytecode 2.
            let lines = [0xff, bias, 216 + bias, 6 + bias, 2 << 3 | 2, 0];
            let body =
                jvm.add(&[&words(&[pool])[..], &[1, 0, 5, 0, name, 0, 0, 0], &[0, 0, 188, 8, 0], &lines].concat());
            (jvm.add(&words(&[body])), body + 16)
        });

        for (blob, name, frame_words) in
            [(STUBS, "StubRoutines\0", 0), (INTERPRETER, "Interpreter\0", 0), (NMETHOD, "nmethod\0", 4)]
        {
            let name = jvm.add(name.as_bytes());
            jvm.put(blob, &[words(&[name]), ints(&[SEGMENT as i32 - 8, frame_words, 4, CODE as i32])].concat());
        }
        jvm.put(NMETHOD + 24, &[words(&[outer]), ints(&[7, 0, 64, 80, 96, 128]), words(&[0, outer, inner])].concat());
        // At offset 1, `outer` at bytecode 0; at 4, `inner` at bytecode 2, called from offset 1.
        jvm.put(NMETHOD + 80, &[0, 0, 1, 1, 1, 2, 3].map(|number| number + bias));
        jvm.put(NMETHOD + 96, &ints(&[-1, 0, 16, 1, 24, 4, 48, 0]));

        let (interpreted, entry) = (STACK + 0x90, STACK + 0x100);
        jvm.put(STACK, &words(&[0, NMETHOD + CODE + 24, 0, 0, interpreted, INTERPRETER + CODE]));
        jvm.put(
            interpreted - 64,
            &words(&[run_code + 2, 0, 0, 0, 0, run, 0, interpreted + 16, entry, CALL_STUB_RETURN]),
        );
        jvm.put(entry.wrapping_add_signed(8 * cpu.call_wrapper_slot), &words(&[entry + 32]));
        jvm.put(entry + 32, &words(&[0; 4]));
        jvm
    }

    fn layouts(&self) -> Layouts {
        let fields = FIELDS.iter().map(|&(name, kind, place)| (name.rsplit_once("::").unwrap(), (kind, place)));
        let structs = Structs { fields: fields.collect(), sizes: SIZES.into() };
        Layouts::new(&structs, &Copied { base: BASE, bytes: &self.bytes }, self.cpu, 0).unwrap()
    }

    fn sample(&self, layouts: &Layouts, registers: Registers, anchor: Option<Position>) -> Sample {
        let memory = Copied { base: BASE, bytes: &self.bytes };
        let stubs = Stubs::default();
        stubs.add("jbyte_fill", STUBS + CODE..STUBS + CODE + 32);
        stubs.add("nep_invoker_blob", 0..0);
        let stack = Copied { base: STACK, bytes: &self.bytes[(STACK - BASE) as usize..] };
        let walk = Walker {
            layouts,
            stubs: &stubs,
            memory: &memory,
            snapshot: &Snapshot { registers, anchor, stack, cut: false },
        }
        .walk();
        let mut sample = Sample::default();
        name_frames(layouts, &memory, &walk, |_| None, &mut sample);
        sample
    }
}

fn at(pc: u64, sp: u64, fp: u64, link: Option<u64>) -> Registers {
    Registers { at: Position { pc, sp, fp }, link, ..Registers::default() }
}

/// In a stub with a frame, in one without (on each kind of CPU), in compiled code, and in the VM.
fn starts() -> [(Registers, Option<Position>); 5] {
    let (stub, after_call) = (STUBS + CODE + 8, NMETHOD + CODE + 24);
    [
        (at(stub, STACK, STACK, None), None),
        (at(stub, STACK + 8, STACK + 0x90, None), None),
        (at(stub, STACK + 16, 0, Some(after_call)), None),
        (at(after_call - 4, STACK + 16, 0, None), None),
        (at(0x77, STACK, 0, None), Some(Position { pc: 0, sp: STACK + 16, fp: 0 })),
    ]
}

#[test]
fn every_start_gives_the_whole_stack() {
    for jvm in [Jvm::new(&x86_64::CPU, 17), Jvm::new(&aarch64::CPU, 21)] {
        for (index, (registers, anchor)) in starts().into_iter().enumerate() {
            let sample = jvm.sample(&jvm.layouts(), registers, anchor);
            let frames: Vec<_> =
                sample.stack.iter().map(|frame| (frame.name.as_str(), frame.kind, frame.line)).collect();
            let expected = [
                ("jbyte_fill", FrameKind::Stub, None),
                ("my.App.inner", FrameKind::Inlined, Some(302)),
                ("my.App.outer", FrameKind::Compiled, Some(300)),
                ("my.App.run", FrameKind::Interpreted, Some(302)),
            ];
            assert_eq!(frames, expected[usize::from(index >= 3)..], "start {index}");
            assert_eq!((sample.stack_end, sample.call.as_deref()), (StackEnd::Root, Some("new byte[]")));
        }
    }
}

fn any_word() -> impl Strategy<Value = u64> {
    prop_oneof![4 => (BASE / 8..BASE / 8 + 0x140).prop_map(|word| word * 8), 1 => 0..300u64, 1 => u64::MAX - 300.., 1 => any::<u64>()]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    /// Tests are built with overflow checks, and `Copied` refuses any address outside the made-up JVM.
    #[test]
    fn a_walk_of_damaged_memory_ends(
        new in any::<bool>(),
        start in 0..5usize,
        wild in prop::option::weighted(0.2, (any_word(), any_word(), any_word())),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any_word(), prop::sample::select(vec![1, 4, 8])), 1..8),
    ) {
        let mut jvm = if new { Jvm::new(&aarch64::CPU, 21) } else { Jvm::new(&x86_64::CPU, 17) };
        let layouts = jvm.layouts();
        for (place, word, width) in damage {
            let at = *place.get(&jvm.used) / width * width;
            jvm.put(at, &word.to_le_bytes()[..width as usize]);
        }
        let (registers, anchor) = starts()[start];
        let registers = wild.map_or(registers, |(pc, sp, fp)| at(pc, sp, fp, registers.link));
        prop_assert!(jvm.sample(&layouts, registers, anchor).stack.len() <= 2 * MOST_FRAMES);
    }
}
