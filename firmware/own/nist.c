/* The kit's interface, on a cipher in the form of NIST's lightweight competition and SUPERCOP. */
#include "../app/simpleserial.h"
#include "../crypto/bytes.h"
#include "../crypto/variant.h"
#include "api.h"
#include "crypto_aead.h"

_Static_assert(CRYPTO_KEYBYTES == KEY_BYTES, "key_bytes in cipher.toml differs from api.h");
_Static_assert(CRYPTO_NPUBBYTES == MAX_NONCE_BYTES,
               "nonce_bytes in cipher.toml differs from api.h");
_Static_assert(CRYPTO_ABYTES == TAG_BYTES, "tag_bytes in cipher.toml differs from api.h");

/* That form has the text and the tag in one buffer, which must not overlap the input. */
#define SEALED(message) _Alignas(8) uint8_t sealed[(message)->text_length + TAG_BYTES]

/* Of the last seal. The application reports it. */
enum status seal_status;

void variant_seal(const struct message *message)
{
    SEALED(message);
    unsigned long long length = 0;
    int status =
        crypto_aead_encrypt(sealed, &length, message->text, message->text_length, message->aad,
                            message->aad_length, NULL, message->nonce, message->key);
    seal_status = status                    ? STATUS_SEAL_FAILED
                  : length != sizeof sealed ? STATUS_SEALED_LENGTH
                                            : STATUS_OK;
    copy_bytes(message->text, sealed, message->text_length);
    copy_bytes(message->tag, sealed + message->text_length, TAG_BYTES);
}

bool variant_open(const struct message *message)
{
    SEALED(message);
    copy_bytes(sealed, message->text, message->text_length);
    copy_bytes(sealed + message->text_length, message->tag, TAG_BYTES);
    unsigned long long length = 0;
    unsigned status = (unsigned)crypto_aead_decrypt(
        message->text, &length, NULL, sealed, sizeof sealed, message->aad, message->aad_length,
        message->nonce, message->key);
    status |= (unsigned)(length ^ message->text_length);
    /* All ones after a success. It is volatile so that no compiler makes a branch of it. */
    volatile uint8_t kept = (uint8_t)(((status | -status) >> (8 * sizeof status - 1)) - 1);
    for (size_t i = 0; i < message->text_length; i++) {
        message->text[i] &= kept;
    }
    return kept & 1;
}
