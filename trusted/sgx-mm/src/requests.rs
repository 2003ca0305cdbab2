//! Intel's calls. Each checks its whole range before it changes anything.

use ringfort_base::{Page, PageRange, Pages, Perm};

use crate::abi::{self, Errno, Flags, Result, require};
use crate::enclave::Enclave;
use crate::platform::{Platform, Source};
use crate::region::{Caller, Growth, Handler, Kind, Region};

fn is_writable(region: Region) -> bool {
    region.perm.contains(Perm::WRITE)
}

impl Enclave {
    pub fn allocate(
        &mut self,
        caller: Caller,
        (hint, len): (Option<Page>, Pages),
        flags: Flags,
        handler: Option<Handler>,
    ) -> Result<PageRange> {
        let range = match hint.map(|start| self.take_hint(caller, start, len, flags)) {
            Some(Ok(range)) => range,
            Some(Err(error)) if flags.fixed || matches!(error, Errno::Invalid | Errno::Access) => {
                return Err(error);
            }
            _ => self.regions.find(caller, len, flags.alignment).ok_or(Errno::NoMemory)?,
        };
        let mut region = Region { handled: handler.is_some(), ..Region::of(flags.kind) };
        if flags.kind != Kind::Reserved {
            (region.perm, region.growth) = (Perm::RW, flags.growth);
        }
        if flags.kind == Kind::OnDemand {
            // After a wrap two neighbours could share an origin, and with it only a window.
            self.last_origin = self.last_origin.wrapping_add(1);
            region.origin = self.last_origin;
        }
        self.occupy(range, region)?;
        self.regions.set(range, region, handler);
        Ok(range)
    }

    fn take_hint(
        &self,
        caller: Caller,
        start: Page,
        len: Pages,
        flags: Flags,
    ) -> Result<PageRange> {
        require(start.0.is_multiple_of(flags.alignment.0), Errno::Invalid)?;
        let range = PageRange::checked(start, len).filter(|&range| self.regions.in_enclave(range));
        let range = range.ok_or(Errno::Access)?;
        require(self.regions.belongs_to(caller, range), Errno::NotPermitted)?;
        let available = |region: Region| region.is_free() || region.kind == Kind::Reserved;
        require(self.regions.all(range, available), Errno::Exists).map(|()| range)
    }

    /// Readies a range that is free or reserved to become `region`. Any pages there are kept ones.
    pub fn occupy(&mut self, range: PageRange, region: Region) -> Result {
        self.regions.reserve_for(range)?;
        match region.kind {
            Kind::Reserved => {}
            Kind::OnDemand => {
                if !region.hides_kept_pages() {
                    self.pager.release(range)?;
                }
                self.map_missing(range, abi::COMMIT_ON_DEMAND, region.growth)?;
                self.pager.discard(range)?;
            }
            _ => {
                // Our hook takes `COMMIT_NOW` as the request for a batch.
                let mode = if self.policy.batch { abi::COMMIT_NOW } else { abi::COMMIT_ON_DEMAND };
                self.map_missing(range, mode, region.growth)?;
                self.pager.disown(range)?;
                self.pager.commit(range, false)?;
            }
        }
        Ok(())
    }

    /// Has the host map the addresses in `range` that have no page. It may refuse for want of
    /// memory, and does not say why.
    fn map_missing(&mut self, range: PageRange, mode: u32, growth: Growth) -> Result {
        let direction = match growth {
            Growth::None => 0,
            Growth::Down => abi::GROWSDOWN,
            Growth::Up => abi::GROWSUP,
        };
        let attempt = |this: &mut Self| match this.pager.missing(range) {
            Some(missing) => this.platform().map(missing, mode | direction),
            None => Ok(()),
        };
        attempt(self).or_else(|error| if self.pager.flush() { attempt(self) } else { Err(error) })
    }

