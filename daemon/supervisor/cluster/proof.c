#include "supervisor/cluster/proof.h"

#include "base/log.h"

#include <gnutls/crypto.h>
#include <string.h>

#define DIGEST_BYTES (DIGEST_TEXT_SIZE / 2)

static Digest to_text(int status, unsigned char bytes[DIGEST_BYTES])
{
    Digest digest;
    size_t size = sizeof digest.text;
    if (status == 0)
        status = gnutls_hex_encode(&(gnutls_datum_t){bytes, DIGEST_BYTES}, digest.text, &size);
    if (status != 0) {
        log_error("GnuTLS failed: %s", gnutls_strerror(status));
        exit(DECISION_CANNOT_TELL);
    }
    return digest;
}

Digest proof_make_nonce(void)
{
    unsigned char bytes[DIGEST_BYTES];
    return to_text(gnutls_rnd(GNUTLS_RND_RANDOM, bytes, sizeof bytes), bytes);
}

Digest proof_make(const char *token, RankMessageKind kind, const Digest *challenge,
                  const Digest *hello_nonce)
{
    AUTO_FREE char *key = xasprintf("gpuwatchd job token %s", token);
    AUTO_FREE char *text = xasprintf("%s %s %s", kind == RANK_HELLO ? "hello" : "welcome",
                                     challenge->text, hello_nonce->text);
    unsigned char bytes[DIGEST_BYTES];
    return to_text(gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, strlen(key), text, strlen(text), bytes),
                   bytes);
}

bool proof_equal(Digest a, Digest b)
{
    return gnutls_memcmp(a.text, b.text, sizeof a.text) == 0;
}
