/* gpuwatchd: the supervisor. It never loads a GPU library; gpuwatch-worker does that. */
#include "base/clock.h"
#include "base/sysfs.h"
#include "config/secrets.h"
#include "supervisor/log_writer.h"
#include "supervisor/once/once.h"
#include "supervisor/reload.h"
#include "supervisor/service.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sysexits.h>

/* Seeds need to differ between runs, not to be secret, so an early boot is not waited out. */
static uint64_t fresh_seed(Instant now)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0)
        random = (uint64_t)getpid() << 40;
    return random ^ now.wall_usec;
}

static int supervise(Options *options, Secrets *secrets)
{
    const Instant now = clock_now();
    Node *node = node_new(&options->settings.policy, fresh_seed(now), now);
    TEXT_COPY(node->boot_id,
              sysfs_text(options->settings.procfs, "sys/kernel/random/boot_id").text);
    const bool once = options->mode == MODE_ONCE;
    int code = once ? DECISION_CANNOT_TELL : EXIT_FAILURE;
    Loop loop;
    Error error = {""};

    const bool ready = loop_init(&loop, &error);
    if (ready && once)
        code = once_run(&loop, options, node);
    else if (ready && service_run(&loop, options, secrets, node, &error))
        code = EXIT_SUCCESS;
    else
        log_error("%s", error.text);
    loop_done(&loop);
    node_free(node);
    return code;
}

static int run(Options *options)
{
    reload_defer_hangup(options->mode == MODE_DAEMON);
    if (options->mode == MODE_HELP || options->mode == MODE_VERSION) {
        AUTO_FREE char *help = options_help();
        fputs(options->mode == MODE_HELP ? help : PACKAGE_STRING "\n", stdout);
        return EXIT_SUCCESS;
    }
    log_set_level(options->settings.log_level);

    Secrets secrets = {0};
    Error error;
    int code = EXIT_SUCCESS;
    /* --once serves nothing, and its user may well be unable to read them. */
    if (options->mode != MODE_ONCE && !secrets_load(&secrets, &options->settings, &error)) {
        log_error("%s", error.text);
        code = EX_USAGE;
    } else if (options->mode == MODE_CHECK_CONFIG)
        printf("%s: the settings are valid\n",
               options->config ? options->config : "no settings file");
    else
        code = supervise(options, &secrets);
    secrets_done(&secrets);
    return code;
}

/* Every user can read a process's command line. Returns it as it was; the caller clears the list.
 */
static TextList hide_secret_arguments(char *argv[])
{
    TextList arguments = {0};
    for (; *argv; argv++) {
        text_list_add(&arguments, *argv);
        char *secret = settings_find_secret(*argv);
        if (secret)
            memset(secret, '*', strlen(secret));
    }
    return arguments;
}

/* The other threads allocate too little to need heaps of their own. And with fast bins, the small
 * JSON values that we keep get scattered among those of answers, so no page ever becomes free. */
static void keep_heap_compact(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MXFAST, 0);
}

int main(int argc, char *argv[])
{
    keep_heap_compact();
    AUTO_TEXT_LIST TextList arguments = hide_secret_arguments(argv);
    Options options;
    Error error;
    int code = EX_USAGE;
    reload_defer_hangup(true);
    log_to_journal();
    if (options_parse(&options, argc, arguments.items, &error))
        code = run(&options);
    else
        log_error("%s", error.text);
    options_done(&options);
    return code;
}
