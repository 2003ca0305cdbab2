//! The model refuses what the manual and the driver refuse, and counts what they do.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_sgx_model::{Access, Driver, Errno, Hardware, Kernel, Refusal, Stopped, UNMEASURED};

const NEW: u64 = 0x20b;
const READ_ONLY: u64 = 0x221;
const TRIMMED: u64 = 0x410;

fn pages(start: u64, end: u64) -> PageRange {
    PageRange::new(Page(start), Page(end))
}

fn after<E>(done: u64, cause: E) -> Result<(), Stopped<E>> {
    Err(Stopped { done: Pages(done), cause })
}

/// Pages 0 to 3 are accepted, 4 is pending and the rest are absent.
fn kernel() -> Kernel {
    let mut kernel = Kernel::load(pages(0, 16), Pages(0), Perm::RW, Driver::Stock);
    kernel.populate(pages(0, 5));
    kernel.hardware.eaccept(pages(0, 4), NEW).unwrap();
    kernel
}

#[test]
fn pages_are_added_at_load_or_afterwards_and_only_in_range() {
    let mut cpu = Hardware::new(pages(0, 16));
    assert_eq!(cpu.eaug(pages(1, 2)), after(0, Refusal::GeneralProtection));
    cpu.eadd(pages(0, 1), Perm::RW).unwrap();
    cpu.einit();
    assert_eq!(cpu.eadd(pages(1, 2), Perm::RW), after(0, Refusal::GeneralProtection));
    assert_eq!(cpu.eaug(pages(15, 17)), after(0, Refusal::GeneralProtection));
    cpu.eaug(pages(1, 2)).unwrap();
    assert_eq!((cpu.contents(Page(0)), cpu.contents(Page(1))), (UNMEASURED, 0));
}

#[test]
fn eaccept_needs_a_sensible_request_that_matches_the_page() {
    let mut cpu = kernel().hardware;
    for senseless in [0x203, 0x21b, 0x408, 0x430, 0x00b, NEW | 0x40, NEW | 1 << 16] {
        assert_eq!(cpu.eaccept(pages(4, 5), senseless), after(0, Refusal::GeneralProtection));
    }
    for wrong in [NEW | 4, NEW & !2, TRIMMED, 0x223] {
        assert_eq!(cpu.eaccept(pages(4, 5), wrong), after(0, Refusal::AttributesMismatch));
    }
    assert_eq!(cpu.eaccept(pages(4, 6), NEW), after(1, Refusal::Absent));
    assert_eq!(cpu.eaccept(pages(4, 5), NEW), after(0, Refusal::AttributesMismatch));
    assert_eq!(cpu.eaccept(pages(4, 5), 0x223), Ok(()), "PR is not compared");
}

#[test]
fn a_restriction_or_trim_is_accepted_only_after_tracking() {
    let mut cpu = kernel().hardware;
    cpu.emodpr(pages(0, 1), 1).unwrap();
    cpu.emodt_trim(pages(1, 2)).unwrap();
    assert_eq!(cpu.eaccept(pages(0, 1), READ_ONLY), after(0, Refusal::NotTracked));
    assert_eq!(cpu.eaccept(pages(1, 2), TRIMMED), after(0, Refusal::NotTracked));
    cpu.etrack(1);
    assert_eq!(cpu.eaccept(pages(0, 1), READ_ONLY), Ok(()));
    assert_eq!(cpu.eremove(pages(1, 2)), after(0, Refusal::EnclaveActive));
    assert_eq!(cpu.eaccept(pages(1, 2), TRIMMED), Ok(()));
    assert_eq!(cpu.eremove(pages(1, 3)), after(1, Refusal::EnclaveActive));
}

#[test]
fn a_pending_page_can_be_neither_used_nor_changed() {
    let mut cpu = kernel().hardware;
    assert_eq!(cpu.access(pages(3, 5), Access::Read), after(1, Refusal::Forbidden));
    assert_eq!(cpu.emodpe(pages(4, 5), 7), after(0, Refusal::Forbidden));
    assert_eq!(cpu.emodpr(pages(4, 5), 1), after(0, Refusal::NotModifiable));
    assert_eq!(cpu.emodt_trim(pages(4, 5)), after(0, Refusal::NotModifiable));
}

