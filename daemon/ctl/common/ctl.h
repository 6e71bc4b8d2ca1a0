/* One invocation of gpuwatchctl, and how a command is declared. */
#pragma once

#include "ctl/client/client.h"
#include "model/reason.h"

#include <sysexits.h>

typedef struct Ctl {
    Client client;
    bool json;
    json_t *parameters; /* the flags that go to the route, under its names */
    json_t *options;    /* the others, likewise */
    TextList operands;
    int failure; /* the exit code for the last error that was reported */
} Ctl;

typedef struct Flag {
    const char *name;
    const char *value; /* what it takes, for the help; NULL for a switch */
    const char *help;
    bool is_local; /* the route is not sent it */
} Flag;

typedef struct Example {
    const char *arguments; /* what follows the command's name */
    const char *purpose;   /* a sentence */
} Example;

typedef struct Subcommand {
    const char *name, *operands;
    size_t min_operands, max_operands;
    const char *summary;
    const Flag *flags;       /* up to one with no name; may be NULL */
    const Example *examples; /* up to one with no arguments */
    int (*run)(Ctl *ctl);    /* returns the exit code */
} Subcommand;

/* NULL if it was not given. */
const char *ctl_operand(const Ctl *ctl, size_t position);
const char *ctl_option(const Ctl *ctl, const char *name);
const char *ctl_option_or(const Ctl *ctl, const char *name, const char *fallback);

/* Each reports the error, in JSON too under --json, and returns the exit code for it. */
int ctl_misuse(Ctl *ctl, const char *format, ...) PRINTF_LIKE(2, 3);
int ctl_cannot_tell(Ctl *ctl, const char *code, const char *message);
int ctl_refusal(Ctl *ctl, const Reply *reply);

/* Parses a flag's value, unless `text` is NULL. False once the error is reported. */
bool ctl_duration(Ctl *ctl, const char *flag, const char *text, uint64_t min_usec,
                  uint64_t max_usec, uint64_t *ret_usec);

/* The daemon's answer, or NULL once the error is reported. The caller releases it. */
json_t *ctl_call(Ctl *ctl, const char *method, const char *path, json_t *parameters);

/* The same for /v1/COLLECTION/NAME, followed by `suffix`. */
json_t *ctl_call_on(Ctl *ctl, const char *method, const char *collection, const char *name,
                    const char *suffix, json_t *parameters);

/* Prints the document if --json was given, and returns whether it was. */
bool ctl_print_json(const Ctl *ctl, const json_t *json);

/* The daemon's "verdict" in a document, which is also the exit code for it. */
Decision ctl_decision(const json_t *json);

/* From the first call on, SIGINT and SIGTERM do not end the process. They end this sleep instead,
 * which then returns false. */
bool ctl_sleep(uint64_t usec);