    /// Records a region that the loader made.
    pub fn register(
        &mut self,
        range: PageRange,
        region: Region,
        handler: Option<Handler>,
    ) -> Result {
        require(self.regions.in_enclave(range), Errno::Access)?;
        require(self.regions.belongs_to(Caller::Runtime, range), Errno::Invalid)?;
        require(self.regions.all(range, Region::is_free), Errno::Exists)?;
        self.regions.reserve_for(range)?;
        if region.kind == Kind::Loaded {
            self.pager.commit_with(range, |_| range.len())?;
        }
        self.regions.set(range, region, handler);
        Ok(())
    }

    pub fn deallocate(&mut self, caller: Caller, range: PageRange) -> Result {
        let regions = &self.regions;
        let valid = regions.belongs_to(caller, range)
            && !regions.all(range, Region::is_free)
            && regions.all(range, |region| region.kind != Kind::Tables);
        require(valid, Errno::Invalid)?;
        self.regions.reserve_for(range)?;
        if self.release_unless(range, |region| region.is_reusable() || !region.has_pages())? {
            self.pager.free(range)?;
        }
        self.regions.clear(range);
        Ok(())
    }

    pub fn uncommit(&mut self, caller: Caller, range: PageRange) -> Result {
        self.regions.check(caller, range, |_| true)?;
        if self.release_unless(range, Region::hides_kept_pages)? {
            self.pager.discard(range)?;
        }
        Ok(())
    }

    /// Gives back the pages of `range`, but for those that the policy may keep and whose region is
    /// `fit` for that. Returns whether it may have left any.
    fn release_unless(&mut self, range: PageRange, fit: impl Fn(Region) -> bool) -> Result<bool> {
        for (run, _) in self.regions.map.runs(range).filter(|(_, region)| region.special) {
            self.pager.backend().0.special = true;
            let result = self.pager.release(run);
            self.pager.backend().0.special = false;
            result?;
        }
        if !self.pager.keeps() {
            self.pager.release(range)?;
            return Ok(false);
        }
        for (run, _) in self.regions.map.runs(range).filter(|&(_, region)| !fit(region)) {
            self.pager.release(run)?;
        }
        Ok(true)
    }

    pub fn commit(&mut self, caller: Caller, range: PageRange) -> Result {
        self.regions.check(caller, range, is_writable)?;
        if self.regions.all(range, |region| region.perm == Perm::RW) {
            // A runtime may grow its stacks where it cannot call the host.
            let batch = self.policy.batch && self.regions.all(range, |region| !region.is_stack());
            return self.fill(range, Perm::RW, batch);
        }
        let mut rest = range;
        while let Some((run, region)) = self.regions.map.next(&mut rest) {
            self.fill(run, region.perm, self.policy.batch)?;
        }
        Ok(())
    }

    /// Commits the missing pages of `range`, whose regions have `perm`, as zeroes.
    pub fn fill(&mut self, range: PageRange, perm: Perm, batch: bool) -> Result {
        if self.pager.missing(range).is_some() {
            self.platform().check_caught_up()?;
        }
        if perm == Perm::RW {
            return Ok(self.pager.commit(range, batch)?);
        }
        while let Some(gap) = self.pager.first_gap(range) {
            self.load(gap, Source::Zeroes, perm)?;
        }
        Ok(())
    }

    /// Checks that `range` can take data, as far as its regions say.
    pub fn check_for_data(&self, caller: Caller, range: PageRange, data: PageRange) -> Result {
        require(self.regions.in_enclave(data), Errno::Invalid)?;
        self.regions.check(caller, range, is_writable)?;
        require(self.regions.all(range, |region| region.kind == Kind::OnDemand), Errno::Invalid)
    }

    pub fn commit_data(&mut self, range: PageRange, data: PageRange, perm: Perm) -> Result {
        self.pager.release_unused(range)?;
        require(self.pager.first_gap(range) == Some(range), Errno::Access)?;
        self.load(range, Source::Pages(data.start()), perm)
    }

