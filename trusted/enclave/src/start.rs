//! The stack that a program starts with, as the System V ABI lays it out.

use ringfort_base::{PAGE_SIZE, Perm};
use ringfort_requests::layout::PROGRAM;
use ringfort_requests::{Lie, MAX_STRINGS, Manifest, Request};

use crate::host::{DATA, DATA_LEN};
use crate::{Machine, Result, Runtime, int, size};

const AT_NULL: u64 = 0;
const AT_PHDR: u64 = 3;
const AT_PHENT: u64 = 4;
const AT_PHNUM: u64 = 5;
const AT_PAGESZ: u64 = 6;
const AT_ENTRY: u64 = 9;
const AT_UID: u64 = 11;
const AT_EUID: u64 = 12;
const AT_GID: u64 = 13;
const AT_EGID: u64 = 14;
const AT_HWCAP: u64 = 16;
const AT_CLKTCK: u64 = 17;
const AT_SECURE: u64 = 23;
const AT_RANDOM: u64 = 25;

const WORD: u64 = 8;
const RANDOM_BYTES: u64 = 16;
const PROGRAM_HEADER_LEN: u64 = 56;
/// A bit for each of the extensions A, C, D, F, I and M.
const EXTENSIONS: u64 = 0x112d;

impl<M: Machine> Runtime<M> {
    /// Gives the stack pointer.
    pub(crate) fn fill_stack(&mut self, manifest: &Manifest, entry: u64) -> Result {
        let len = self.host.insist(Request::Start {}, MAX_STRINGS);
        let [arguments, variables, user, group] = self.host.words();
        let count = arguments.saturating_add(variables);
        self.host.check(arguments > 0 && count <= (MAX_STRINGS - len) / WORD, Lie::Strings);
        (self.user, self.group) = (int(user).into(), int(group).into());

        let strings = PROGRAM.end - len;
        self.memory.open(strings, len, Perm::WRITE)?;
        for offset in (0..len).step_by(size(DATA_LEN)) {
            let len = DATA_LEN.min(len - offset);
            let given = self.host.insist(Request::Strings { offset, len }, len);
            self.host.check(given == len, Lie::Strings);
            self.machine.copy(DATA, strings + offset, len);
        }
        let random = strings - RANDOM_BYTES;
        self.fill_random(random, RANDOM_BYTES)?;

        let auxiliary = [
            [AT_PHDR, manifest.headers],
            [AT_PHENT, PROGRAM_HEADER_LEN],
            [AT_PHNUM, manifest.header_count],
            [AT_PAGESZ, PAGE_SIZE],
            [AT_ENTRY, entry],
            [AT_UID, self.user],
            [AT_EUID, self.user],
            [AT_GID, self.group],
            [AT_EGID, self.group],
            [AT_HWCAP, EXTENSIONS],
            [AT_CLKTCK, 100],
            // The environment is the host's, so the C library must not let it choose code or files.
            [AT_SECURE, 1],
            [AT_RANDOM, random],
            [AT_NULL, 0],
        ];
        // The count of arguments, then two lists that each end in one of the stack's zeros.
        let vectors = WORD * (count + 3);
        let stack = (random - size_of_val(&auxiliary) as u64 - vectors) & !15;
        self.memory.store(stack, [arguments])?;
        let (mut string, mut kept) = (strings, 0);
        for index in 0..count {
            let len = self.memory.string_len(string, PROGRAM.end - string)?;
            let len = len.unwrap_or_else(|| self.host.caught(Lie::Strings));
            let is_variable = index >= arguments;
            if !(is_variable && self.is_tunables(string, len)?) {
                self.memory.store(stack + WORD * (1 + kept + u64::from(is_variable)), [string])?;
                kept += 1;
            }
            string += len + 1;
        }
        self.host.check(string == PROGRAM.end, Lie::Strings);
        for (&word, slot) in auxiliary.as_flattened().iter().zip(kept + 3..) {
            self.memory.store(stack + WORD * slot, [word])?;
        }
        Ok(stack)
    }

    /// Before `main`, glibc 2.34 to 2.38 can overflow a buffer with this variable (CVE-2023-4911).
    fn is_tunables(&self, variable: u64, len: u64) -> Result<bool> {
        const NAME: &[u8] = b"GLIBC_TUNABLES=";
        let mut start = [0; NAME.len()];
        self.memory.read(variable, &mut start[..size(len).min(NAME.len())])?;
        Ok(start == NAME)
    }
}
