//! A real enclave that takes pages through their whole life, and times each step.
//!
//! Every change is confirmed with `EACCEPT`, and the pages' contents are checked between changes,
//! so a time is that of work that was done.

mod code;
mod image;
mod signature;

use std::error::Error;
use std::time::Instant;

use ringfort_base::{Page, PageRange, Perm};
use sgx_isa::{PageType, SecinfoFlags as Flags};

use self::code::Task;
use self::image::{DYNAMIC_HEAP, HEAP, Image, SIZE};
use crate::driver::{Device, Entry, Space};
use crate::{Failure, Timings};

const PATTERN: u64 = u64::from_le_bytes(*b"Ringfort");

/// The first round warms the kernel's caches, and is left out.
pub fn time(rounds: usize) -> Result<Vec<Timings>, Failure> {
    let entry = Entry::find().ok_or("the kernel's vDSO has no way in").step("start")?;
    let image = Image::new();
    round(entry, &image)?;
    (0..rounds).map(|_| round(entry, &image)).collect()
}

fn round(entry: Entry, image: &Image) -> Result<Timings, Failure> {
    let (mut enclave, eadd) = Enclave::load(entry, image)?;
    let (heap, regular) = (enclave.heap, Flags::from(PageType::Reg));
    let added = Task::Accept(regular | Flags::R | Flags::W | Flags::PENDING);
    let trimmed = Task::Accept(Flags::from(PageType::Trim) | Flags::MODIFIED);

    let empty_call = || enclave.run(Task::Fill(0), PageRange::default());
    let call = per_page("be entered", || heap.pages().try_for_each(|_| empty_call()))?;
    enclave.call = call;

    let eager = enclave.time("accept absent pages", added)?;
    enclave.time("find new pages empty", Task::Compare(0))?;
    let sweep = enclave.time("write to new pages", Task::Fill(PATTERN))?;

    let emodpr = per_page("have pages restricted", || enclave.device.restrict(heap, Perm::READ))?;
    enclave.time("accept restricted pages", Task::Accept(regular | Flags::R | Flags::PR))?;
    enclave.time("read restricted pages", Task::Compare(PATTERN))?;
    enclave.time("extend permissions", Task::Extend(Flags::R | Flags::W))?;
    enclave.time("write to extended pages", Task::Fill(!PATTERN))?;

    let emodt = per_page("have pages trimmed", || enclave.device.retype(heap, PageType::Trim))?;
    enclave.time("accept trimmed pages", trimmed)?;
    let eremove = per_page("have pages removed", || enclave.device.remove(heap))?;

    let batch = per_page("have a batch added", || enclave.populate())?;
    enclave.space.map(&enclave.device, heap, Perm::RW).step("be mapped again")?;
    let host_fault = per_page("have a batch mapped again", || enclave.populate())?;
    let enclu = enclave.time("accept a batch", added)?;
    enclave.time("find a batch empty", Task::Compare(0))?;

    // These differences make the costs add up to the two ways of adding a page, as they were timed.
    let eaug = (batch - host_fault).max(0.0);
    let aex = (eager - eaug - enclu).max(0.0);
    let (modify, crossing) = (emodpr.midpoint(emodt), call / 2.0);
    Ok(Timings { eadd, eaug, enclu, modify, eremove, aex, host_fault, crossing, sweep })
}

struct Enclave {
    space: Space,
    device: Device,
    entry: Entry,
    /// The pages that come and go.
    heap: PageRange,
    /// The microseconds of a call that does nothing.
    call: f64,
}

type Cause = Box<dyn Error + Send + Sync>;

impl Enclave {
    /// Also returns the microseconds for each page of the static heap.
    fn load(entry: Entry, image: &Image) -> Result<(Self, f64), Failure> {
        let mut device = Device::open().step("open /dev/sgx_enclave")?;
        let space = Space::reserve(SIZE).step("reserve its addresses")?;
        device.create(&image::secs(space.address(Page(0)))).step("be created")?;
        image.program.iter().try_for_each(|part| device.add_pages(part)).step("load its code")?;
        let eadd = per_page("load its heap", || device.add_pages(&image.heap))?;
        device.init(&image.signature).step("pass EINIT")?;

        for part in &image.program {
            // The processor reads and writes a TCS through the page tables.
            let perm = if part.kind == PageType::Tcs { Perm::RW } else { part.perm };
            space.map(&device, part.range(), perm).step("be mapped")?;
        }
        let heap = PageRange::at(DYNAMIC_HEAP, HEAP);
        space.map(&device, heap, Perm::RW).step("be mapped")?;
        Ok((Self { space, device, entry, heap, call: 0.0 }, eadd))
    }

    /// The microseconds for each page of the heap, without those of getting in and out.
    fn time(&self, step: &'static str, task: Task) -> Result<f64, Failure> {
        let time = per_page(step, || self.run(task, self.heap))?;
        Ok((time - self.call / HEAP.0 as f64).max(0.0))
    }

    fn run(&self, task: Task, range: PageRange) -> Result<(), Cause> {
        match (code::run(self.entry, &self.space, task, range)?, task) {
            (0, _) => Ok(()),
            (_, Task::Compare(_)) => Err("they hold other data".into()),
            (code, _) => Err(format!("EACCEPT gave SGX's code {code}").into()),
        }
    }

    fn populate(&self) -> Result<(), String> {
        let done = self.space.populate(self.heap);
        if done == HEAP {
            Ok(())
        } else {
            Err(format!("the host got {} pages of {}", done.0, HEAP.0))
        }
    }
}

/// The microseconds that `work` takes, for each page of a heap.
fn per_page<E: Into<Cause>>(
    step: &'static str,
    work: impl FnOnce() -> Result<(), E>,
) -> Result<f64, Failure> {
    let start = Instant::now();
    work().step(step)?;
    Ok(start.elapsed().as_secs_f64() * 1e6 / HEAP.0 as f64)
}

trait Step<T> {
    /// Says what the enclave could not do.
    fn step(self, step: &'static str) -> Result<T, Failure>;
}

impl<T, E: Into<Cause>> Step<T> for Result<T, E> {
    fn step(self, step: &'static str) -> Result<T, Failure> {
        self.map_err(|cause| Failure { step, cause: cause.into() })
    }
}
