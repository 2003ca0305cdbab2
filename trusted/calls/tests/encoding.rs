//! What one side encodes, the other decodes, and the numbers stay as they are.

use ringfort_calls::{EnclaveCall, Error, HostCall, Stop};

#[test]
fn a_call_has_its_arguments_in_order_then_its_function_and_extension() {
    let call = HostCall::AddPage { enclave: 1, address: 2, source: 3, perm: 4, program: 5 };
    assert_eq!(call.encode(), [1, 2, 3, 4, 5, 0, 8, 0x0852_4648]);
    assert_eq!(HostCall::decode(call.encode()), Some(call));
    assert_eq!(EnclaveCall::decode(call.encode()), None);
    let call = EnclaveCall::Random {};
    assert_eq!(call.encode(), [0, 0, 0, 0, 0, 0, 9, 0x0852_4645]);
    assert_eq!(HostCall::decode(call.encode()), None);
}

#[test]
fn errors_are_negative_and_success_is_none_of_them() {
    assert_eq!(Error::NoMemory.code().cast_signed(), -109);
    assert_eq!(Error::from_code(Error::NoMemory.code()), Some(Error::NoMemory));
    assert_eq!(Error::from_code(0), None);
}

#[test]
fn a_stop_keeps_all_32_bits_of_its_number() {
    let numbered = [Stop::Exited, Stop::Faulted, Stop::Yielded, Stop::NeedsMemory];
    for stop in
        numbered.map(|stop| stop(u32::MAX)).into_iter().chain([Stop::Preempted, Stop::Waiting])
    {
        assert_eq!(Stop::decode(stop.encode()), Some(stop));
    }
    assert_eq!(Stop::Yielded(2).encode(), 0x2_0000_0003);
    assert_eq!(Stop::decode(6), None);
}
