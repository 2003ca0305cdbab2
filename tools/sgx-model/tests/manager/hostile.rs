//! A hostile host can stop the enclave, and cannot change what it reads.

use ringfort_base::{PageRange, Perm};
use ringfort_pages::Backend;
use ringfort_sgx::Sgx2;
use ringfort_sgx_model::{Conduct, UNMEASURED};

use crate::enclave::{BASE, Enclave};

#[test]
fn a_second_page_at_a_live_address_is_never_accepted() {
    let enclave = Enclave::new("auto", 100);
    let page = enclave.map(1);
    enclave.fill(page.pages(), 7);
    enclave.machine.with_kernel(|kernel| kernel.hardware.eaug(page)).unwrap();

    let fault = enclave.machine.load(BASE).unwrap_err();
    enclave.manager.fault(fault.page(), fault.access()).unwrap();
    assert_eq!(enclave.machine.load(BASE), Err(fault));

    // The control: a handler that accepts whatever faults lets the host zero the page.
    Sgx2(enclave.machine).commit(PageRange::single(fault.page()));
    assert_eq!(enclave.machine.load(BASE), Ok(0));
}

#[test]
fn what_the_host_put_in_the_pool_is_wiped_before_use() {
    for policy in ["static", "edmm+pre=16K", "auto+pre=16K"] {
        let enclave = Enclave::new(policy, 100);
        assert_eq!(enclave.machine.load(BASE), Ok(UNMEASURED), "the control");
        assert!(enclave.map(8).pages().all(|page| enclave.load(page) == Ok(0)));
    }
}

#[test]
#[should_panic(expected = "the host did not trim pages as it said")]
fn a_false_claim_to_have_trimmed_stops_the_enclave() {
    let enclave = Enclave::new("edmm", 100);
    let range = enclave.map(4);
    enclave.machine.set_conduct(Conduct::Lies);
    let _ = enclave.manager.unmap(range);
}

#[test]
#[should_panic(expected = "the host did not restrict pages as it said")]
fn a_false_claim_to_have_restricted_stops_the_enclave() {
    let enclave = Enclave::new("edmm", 100);
    let range = enclave.map(4);
    enclave.machine.set_conduct(Conduct::Lies);
    let _ = enclave.manager.protect(range, Perm::READ);
}

#[test]
#[should_panic(expected = "the host offered a page that is not new")]
fn an_old_page_offered_as_a_new_one_stops_the_enclave() {
    let enclave = Enclave::new("edmm", 100);
    let behind_its_back = PageRange::single(BASE);
    Sgx2(enclave.machine).commit(behind_its_back);
    enclave.map(1);
}
