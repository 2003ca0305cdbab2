//! Files made by hand, so that each has exactly one thing wrong.

use proptest::prelude::*;
use ringfort_attest::{Error, Measurer, Role, development};
use ringfort_base::Perm;
use ringfort_image::{Binding, MAX_LOADED, NotAProgram, NotARuntime, Program, Runtime, bind};
use ringfort_requests::layout::{MANIFEST, RUNTIME, SEGMENTS};

const LOAD: u64 = 1;
const DYNAMIC: u64 = 2;
const INTERP: u64 = 3;
const STACK: u64 = 0x6474_e551;

/// Where the sample has its dynamic section.
const TAGS: usize = 0x800;

#[derive(Clone)]
struct Sample {
    kind: u16,
    machine: u16,
    entry: u64,
    /// The type, flags, offset, address, size in the file and size in memory.
    headers: Vec<[u64; 6]>,
    tags: Vec<[u64; 2]>,
    len: usize,
}

impl Sample {
    /// Code with the headers in it, then data that starts within a page and ends in zeros.
    fn at(base: u64) -> Self {
        let headers = vec![
            [LOAD, 5, 0, base, 0x1100, 0x1100],
            [LOAD, 6, 0x1100, base + 0x2ff0, 0x20, 0x5000],
        ];
        Self { kind: 2, machine: 243, entry: base + 0x1000, headers, tags: Vec::new(), len: 0x1200 }
    }

    fn pie() -> Self {
        let mut sample = Self { kind: 3, tags: vec![[0x6fff_fffb, 0x800_0000]], ..Self::at(0) };
        sample.headers.push([DYNAMIC, 6, TAGS as u64, 0x800, 48, 48]);
        sample
    }

    fn bytes(&self) -> Vec<u8> {
        let kind = u64::from(self.kind) | u64::from(self.machine) << 16 | 1 << 32;
        let magic = u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0");
        let sizes = 64 << 32 | 56 << 48;
        let mut words = vec![magic, 0, kind, self.entry, 64, 0, sizes, self.headers.len() as u64];
        for &[kind, flags, offset, address, filled, len] in &self.headers {
            words.extend([flags << 32 | kind, offset, address, address, filled, len, 0x1000]);
        }
        words.resize(TAGS / 8, 0);
        words.extend(self.tags.as_flattened());
        let mut bytes: Vec<_> = words.into_iter().flat_map(u64::to_le_bytes).collect();
        bytes.resize(0x1000, 0);
        bytes.resize(self.len, 0xaa);
        bytes
    }

    fn changed(mut self, change: impl FnOnce(&mut Self)) -> Vec<u8> {
        change(&mut self);
        self.bytes()
    }
}

fn plain(change: impl FnOnce(&mut Sample)) -> Vec<u8> {
    Sample::at(0x1_0000).changed(change)
}

/// Sealing keys depend on every byte here, so the expected pages can never change.
#[test]
fn a_program_is_its_loaded_bytes_then_its_manifest() {
    let file = plain(|_| ());
    let page = |offset: usize, bytes: &[u8]| {
        let mut page = vec![0; 4096];
        page[offset..][..bytes.len()].copy_from_slice(bytes);
        page
    };
    let head = [u64::from_le_bytes(*b"RFORTPRG"), 1, 0x1_0040, 2, 0, 2];
    let manifest = [&head[..], &[0x10, 2, 2, 5], &[0x12, 6, 2, 3]].concat();
    let manifest: Vec<_> = manifest.into_iter().flat_map(u64::to_le_bytes).collect();
    let code = Perm::READ | Perm::EXEC;
    let expected = [
        (0x1_0000, code, page(0, &file[..0x1000])),
        (0x1_1000, code, page(0, &[0xaa; 0x100])),
        (0x1_2000, Perm::RW, page(0xff0, &[0xaa; 0x10])),
        (0x1_3000, Perm::RW, page(0, &[0xaa; 0x10])),
        (0x20_000f_f000, Perm::READ, page(0, &manifest)),
    ];

    let program = Program::parse(&file).unwrap();
    let pages: Vec<_> =
        program.pages().map(|it| (it.address, it.perm, it.contents.to_vec())).collect();
    assert!(pages == expected);
    let mut measurer = Measurer::new();
    for (address, perm, contents) in &expected {
        measurer.page(*address, *perm, contents[..].try_into().unwrap());
    }
    assert_eq!(program.measure(), measurer.finish(0x1_1000));
}

#[test]
fn the_measurement_covers_what_the_runtime_acts_on_even_if_no_segment_holds_the_headers() {
    let measure = |change: fn(&mut Sample)| {
        let file = plain(|sample| {
            sample.headers[0] = [LOAD, 5, 0x1000, 0x1_1000, 0x100, 0x100];
            sample.headers.push([STACK, 6, 0, 0, 0, 0]);
            change(sample);
        });
        Program::parse(&file).unwrap().measure().0
    };
    let changes: [fn(&mut Sample); 6] = [
        |_| (),
        |it| it.entry += 2,
        |it| it.headers[1][1] = 7,
        |it| it.headers[1][3] += 0x1000,
        |it| it.headers[1][5] += 0x1000,
        |it| it.headers[2][1] = 7,
    ];
    assert_eq!(std::collections::BTreeSet::from(changes.map(measure)).len(), changes.len());
    assert_eq!(measure(|it| it.len += 100), measure(|_| ()));
}

#[test]
fn a_position_independent_program_goes_to_a_fixed_address() {
    let program = Program::parse(&Sample::pie().bytes()).unwrap();
    assert_eq!((program.pages().next().unwrap().address, program.entry()), (0x1_0000, 0x1_1000));
}

