/* What rank 0 and the other ranks send each other over TCP: one JSON object a line, whose one key
 * names its kind. The first four kinds must keep their form, so that a rank of another version can
 * still be named. */
#pragma once

#include "model/cluster/task.h"
#include "model/reason.h"

#define GREETING_LINE_MAX 1024                 /* until the other end has proved itself */
#define RANK_LINE_MAX (WORKER_LINE_MAX + 1024) /* it may hold a worker's result */
#define DIGEST_TEXT_SIZE 65                    /* 32 bytes in hexadecimal digits */
#define HOST_NAME_SIZE 65

typedef enum RankMessageKind {
    RANK_CHALLENGE, /* from rank 0 */
    RANK_HELLO,     /* to it */
    RANK_WELCOME,   /* from it */
    RANK_REFUSAL,   /* from it, and then it hangs up */
    RANK_ALIVE,     /* either way */
    RANK_TASK,      /* from it */
    RANK_ADDRESS,   /* to it, from the leader of a group */
    RANK_STOP,      /* from it: the task's group has failed */
    RANK_RESULT,    /* to it: of the rank's own checks, and then one for each task */
    RANK_END,       /* from it */
    N_RANK_MESSAGE_KINDS,
} RankMessageKind;

typedef struct Digest {
    char text[DIGEST_TEXT_SIZE];
} Digest;

typedef struct Hello {
    Digest nonce, proof;
    uint32_t rank, n_ranks;
    char version[32];
    char host[HOST_NAME_SIZE];
} Hello;

typedef struct Refusal {
    bool is_bad_usage;
    char text[MESSAGE_SIZE];
} Refusal;

typedef struct RankMessage {
    RankMessageKind kind;
    union {
        Digest nonce; /* of a challenge */
        Hello hello;
        Digest proof; /* of a welcome */
        Refusal refusal;
        Task task;
        char address[ADDRESS_SIZE];
        Result result;
        Decision decision; /* of the end */
    };
} RankMessage;

/* One line with its newline. The caller frees it. */
char *rank_message_encode(const RankMessage *message);

/* The line comes from the network, so nothing in it is trusted. */
bool rank_message_decode(const char *line, size_t length, RankMessage *ret);
void rank_message_clear(RankMessage *message);
