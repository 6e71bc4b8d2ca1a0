/* Host lists as Slurm writes them, such as gpu[001-256],node7. */
#pragma once

#include "base/error.h"

#define MAX_HOSTS 20000
#define MAX_HOST_BYTES 255

/* Adds each host once, in the order given. Each of `lists` is a list, or @FILE with lists on its
 * lines and # before comments. A host may end in :PORT, and an IPv6 address goes in brackets. */
bool host_list_expand(const TextList *lists, TextList *out, Error *error);

/* Where the ":PORT" of an expanded host begins, or NULL. */
const char *host_port(const char *host);

typedef enum Folding {
    FOLD_FOR_SLURM,  /* only a number that ends a name, since older Slurm reads no other */
    FOLD_FOR_PEOPLE, /* also gpu[1-4].example.org:10500 */
} Folding;

/* Sorts and folds the names. A character that no host's name may have becomes '_', so that one name
 * can never stand for several hosts. The caller frees it. */
char *host_list_fold(const TextList *hosts, Folding folding);
