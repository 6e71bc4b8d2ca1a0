#include "config/secrets.h"

#include "base/token.h"

bool secrets_load(Secrets *secrets, Settings *settings, Error *error)
{
    *secrets = (Secrets){0};
    for (size_t i = 0; i < settings->n_receivers; i++)
        if (!receiver_load_url(&settings->receivers[i], error))
            return false;
    if (settings->token_file) {
        secrets->token = token_read(settings->token_file, "daemon.token_file", error);
        if (!secrets->token)
            return false;
    }
    if (settings->tls_cert)
        secrets->certificate = certificate_load(settings->tls_cert, settings->tls_key, error);
    return !settings->tls_cert || secrets->certificate;
}

void secrets_done(Secrets *secrets)
{
    free(secrets->token);
    certificate_unref(secrets->certificate);
    *secrets = (Secrets){0};
}
