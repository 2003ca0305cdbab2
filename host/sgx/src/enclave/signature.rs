//! Signs the test enclave (SDM volume 3D, "Enclave Signature Structure").
//!
//! `EINIT` wants a signature under some RSA key of 3,072 bits and exponent 3, and Linux lets it be
//! any. This key is public on purpose: it vouches for nothing, and is fit for nothing else.

use num_bigint::BigUint;
use ring::digest::{self, Digest, SHA256};
use sgx_isa::{Attributes, Miscselect, SIGSTRUCT_HEADER1, SIGSTRUCT_HEADER2, Sigstruct};

const BYTES: usize = 384;
const EXPONENT: u32 = 3;

/// Each is `base ^ power + rest`: the first prime past that power that is 2 modulo the exponent.
const PRIMES: [(u32, u32, u32); 2] = [(3, 969, 1640), (7, 547, 2626)];

/// What stands before a SHA-256 digest in a signature (RFC 8017, section 9.2).
const DIGEST_INFO: &[u8] =
    b"\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20";

/// A signature for just the enclave with this measurement and these attributes.
pub fn sign(attributes: Attributes, miscselect: Miscselect, measurement: &Digest) -> Sigstruct {
    let unsigned = Sigstruct {
        header: SIGSTRUCT_HEADER1,
        header2: SIGSTRUCT_HEADER2,
        miscselect,
        miscmask: u32::MAX,
        attributes,
        attributemask: [u64::MAX; 2],
        enclavehash: measurement.as_ref().try_into().expect("it is a SHA-256 digest"),
        ..Sigstruct::default()
    };
    let (header, body) = unsigned.signature_data();
    let message = padded(&digest::digest(&SHA256, &[header, body].concat()));

    let [p, q] = PRIMES.map(|(base, power, rest)| BigUint::from(base).pow(power) + rest);
    let (modulus, order) = (&p * &q, (p - 1u32) * (q - 1u32));
    let private = BigUint::from(EXPONENT).modinv(&order).expect("the primes were chosen so");
    let signature = message.modpow(&private, &modulus);
    // With these two quotients, the processor can cube the signature without dividing.
    let square = &signature * &signature;
    Sigstruct {
        modulus: field(&modulus),
        exponent: EXPONENT,
        signature: field(&signature),
        q1: field(&(&square / &modulus)),
        q2: field(&(square % &modulus * &signature / &modulus)),
        ..unsigned
    }
}

fn padded(digest: &Digest) -> BigUint {
    let tail = [&[0], DIGEST_INFO, digest.as_ref()].concat();
    let mut message = vec![0, 1];
    message.resize(BYTES - tail.len(), 0xff);
    BigUint::from_bytes_be(&[message, tail].concat())
}

fn field(number: &BigUint) -> [u8; BYTES] {
    let (mut field, digits) = ([0; BYTES], number.to_bytes_le());
    field[..digits.len()].copy_from_slice(&digits);
    field
}