#[test]
fn permissions_narrow_and_widen_but_never_allow_writing_alone() {
    let mut cpu = kernel().hardware;
    let page = pages(0, 1);
    assert_eq!(cpu.emodpr(page, 2), after(0, Refusal::GeneralProtection));
    cpu.emodpr(page, 4).unwrap();
    for access in [Access::Read, Access::Write(1), Access::Fetch] {
        assert_eq!(cpu.access(page, access), after(0, Refusal::Forbidden));
    }
    assert_eq!(cpu.emodpe(page, 2), after(0, Refusal::GeneralProtection));
    cpu.emodpe(page, 5).unwrap();
    assert_eq!(cpu.access(page, Access::Fetch), Ok(()));
    assert_eq!(cpu.access(page, Access::Write(1)), after(0, Refusal::Forbidden));
}

#[test]
fn the_driver_reports_how_far_it_got() {
    let mut kernel = kernel();
    assert_eq!(kernel.trim(pages(2, 2)), after(0, Errno::Invalid));
    assert_eq!(kernel.trim(pages(2, 17)), after(0, Errno::Invalid));
    assert_eq!(kernel.restrict_permissions(pages(0, 1), Perm::WRITE), after(0, Errno::Invalid));
    assert_eq!(kernel.restrict_permissions(pages(9, 10), Perm::READ), after(0, Errno::Fault));
    assert_eq!(kernel.remove_pages(pages(2, 3)), after(0, Errno::NotPermitted));
    assert_eq!(kernel.trim(pages(2, 6)), after(2, Errno::Fault));
    assert_eq!(kernel.hardware.counts.etrack, 2);
    assert_eq!(kernel.trim(pages(2, 3)), after(0, Errno::Invalid));
    assert_eq!(kernel.remove_pages(pages(2, 3)), after(0, Errno::NotPermitted));
    kernel.hardware.eaccept(pages(2, 3), TRIMMED).unwrap();
    assert_eq!(kernel.remove_pages(pages(2, 4)), after(1, Errno::NotPermitted));
    assert_eq!(kernel.remove_pages(pages(2, 3)), after(0, Errno::Fault));
}

#[test]
fn only_the_stock_driver_faults_for_each_page_of_a_batch() {
    for (driver, faults) in [(Driver::Stock, 6), (Driver::Batch, 0)] {
        let mut kernel = Kernel::load(pages(0, 16), Pages(2), Perm::RW, driver);
        kernel.limit = Some(Pages(8));
        kernel.populate(pages(0, 16));
        let counts = kernel.hardware.counts;
        assert_eq!((counts.eaug, counts.page_faults(), counts.aex), (6, faults, 0));
    }
}

#[test]
fn eacceptcopy_takes_only_a_pending_page_and_sets_any_permissions() {
    let mut cpu = kernel().hardware;
    assert_eq!(cpu.eacceptcopy(pages(3, 4), 0x205), after(0, Refusal::AttributesMismatch));
    assert_eq!(cpu.eacceptcopy(pages(4, 5), 0x202), after(0, Refusal::GeneralProtection));
    assert_eq!(cpu.eacceptcopy(pages(4, 6), 0x205), after(1, Refusal::Absent));
    assert_eq!(cpu.allowed(Page(4)), Perm::READ | Perm::EXEC);
}

#[test]
fn a_tcs_is_made_of_an_ordinary_page_and_can_then_only_be_trimmed() {
    let (mut kernel, page) = (kernel(), pages(3, 4));
    assert_eq!(kernel.make_tcs(pages(3, 5)), after(1, Errno::Fault));
    assert!(!kernel.hardware.is_tcs(Page(3)));
    kernel.hardware.eaccept(page, 0x110).unwrap();
    assert!(kernel.hardware.is_tcs(Page(3)) && kernel.hardware.allowed(Page(3)).is_empty());
    assert_eq!(kernel.make_tcs(page), after(0, Errno::Invalid));
    assert_eq!(kernel.restrict_permissions(page, Perm::READ), after(0, Errno::Invalid));
    kernel.trim(page).unwrap();
}
