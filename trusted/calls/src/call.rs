//! The calls. A decoded call is only a claim: the monitor checks every argument.

/// Declares one side's calls, so that a number and the order of its arguments stand in one place.
macro_rules! calls {
    ($(#[$doc:meta])* $side:ident = $extension:literal {
        $($(#[$call_doc:meta])* $number:literal => $call:ident { $($argument:ident),* },)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[expect(missing_docs, reason = "each call describes its arguments")]
        pub enum $side {
            $($(#[$call_doc])* $call { $($argument: u64),* },)*
        }

        impl $side {
            /// The number in `a7`, from the SBI's experimental range.
            pub const EXTENSION: u64 = $extension;

            /// The call that `a0` to `a7` hold, if it is one of these.
            #[inline]
            pub fn decode(registers: [u64; 8]) -> Option<Self> {
                match registers {
                    $([$($argument,)* .., $number, Self::EXTENSION] => {
                        Some(Self::$call { $($argument),* })
                    })*
                    _ => None,
                }
            }

            /// The values of `a0` to `a7` that make this call.
            #[inline]
            pub const fn encode(self) -> [u64; 8] {
                match self {
                    $(Self::$call { $($argument),* } => {
                        registers(Self::EXTENSION, $number, &[$($argument),*])
                    })*
                }
            }
        }
    };
}

#[inline]
const fn registers(extension: u64, function: u64, arguments: &[u64]) -> [u64; 8] {
    let mut registers = [0, 0, 0, 0, 0, 0, function, extension];
    registers.split_at_mut(arguments.len()).0.copy_from_slice(arguments);
    registers
}

calls! {
    /// What the host's kernel may ask. Addresses are physical, except an enclave's `address` and
    /// its entries. A list has at most [`MAX_BATCH`](crate::MAX_BATCH) items.
    HostCall = 0x0852_4648 {
        /// Gives the [`Figure`](crate::Figure) of this number.
        0 => Query { figure },
        /// Writes `value` to the entry at `slot` in the table area, and gives the old entry.
        1 => SetEntry { slot, value },
        /// Does that for a `list` of `count` pairs of slot and value, in order, and replaces each
        /// value by the old entry. It stops at a refusal, and always gives the number written.
        2 => SetEntries { list, count },
        /// Zeroes `count` entries of one table, from `slot` on.
        3 => ClearEntries { slot, count },
        /// Installs `satp` on this hart, and from then on traps its use of `satp`.
        4 => Guard { satp },
        /// Makes a `list` of `count` unmapped pages secure: all of them, or none.
        5 => Donate { list, count },
        /// Returns up to `count` unused secure pages, writes them to `list`, and gives how many.
        6 => Reclaim { list, count },
        /// Makes an empty enclave that may hold `limit` pages, tables included, and gives its id.
        7 => Create { limit },
        /// Copies the host's page `source`, or [`ZEROS`](crate::ZEROS), to `address` with `perm`.
        /// It is measured as the runtime's if `program` is zero, and as the program's otherwise.
        8 => AddPage { enclave, address, source, perm, program },
        /// Ends the loading: measures both entries, and checks the runtime against its signed
        /// `header`. The enclave will start at `runtime_entry`, with `program_entry` in `a0`.
        9 => Finish { enclave, runtime_entry, program_entry, header },
        /// Maps the host's `page` at `address` in [`SHARED`](crate::SHARED), for loads and stores.
        10 => Share { enclave, address, page },
        /// Starts or resumes the enclave on this hart. Gives a [`Stop`](crate::Stop) when it stops,
        /// and in `a2` and `a3` the ids of enclaves or ports whose threads must be woken, or zeros.
        11 => Run { enclave },
        /// Wipes and frees a batch of the enclave's pages. Gives 1 while more remain, and then 0.
        /// A template must outlive its copies.
        12 => Destroy { enclave },
        /// Writes to `out` a signed report on the enclave, with the 32 bytes at `nonce`.
        13 => Report { enclave, nonce, out },
        /// Ends the loading as `Finish` does, checks the program against its owner's signed
        /// `manifest`, and makes the enclave a template, which can never run or change.
        14 => Freeze { enclave, runtime_entry, program_entry, header, manifest },
        /// Begins a copy of the template, with the same limit, and gives its id.
        15 => Fork { template },
        /// Gives a copy a batch of its writable pages. Gives 1 while more remain, and then 0, after
        /// which the copy can run.
        16 => Fill { enclave },
        /// Makes a *port*, through which the host calls servers, and gives its id. `Destroy` ends it.
        17 => Open {},
        /// Makes the enclaves' `Call` or `Collect` that the eight words at `call` encode. Gives what
        /// `Run` does: `Preempted` if the words now hold the answer, or `Waiting` to be repeated.
        18 => Act { port, call },
        /// Takes a `list` of `count` unmapped pages as `Donate` does, but with their contents, and
        /// appends them to the region in the port's `slot`.
        19 => Give { port, slot, list, count },
        /// Returns the last `count` pages of that region with their contents, and lists them in order.
        20 => Take { port, slot, list, count },
        /// Lends the tree engine the [`ROOM_PAGES`](crate::ROOM_PAGES) unmapped pages from `room` on.
        /// `Donate` and `Give` need a room for each subtree that has no secure page yet.
        21 => Lend { room },
        /// Returns a room that no subtree uses, wiped, and gives its address.
        22 => Recall {},
        /// Names the virtual `address` at which this hart reads the table area, which the engine
        /// must decrypt for it.
        23 => View { address },
    }
}

calls! {
    /// What an enclave may ask. Addresses are its own, in [`PRIVATE`](crate::PRIVATE). A range has
    /// at most [`MAX_BATCH`](crate::MAX_BATCH) pages, and `perm` holds the bits of `PROT_*`. A copy
    /// that changes what it shares with its template gets its own, and may wait as `Map` does.
    EnclaveCall = 0x0852_4645 {
        /// Ends the enclave with the low 32 bits of `status`.
        0 => Exit { status },
        /// Stops until the host runs it again, and tells the host the low 32 bits of `request`.
        1 => Yield { request },
        /// Sends later faults and system calls to `entry`, with an [`Upcall`](crate::Upcall) below
        /// `stack`. An `entry` of zero makes them end the enclave, as they do at first.
        2 => SetHandler { entry, stack },
        /// Leaves the handler, and continues with the registers of the upcall at `frame`.
        3 => Return { frame },
        /// Adds zeroed pages where there are none. It waits for the host if secure memory is short.
        4 => Map { address, pages, perm },
        /// Wipes and frees pages.
        5 => Unmap { address, pages },
        /// Changes the permissions of pages.
        6 => Protect { address, pages, perm },
        /// Succeeds if each page is this enclave's alone or its template's, and has exactly `perm`.
        7 => Verify { address, pages, perm },
        /// Verifies pages, makes them its alone, and forbids any change to their mappings.
        8 => Pin { address, pages, perm },
        /// Gives 64 random bits, which the host neither sees nor chooses.
        9 => Random {},
        /// Writes to `out` a signed report that carries the 32 bytes at `nonce` and at `data`.
        10 => Report { nonce, data, out },
        /// Gives the current security versions: the monitor's in the low byte, then the runtime's.
        11 => Versions {},
        /// Writes to `out` the 32-byte sealing key for these `versions`, or any earlier ones.
        12 => SealingKey { versions, out },
        /// Sends four words to `server`, and the region in `slot` if that has [`SEND`](crate::SEND).
        /// The slot is kept for the reply. Unless it has [`NO_WAIT`](crate::NO_WAIT), `Collect` follows.
        13 => Call { slot, server, first, second, third, fourth },
        /// Waits for the reply to the call on `slot`, and gives it as a [`Message`](crate::Message).
        14 => Collect { slot },
        /// Waits for the oldest call, and gives it as a `Message`. Its region comes to `slot`.
        15 => Receive { slot },
        /// Answers that call, with the region in `slot` if that has `SEND`. Unless it has `NO_WAIT`,
        /// a `Receive` into the slot `next` follows.
        16 => Reply { slot, next, first, second, third, fourth },
        /// Appends zeroed pages, or none, to the region in `slot`, and gives its [`Extent`](crate::Extent).
        17 => Grow { slot, pages },
        /// Puts the region of the slot `from` in `slot` too, so that it is shared.
        18 => Alias { slot, from },
        /// Gives up the region in `slot`. Its last holder frees a batch, and gets 1 while more remain.
        19 => Release { slot },
        /// Writes to `out` the 129 bytes that name a live enclave's runtime, program and owner in reports.
        20 => Identify { enclave, out },
        /// Reserves `ways` of the shared cache. Until `Unlock`, the enclave runs only with them.
        21 => Lock { ways },
        /// Empties those ways, and gives them up.
        22 => Unlock {},
    }
}
