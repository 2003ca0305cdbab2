//! The manager's state: how it starts, and how it makes room for itself.

use ringfort_base::{Page, PageRange, Pages};
use ringfort_pages::{MAX_SPAN, Pager, Policy, Route};
use ringfort_sgx::Sgx2;

use crate::abi::{Counters, Errno, Result, require};
use crate::platform::Platform;
use crate::region::{Kind, Region, Regions};
use crate::tables::{self, Shelf, Tables};
use crate::{hooks, stop};

pub struct Enclave {
    pub regions: Regions,
    pub pager: Pager<Sgx2<Platform>, Tables>,
    pub policy: Policy,
    pub last_origin: u16,
}

/// The enclave's policy, unless this library cannot honour it.
pub fn policy() -> Result<Policy> {
    Route::Sdk.parse(str::from_utf8(hooks::policy()).unwrap_or("?")).map_err(|error| {
        stop::explain(format_args!("ringfort_mm_policy: {error}"));
        Errno::Invalid
    })
}

/// The enclave's addresses, which the runtime gives only by saying what is within them.
pub fn bounds(user: PageRange) -> Result<PageRange> {
    let known = [user.start(), hooks::zero_page()].map(PageRange::single);
    let mut found = known.into_iter().find(|&page| hooks::is_within(page)).ok_or(Errno::Invalid)?;
    for step in (0..=MAX_SPAN.0.ilog2()).rev().map(|log| 1 << log) {
        let lower = PageRange::new(Page(found.start().0.saturating_sub(step)), found.end());
        found = if hooks::is_within(lower) { lower } else { found };
        let higher = PageRange::checked(found.start(), found.len() + Pages(step));
        found = higher.filter(|&higher| hooks::is_within(higher)).unwrap_or(found);
    }
    require(found.len() <= MAX_SPAN && (user.is_empty() || found.covers(user)), Errno::Invalid)?;
    Ok(found)
}

impl Enclave {
    pub fn new(
        span: PageRange,
        user: PageRange,
        policy: Policy,
        tables: [Tables; 2],
    ) -> Result<Self> {
        let [mut of_regions, of_pager] = tables;
        Ok(Self {
            regions: Regions::new(span, user, &mut of_regions)?,
            pager: Pager::new(span, policy, Sgx2(Platform::default()), of_pager)?,
            policy,
            last_origin: 0,
        })
    }

    pub fn platform(&mut self) -> &mut Platform {
        &mut self.pager.backend().0
    }

    pub fn counters(&mut self) -> Counters {
        let census = self.pager.census();
        Counters {
            live_pages: census.live.0,
            kept_pages: census.kept.0,
            ..self.platform().counters
        }
    }

    /// Runs a request that may call the host.
    pub fn serve<T>(&mut self, request: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.platform().catch_up();
        let answer = request(self)?;
        // If there is no room, a later request is refused for want of it.
        let _ = self.enlarge_tables();
        Ok(answer)
    }

    /// Moves each table that is nearly full to twice the room. This is itself a request, so it
    /// cannot wait until another one runs out.
    fn enlarge_tables(&mut self) -> Result {
        tables::crowded().try_for_each(|shelf| self.move_table(shelf, shelf.size() + shelf.size()))
    }

    /// Shares out the room that the SDK's signer allows for an enclave's threads. Tables that
    /// doubled their way there would not fit in it.
    pub fn expect_records(&mut self, allowance: Pages) -> Result {
        // The least that it allows. It adds as much again, for guard pages around Intel's records.
        const UNIT: Pages = Pages(16);
        if allowance > UNIT {
            // A thread is eight runs of regions, and six of pages.
            let (total, [regions, frames]) = (allowance + UNIT, tables::largest());
            let share = Pages(total.0 * 8 / 14);
            self.move_table(regions, share)?;
            self.move_table(frames, total - share)?;
        }
        Ok(())
    }

    fn move_table(&mut self, table: &Shelf, size: Pages) -> Result {
        if size > table.size() {
            let room = self.regions.find_for_tables(size).ok_or(Errno::NoMemory)?;
            self.occupy(room, Region::of(Kind::Tables))?;
            self.regions.set(room, Region::of(Kind::Tables), None);
            if let Some(old) = table.move_to(room) {
                self.regions.reserve_for(old)?;
                self.pager.free(old)?;
                self.regions.clear(old);
            }
        }
        Ok(())
    }
}