#[test]
fn each_refusal_names_its_cause() {
    use NotAProgram as Not;
    let with_byte = |offset: usize, byte| {
        let mut file = plain(|_| ());
        file[offset] = byte;
        file
    };
    let repeated = |count: u64, len: u64| {
        plain(|it| {
            it.len = it.len.max(len as usize);
            it.headers.extend((1..=count).map(|index| [LOAD, 4, 0, index << 28, len, len]));
        })
    };
    let cases = [
        (Vec::new(), Not::Empty),
        (b"#!/bin/sh\n".into(), Not::Script),
        (b"int main() {}\n".into(), Not::NotElf),
        (plain(|it| it.machine = 62), Not::OtherCpu("x86-64")),
        (with_byte(4, 1), Not::OtherCpu("32-bit RISC-V")),
        (with_byte(5, 2), Not::OtherCpu("a big-endian processor")),
        (plain(|it| it.kind = 1), Not::NotLinked),
        (plain(|it| it.headers.push([INTERP, 4, 0, 0, 1, 1])), Not::Dynamic),
        (Sample::pie().changed(|it| it.tags.push([1, 1])), Not::Dynamic),
        (Sample::pie().changed(|it| it.tags.clear()), Not::Library),
        (plain(|it| it.len = 40), Not::Truncated),
        (plain(|it| it.len = 100), Not::Truncated),
        (plain(|it| it.len = 0x111f), Not::Truncated),
        (with_byte(54, 55), Not::Malformed("its program headers have the wrong size")),
        (
            plain(|it| it.headers[1][5] = 1),
            Not::Malformed("a segment is smaller than its contents"),
        ),
        (plain(|it| it.headers[1][3] = 0x1_1ff0), Not::Overlapping(0x1_1ff0)),
        (plain(|it| it.headers.reverse()), Not::Overlapping(0x1_0000)),
        (Sample::at(0).bytes(), Not::OutOfRange(0)),
        (Sample::at(MANIFEST).bytes(), Not::OutOfRange(MANIFEST)),
        (Sample::at(RUNTIME.start).bytes(), Not::OutOfRange(RUNTIME.start)),
        (plain(|it| it.headers[1][5] = u64::MAX), Not::OutOfRange(0x1_2ff0)),
        (repeated(15, 1), Not::TooManySegments),
        (repeated(14, MAX_LOADED / 14 + 1), Not::TooLarge),
        (plain(|it| it.entry = 0x1_3000), Not::BadEntry(0x1_3000)),
    ];
    for (file, cause) in cases {
        assert_eq!(Program::parse(&file).err(), Some(cause));
    }
    assert!(Program::parse(&repeated(14, 1)).is_ok());
}

#[test]
fn a_runtime_is_only_the_pages_that_were_signed_and_none_lies_among_a_programs() {
    let signer = development::test_signer();
    let mut image = Runtime::sign(&Sample::at(RUNTIME.start).bytes(), &signer, 9).unwrap();
    let runtime = Runtime::parse(&image).unwrap();
    assert_eq!((runtime.identity().version, runtime.pages().count()), (9, 8));

    image[runtime.header().len() + 0x1000] ^= 1;
    assert_eq!(Runtime::parse(&image), Err(NotARuntime::Header(Error::Measurement(Role::Runtime))));
    for base in [SEGMENTS.start, MANIFEST] {
        let refused = Runtime::sign(&Sample::at(base).bytes(), &signer, 9);
        assert_eq!(refused, Err(NotAProgram::OutOfRange(base)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(3000) })]

    #[test]
    fn whatever_loads_has_rising_pages_of_the_programs_own(
        changes in proptest::collection::vec((0..232usize, any::<u8>()), 1..4),
    ) {
        let mut file = Sample::pie().bytes();
        for (offset, byte) in changes {
            file[offset] = byte;
        }
        if let Ok(program) = Program::parse(&file) {
            let mut addresses: Vec<_> = program.pages().map(|page| page.address).collect();
            prop_assert!(addresses.is_sorted_by(|a, b| a < b));
            prop_assert_eq!(addresses.pop(), Some(MANIFEST));
            prop_assert!(addresses.iter().all(|address| SEGMENTS.contains(address)));
        }
    }
}

#[test]
fn a_binding_is_the_documented_trailer_and_changes_only_the_manifest() {
    let (file, word) = (Sample::at(0x1_0000).bytes(), u64::to_le_bytes);
    let trailed =
        |kind, version| [&file[..], &word(kind), &[7; 32], &word(version), b"RFORTBND"].concat();
    assert_eq!(bind(&file, Binding::Measurement([7; 32])), Ok(trailed(1, 1)));
    assert_eq!(bind(&trailed(1, 1), Binding::Owner([7; 32])), Ok(trailed(2, 1)));
    for unknown in [trailed(0, 1), trailed(3, 1), trailed(1, 2)] {
        assert_eq!(Program::parse(&unknown), Err(NotAProgram::UnknownBinding));
    }

    let pages = |file: &[u8]| -> Vec<_> {
        let program = Program::parse(file).unwrap();
        program.pages().map(|page| (page.address, page.perm, *page.contents)).collect()
    };
    let mut expected = pages(&file);
    let (.., manifest) = expected.last_mut().unwrap();
    manifest[8] = 2;
    manifest[70 * 8..75 * 8].copy_from_slice(&trailed(2, 1)[file.len()..][..40]);
    assert!(pages(&trailed(2, 1)) == expected);
}
