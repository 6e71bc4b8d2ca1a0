/* The token, the certificate and the URL files that the settings name. */
#pragma once

#include "api/http/server.h"
#include "config/settings.h"

/* The URLs go to their receivers in `settings`. secrets_done() is due either way. */
bool secrets_load(Secrets *secrets, Settings *settings, Error *error);
void secrets_done(Secrets *secrets);
