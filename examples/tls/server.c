// A TLS server on standard input and output, whose key is made in its enclave and never leaves.
//
// After the handshake the client sends a nonce. The server answers with the length of a report, in
// two bytes with the high one first, and the report, which carries the SHA-256 of its certificate.
// Then it sends back all that it receives, in capitals.

#include <ctype.h>
#include <err.h>
#include <mbedtls/error.h>
#include <mbedtls/md.h>
#include <mbedtls/ssl.h>
#include <psa/crypto.h>
#include <ringfort_enclave.h>
#include <sys/random.h>
#include <unistd.h>

static mbedtls_pk_context key;
static mbedtls_x509_crt certificate;
static mbedtls_ssl_config config;
static mbedtls_ssl_context tls;

static int check(int result) {
    if (result < 0) {
        char reason[200];
        mbedtls_strerror(result, reason, sizeof reason);
        errx(1, "%s", reason);
    }
    return result;
}

// In an enclave these bytes come from the monitor, and the host never sees them.
static int randomness(void *unused, unsigned char *bytes, size_t size) {
    (void)unused;
    return getrandom(bytes, size, 0) == (ssize_t)size ? 0 : MBEDTLS_ERR_ERROR_GENERIC_ERROR;
}

static int to_host(void *unused, const unsigned char *bytes, size_t size) {
    (void)unused;
    ssize_t sent = write(STDOUT_FILENO, bytes, size);
    return sent < 0 ? MBEDTLS_ERR_SSL_CONN_EOF : (int)sent;
}

static int from_host(void *unused, unsigned char *bytes, size_t room) {
    (void)unused;
    ssize_t received = read(STDIN_FILENO, bytes, room);
    return received < 0 ? MBEDTLS_ERR_SSL_CONN_EOF : (int)received;
}

// The certificate signs itself. What vouches for it is the report.
static void make_identity(void) {
    mbedtls_pk_init(&key);
    check(mbedtls_pk_setup(&key, mbedtls_pk_info_from_type(MBEDTLS_PK_ECKEY)));
    check(mbedtls_ecp_gen_key(MBEDTLS_ECP_DP_SECP256R1, mbedtls_pk_ec(key), randomness, NULL));

    mbedtls_x509write_cert draft;
    mbedtls_x509write_crt_init(&draft);
    mbedtls_x509write_crt_set_subject_key(&draft, &key);
    mbedtls_x509write_crt_set_issuer_key(&draft, &key);
    mbedtls_x509write_crt_set_md_alg(&draft, MBEDTLS_MD_SHA256);
    check(mbedtls_x509write_crt_set_serial_raw(&draft, (unsigned char[]){1}, 1));
    check(mbedtls_x509write_crt_set_subject_name(&draft, "CN=enclave"));
    check(mbedtls_x509write_crt_set_issuer_name(&draft, "CN=enclave"));
    check(mbedtls_x509write_crt_set_validity(&draft, "20000101000000", "99991231235959"));

    unsigned char der[1024]; // filled from its end
    int size = check(mbedtls_x509write_crt_der(&draft, der, sizeof der, randomness, NULL));
    mbedtls_x509write_crt_free(&draft);
    mbedtls_x509_crt_init(&certificate);
    check(mbedtls_x509_crt_parse_der(&certificate, der + sizeof der - size, size));
}

static void shake_hands(void) {
    mbedtls_ssl_config_init(&config);
    check(mbedtls_ssl_config_defaults(&config, MBEDTLS_SSL_IS_SERVER, MBEDTLS_SSL_TRANSPORT_STREAM,
                                      MBEDTLS_SSL_PRESET_DEFAULT));
    mbedtls_ssl_conf_rng(&config, randomness, NULL);
    check(mbedtls_ssl_conf_own_cert(&config, &certificate, &key));
    mbedtls_ssl_init(&tls);
    check(mbedtls_ssl_setup(&tls, &config));
    mbedtls_ssl_set_bio(&tls, NULL, to_host, from_host, NULL);
    check(mbedtls_ssl_handshake(&tls));
}

// Gives 0 once the client has said that it is done. A stream that merely ends was cut short.
static size_t receive(unsigned char *bytes, size_t room) {
    int size = mbedtls_ssl_read(&tls, bytes, room);
    if (size == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY)
        return 0;
    return check(size == 0 ? MBEDTLS_ERR_SSL_CONN_EOF : size);
}

static void send_all(const unsigned char *bytes, size_t size) {
    for (size_t sent = 0; sent < size;)
        sent += check(mbedtls_ssl_write(&tls, bytes + sent, size - sent));
}

static void attest(void) {
    uint8_t nonce[RINGFORT_NONCE_SIZE], digest[RINGFORT_REPORT_DATA_SIZE];
    if (receive(nonce, sizeof nonce) != sizeof nonce)
        errx(1, "the client's first record is not a nonce");
    check(mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), certificate.raw.p,
                     certificate.raw.len, digest));

    uint8_t answer[2 + RINGFORT_REPORT_ROOM];
    long size = ringfort_report(nonce, digest, answer + 2, RINGFORT_REPORT_ROOM);
    if (size < 0)
        err(1, "cannot get a report; is this an enclave?");
    answer[0] = size >> 8;
    answer[1] = size;
    send_all(answer, 2 + size);
}

int main(void) {
    if (psa_crypto_init() != PSA_SUCCESS)
        errx(1, "Mbed TLS cannot start");
    make_identity();
    shake_hands();
    attest();

    unsigned char text[4096];
    for (size_t size; (size = receive(text, sizeof text)) > 0;) {
        for (size_t i = 0; i < size; i++)
            text[i] = toupper(text[i]);
        send_all(text, size);
    }
    return check(mbedtls_ssl_close_notify(&tls));
}
