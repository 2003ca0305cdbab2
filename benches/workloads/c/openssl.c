// Harmony's OpenSSL workload: encrypts and decrypts 1.1 GB in memory, here with AES-256-GCM.
//
// A message and its ciphertext together make the 2,155 MiB peak of Harmony's Table V. Its Table VI
// shows three times that allocated in all, without saying how; this program handles three messages.

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "workload.h"

enum { MESSAGE_MIB = 1077, MESSAGES = 3 };

// What the receiver needs besides the ciphertext.
struct envelope {
    unsigned char key[32];
    unsigned char nonce[12];
    unsigned char tag[16];
};

static void fill(struct random *random, unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (unsigned char)random_next(random);
    }
}

static void encrypt(struct envelope *envelope, const void *in, unsigned char *out, int size) {
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int written = 0;
    require(context != NULL &&
                EVP_EncryptInit(context, EVP_aes_256_gcm(), envelope->key, envelope->nonce) == 1 &&
                EVP_EncryptUpdate(context, out, &written, in, size) == 1 &&
                EVP_EncryptFinal(context, out + written, &written) == 1 &&
                EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, sizeof envelope->tag,
                                    envelope->tag) == 1,
            "encryption failed");
    EVP_CIPHER_CTX_free(context);
}

static void decrypt(struct envelope *envelope, const void *in, unsigned char *out, int size) {
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int written = 0;
    require(context != NULL &&
                EVP_DecryptInit(context, EVP_aes_256_gcm(), envelope->key, envelope->nonce) == 1 &&
                EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, sizeof envelope->tag,
                                    envelope->tag) == 1 &&
                EVP_DecryptUpdate(context, out, &written, in, size) == 1 &&
                EVP_DecryptFinal(context, out + written, &written) == 1,
            "decryption failed");
    EVP_CIPHER_CTX_free(context);
}

static void round_trip(struct random *random, size_t size) {
    // Predictable keys keep the run repeatable. They protect nothing.
    struct envelope envelope;
    fill(random, envelope.key, sizeof envelope.key);
    fill(random, envelope.nonce, sizeof envelope.nonce);

    size_t words = size / sizeof(uint64_t);
    uint64_t *message = allocate(words, sizeof *message);
    for (size_t i = 0; i < words; i++) {
        message[i] = scatter(i);
    }
    unsigned char *ciphertext = allocate(size, 1);
    encrypt(&envelope, message, ciphertext, (int)size);
    OPENSSL_cleanse(message, size);
    decrypt(&envelope, ciphertext, (unsigned char *)message, (int)size);
    for (size_t i = 0; i < words; i++) {
        require(message[i] == scatter(i), "the message came back changed");
    }
    free(ciphertext);
    free(message);
}

int main(int argc, char **argv) {
    size_t mib = scaled(MESSAGE_MIB, parse_percent(argc, argv, 1));
    struct random random = {1};
    for (int i = 0; i < MESSAGES; i++) {
        round_trip(&random, mib * MIB);
    }
    printf("openssl: %d messages of %zu MiB came back intact\n", MESSAGES, mib);
    return 0;
}