    /// Commits `range`, of which no page is committed, with its contents and permissions at once,
    /// so that no thread can see it half made.
    fn load(&mut self, range: PageRange, source: Source, perm: Perm) -> Result {
        self.regions.reserve_for(range)?;
        let mode = if self.policy.batch { abi::COMMIT_NOW } else { abi::COMMIT_ON_DEMAND };
        // The host's page tables allow writing already, unless the region's permissions changed.
        let mapped = self.regions.all(range, |region| region.perm == Perm::RW);
        if !mapped || (self.policy.batch && range.len() > Pages(1)) {
            self.map_missing(range, mode, Growth::None)?;
        }
        self.platform().check_caught_up()?;

        let copy = |this: &mut Self| match this.pager.first_gap(range) {
            Some(rest) => {
                let source = source.skipping(rest.start() - range.start());
                let gained = this.pager.commit_with(rest, |sgx| sgx.0.copy(rest, source, perm))?;
                require(gained == rest, Errno::NoMemory)
            }
            None => Ok(()),
        };
        let mut result = copy(self);
        if result.is_err() && self.pager.flush() {
            result = copy(self);
        }
        if result.is_ok() && perm.contains(Perm::EXEC) {
            result = self.platform().protect(range, Perm::RW, perm, perm);
        }
        if result.is_err() {
            let _ = self.pager.release(range);
        }
        // Even after an error, any pages that the host would not take back have `perm`.
        let mut rest = range;
        while !rest.is_empty() {
            let gap = self.pager.first_gap(rest).unwrap_or(rest.last(Pages::ZERO));
            let loaded = rest.below(gap.start());
            if loaded != range && self.regions.reserve_for(range).is_err() {
                crate::stop::stop("the host kept part of a range, with no room to record it");
            }
            self.regions.update(loaded, |region| Region { perm, ..region });
            rest = rest.from_page(gap.end());
        }
        result
    }

    pub fn protect(&mut self, caller: Caller, range: PageRange, to: Perm) -> Result {
        self.regions.check(caller, range, |region| !region.special)?;
        self.regions.reserve_for(range)?;
        self.claim(range, Errno::Invalid)?;
        let perms = || self.regions.map.runs(range).map(|(_, region)| region.perm);
        let Some(from) = perms().find(|&perm| perm != to) else { return Ok(()) };
        let least = perms().fold(to, |least, perm| least & perm);
        if let Err(error) = self.platform().protect(range, from, least, to) {
            // Undo whatever part the host did.
            for (run, region) in self.regions.map.runs(range) {
                Platform::widen(run, region.perm);
            }
            return Err(error);
        }
        self.regions.update(range, |region| Region { perm: to, ..region });
        Ok(())
    }

    pub fn make_tcs(&mut self, caller: Caller, page: PageRange) -> Result {
        self.regions.check(caller, page, |region| region.special || region.perm == Perm::RW)?;
        self.regions.reserve_for(page)?;
        self.claim(page, Errno::Access)?;
        if !self.regions.map.at(page.start()).1.special {
            self.platform().make_tcs(page.start())?;
            self.regions.update(page, |region| Region {
                special: true,
                perm: Perm::NONE,
                ..region
            });
        }
        Ok(())
    }

    /// Checks that all of `range` is committed, and ends the keeping of any page in it.
    ///
    /// Under lazy free, a page that the program has used and left zero may have gone back to the
    /// host. So where that can happen, a missing page is committed instead of being an error.
    fn claim(&mut self, range: PageRange, otherwise: Errno) -> Result {
        let excused = |region: Region| region.kind == Kind::OnDemand && region.hides_kept_pages();
        if let Some(missing) = self.pager.missing(range) {
            require(self.pager.keeps() && self.regions.all(missing, excused), otherwise)?;
        }
        self.fill(range, Perm::RW, self.policy.batch)
    }
}
