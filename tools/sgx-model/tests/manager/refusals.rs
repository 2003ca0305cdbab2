//! A refused request leaves the manager as it was.

use ringfort_base::{Pages, Perm};
use ringfort_pages::{Error, Place, Usage};
use ringfort_sgx_model::{Access, Conduct};

use crate::enclave::{BASE, Enclave, pages};

#[test]
fn a_fixed_mapping_that_gets_no_memory_leaves_the_old_one() {
    let enclave = Enclave::new("edmm", 100);
    enclave.fill(enclave.map(10).pages(), 7);
    let before = enclave.manager.census();
    enclave.limit_memory(Some(15));
    let result = enclave.manager.map(Place::Fixed(pages(5, 30)), Perm::READ, Usage::Ordinary);
    assert_eq!((result, enclave.manager.census()), (Err(Error::NoMemory), before));
    assert_eq!(enclave.load(BASE + Pages(9)), Ok(7));
    assert_eq!(enclave.access(BASE + Pages(9), Access::Write(1)), Ok(()));
    assert_eq!(enclave.map(5), pages(10, 15));
}

#[test]
fn a_restriction_that_the_host_declines_halfway_is_undone() {
    let enclave = Enclave::new("edmm", 100);
    let range = enclave.map(10);
    enclave.machine.set_conduct(Conduct::Declines);
    assert_eq!(enclave.manager.protect(range, Perm::READ), Err(Error::HostRefused));
    enclave.fill(range.pages(), 1);
    enclave.machine.set_conduct(Conduct::Honest);
    enclave.manager.protect(range, Perm::READ).unwrap();
    assert_eq!(enclave.access(BASE, Access::Write(2)), Err(Error::Forbidden));
}

#[test]
fn pages_that_the_host_will_not_take_back_are_wiped_before_reuse() {
    let enclave = Enclave::new("edmm", 100);
    let range = enclave.map(10);
    enclave.fill(range.pages(), 7);
    enclave.machine.set_conduct(Conduct::Declines);
    enclave.manager.unmap(range).unwrap();
    assert_eq!(enclave.manager.census().kept, Pages(5));
    assert!(enclave.map(10).pages().all(|page| enclave.load(page) == Ok(0)));
}

#[test]
fn full_metadata_refuses_new_ranges_and_keeps_the_old_ones() {
    for policy in ["edmm", "edmm+lf=5%", "edmm+demand", "auto"] {
        let enclave = Enclave::new(policy, 10_000);
        let mut mapped = Vec::new();
        let error = loop {
            let start = 3 * mapped.len() as u64;
            let place = Place::Fixed(pages(start, start + 2));
            match enclave.manager.map(place, Perm::RW, Usage::Filled) {
                Ok(range) => mapped.push(range),
                Err(error) => break error,
            }
            enclave.fill(pages(start, start + 2).pages(), 7);
        };
        assert_eq!(error, Error::NoMetadata);
        assert_eq!(enclave.manager.census().committed().0, 2 * mapped.len() as u64);
        for range in mapped {
            assert_eq!(enclave.load(range.start()), Ok(7));
            enclave.manager.unmap(range).unwrap();
        }
        assert_eq!(enclave.map(10_000), pages(0, 10_000));
    }
}
