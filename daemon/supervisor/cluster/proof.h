/* How each end of a connection shows that it has the job's token, which is never sent: by an
 * HMAC-SHA256 of a nonce from each. */
#pragma once

#include "model/cluster/rank_message.h"

Digest proof_make_nonce(void);

/* `kind` is that of the message which will carry it, so that neither proof can serve as the other.
 */
Digest proof_make(const char *token, RankMessageKind kind, const Digest *challenge,
                  const Digest *hello_nonce);

/* In constant time. */
bool proof_equal(Digest a, Digest b);
