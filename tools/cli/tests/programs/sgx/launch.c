// ECREATE, EADD with EEXTEND, and EINIT, after their pseudocode in the SDM. OpenSSL checks the
// signature.

#define OPENSSL_API_COMPAT 10101

#include "mock.h"

#include <openssl/bn.h>
#include <openssl/objects.h>
#include <openssl/rsa.h>
#include <openssl/sha.h>
#include <string.h>

// Offsets in the SECS, in a TCS and in the SIGSTRUCT.
enum { SIZE = 0, BASE = 8, FRAME_PAGES = 16, MISC = 20, ATTRIBUTES = 48, XFRM = 56, SECS_END = 64 };
enum { TCS_END = 72 };
enum {
    HEADER2 = 24,
    MODULUS = 128,
    EXPONENT = 512,
    SIGNATURE = 516,
    BODY = 900,
    SIGNED_MISC = 900,
    MISC_MASK = 904,
    SIGNED_ATTRIBUTES = 928,
    ATTRIBUTE_MASK = 944,
    ENCLAVE_HASH = 960,
    Q1 = 1040,
    Q2 = 1424,
};
enum { KEY_BYTES = 384, SIGNED_PART = 128, DEBUG = 2, MODE64BIT = 4 };

static SHA256_CTX measurement;

static uint64_t number(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static bool is_zero(const void *start, size_t size) {
    static const uint8_t zeroes[PAGE];
    return memcmp(start, zeroes, size) == 0;
}

bool ecreate(const uint8_t *secs) {
    const uint64_t size = number(secs + SIZE, 8), base = number(secs + BASE, 8);
    if (size < 2 * PAGE || size & (size - 1) || base % size || !number(secs + FRAME_PAGES, 4) ||
        number(secs + MISC, 4) > 1 || (number(secs + ATTRIBUTES, 8) & ~DEBUG) != MODE64BIT ||
        number(secs + XFRM, 8) != 3 || !is_zero(secs + MISC + 4, ATTRIBUTES - MISC - 4) ||
        !is_zero(secs + SECS_END, PAGE - SECS_END)) {
        return false;
    }
    enclave.size = size;
    enclave.base = base;
    memcpy(enclave.secs, secs, PAGE);

    uint8_t block[64] = "ECREATE";
    memcpy(block + 8, secs + FRAME_PAGES, 4);
    memcpy(block + 12, &size, 8);
    return SHA256_Init(&measurement) && SHA256_Update(&measurement, block, sizeof block);
}

bool eadd(uint64_t offset, const uint8_t *source, const uint64_t *secinfo, bool is_measured) {
    if (!is_zero(secinfo + 1, 56) ||
        (*secinfo == TCS && !is_zero(source + TCS_END, PAGE - TCS_END))) {
        return false;
    }
    spend(COST_EADD);
    uint8_t *page = memcpy(enclave.epc + offset, source, PAGE);
    page[PAGE - 1] ^= trouble("altered") && *secinfo & X;
    enclave.pages[offset / PAGE].epcm = *secinfo;

    uint8_t added[64] = "EADD";
    memcpy(added + 8, &offset, 8);
    memcpy(added + 16, secinfo, 48);
    SHA256_Update(&measurement, added, sizeof added);
    for (uint64_t chunk = offset; is_measured && chunk < offset + PAGE; chunk += 256) {
        uint8_t extended[64] = "EEXTEND";
        memcpy(extended + 8, &chunk, 8);
        SHA256_Update(&measurement, extended, sizeof extended);
        SHA256_Update(&measurement, enclave.epc + chunk, 256);
    }
    return true;
}

// Whether `quotient` is the whole part of rest * signature / modulus. Leaves the remainder in
// `rest`.
static bool divides(BIGNUM *rest, const BIGNUM *signature, const BIGNUM *modulus,
                    const uint8_t *quotient) {
    BN_CTX *scratch = BN_CTX_new();
    BIGNUM *whole = BN_new();
    uint8_t bytes[KEY_BYTES];
    const bool agrees = BN_mul(rest, rest, signature, scratch) &&
                        BN_div(whole, rest, rest, modulus, scratch) &&
                        BN_bn2lebinpad(whole, bytes, KEY_BYTES) == KEY_BYTES &&
                        memcmp(bytes, quotient, KEY_BYTES) == 0;
    BN_free(whole);
    BN_CTX_free(scratch);
    return agrees;
}

static bool is_signed(const uint8_t *sigstruct) {
    uint8_t text[2 * SIGNED_PART], digest[SHA256_DIGEST_LENGTH], big_endian[KEY_BYTES];
    memcpy(text, sigstruct, SIGNED_PART);
    memcpy(text + SIGNED_PART, sigstruct + BODY, SIGNED_PART);
    SHA256(text, sizeof text, digest);

    BIGNUM *modulus = BN_lebin2bn(sigstruct + MODULUS, KEY_BYTES, NULL);
    BIGNUM *signature = BN_lebin2bn(sigstruct + SIGNATURE, KEY_BYTES, NULL);
    BIGNUM *rest = BN_dup(signature);
    BN_bn2binpad(signature, big_endian, KEY_BYTES);
    RSA *key = RSA_new();
    RSA_set0_key(key, modulus, BN_lebin2bn(sigstruct + EXPONENT, 4, NULL), NULL);
    const bool is_valid =
        RSA_bits(key) == 8 * KEY_BYTES &&
        RSA_verify(NID_sha256, digest, sizeof digest, big_endian, KEY_BYTES, key) &&
        divides(rest, signature, modulus, sigstruct + Q1) &&
        divides(rest, signature, modulus, sigstruct + Q2);
    RSA_free(key);
    BN_free(signature);
    BN_free(rest);
    return is_valid;
}

static bool agree(const uint8_t *actual, const uint8_t *wanted, const uint8_t *mask, size_t size) {
    return ((number(actual, size) ^ number(wanted, size)) & number(mask, size)) == 0;
}

bool einit(const uint8_t *sigstruct) {
    static const uint8_t header[16] = {6, 0, 0, 0, 0xe1, 0, 0, 0, 0, 0, 1};
    static const uint8_t header2[16] = {1, 1, 0, 0, 0x60, 0, 0, 0, 0x60, 0, 0, 0, 1};
    uint8_t hash[SHA256_DIGEST_LENGTH];
    SHA256_Final(hash, &measurement);
    const uint8_t *wanted = sigstruct + SIGNED_ATTRIBUTES, *mask = sigstruct + ATTRIBUTE_MASK;
    return memcmp(sigstruct, header, 16) == 0 && memcmp(sigstruct + HEADER2, header2, 16) == 0 &&
           number(sigstruct + EXPONENT, 4) == 3 && is_signed(sigstruct) &&
           memcmp(sigstruct + ENCLAVE_HASH, hash, sizeof hash) == 0 &&
           agree(enclave.secs + ATTRIBUTES, wanted, mask, 8) &&
           agree(enclave.secs + XFRM, wanted + 8, mask + 8, 8) &&
           agree(enclave.secs + MISC, sigstruct + SIGNED_MISC, sigstruct + MISC_MASK, 4);
}
