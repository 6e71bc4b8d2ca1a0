#include "supervisor/spawn.h"

#include "base/library.h"
#include "model/message.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>

char *spawn_find_program(const char *name, Error *error)
{
    /* Beside us in a build tree; relative to us in a tree that was moved; else where configured. */
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    const char *folder = self ? dirname(self) : "/";
    char *const candidates[] = {
        xasprintf("%s/%s", folder, name),
        xasprintf("%s/../libexec/" PACKAGE_NAME "/%s", folder, name),
        xasprintf(PKGLIBEXECDIR "/%s", name),
    };
    char *path = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
        if (!path && access(candidates[i], X_OK) == 0)
            path = candidates[i];
        else
            free(candidates[i]);
    if (!path)
        TEXT_FORMAT(error->text,
                    "%s is neither in %s nor in " PKGLIBEXECDIR "; run make install again", name,
                    folder);
    return path;
}

char *spawn_find_worker(Error *error)
{
    return spawn_find_program(WORKER_NAME, error);
}

/* A job's view of the GPUs must not hide any from us, and a worker must not speak to systemd. */
static bool is_withheld(const char *assignment)
{
    static const char *const names[] = {
        "GPU_DEVICE_ORDINAL", "GPUWATCH_DEVICES", "NOTIFY_SOCKET", "WATCHDOG_PID",
        "WATCHDOG_USEC",      "LISTEN_PID",       "LISTEN_FDS",
    };
    AUTO_FREE char *name = xasprintf("%.*s", (int)strcspn(assignment, "="), assignment);
    return text_ends_with(name, "_VISIBLE_DEVICES") || NAME_LOOKUP(names, name) >= 0;
}

static bool chooses_icd(const char *assignment)
{
    return text_starts_with(assignment, "OCL_ICD_VENDORS=") ||
           text_starts_with(assignment, "OCL_ICD_FILENAMES=");
}

static bool chooses_folders(const char *assignment)
{
    return text_starts_with(assignment, "LD_LIBRARY_PATH=") ||
           text_starts_with(assignment, LIBRARY_FOLDERS_VARIABLE "=");
}

static void add_paths(TextList *environment, const char *name, const TextList *paths)
{
    AUTO_FREE char *joined = text_list_join(paths, ":");
    AUTO_FREE char *assignment = xasprintf("%s=%s", name, joined);
    if (paths->count)
        text_list_add(environment, assignment);
}

TextList spawn_environment(const char *library, const SearchScope *scope)
{
    TextList environment = {0};
    for (char **each = environ; *each; each++)
        if (!is_withheld(*each) && !(library && chooses_icd(*each)) &&
            !(scope && chooses_folders(*each)))
            text_list_add(&environment, *each);
    if (scope) { /* searched afresh, so that no folder is trusted for what it once was */
        AUTO_LIBRARY_SEARCH LibrarySearch search = library_search_take(scope);
        add_paths(&environment, "LD_LIBRARY_PATH", &search.loader_path);
        add_paths(&environment, LIBRARY_FOLDERS_VARIABLE, &search.folders);
    }
    if (!library)
        return environment;
    /* ocl-icd takes a library in the first. Khronos' loader, which CUDA ships, finds no folder
     * there and takes the second. */
    AUTO_FREE char *vendors = xasprintf("OCL_ICD_VENDORS=%s", library);
    AUTO_FREE char *filenames = xasprintf("OCL_ICD_FILENAMES=%s", library);
    text_list_add(&environment, vendors);
    text_list_add(&environment, filenames);
    return environment;
}

/* Starts it in a process group of its own, with both its output streams on one pipe. */
static int spawn(char *const argv[], char *const environment[], posix_spawn_file_actions_t *actions,
                 Spawned *ret)
{
    int output[2];
    if (pipe2(output, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int write_fd = fcntl(output[1], F_DUPFD_CLOEXEC, WORKER_LOCK_FD + 1);
    close(output[1]);
    posix_spawn_file_actions_adddup2(actions, write_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(actions, write_fd, STDERR_FILENO);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    pid_t pid = 0;
    const int r = write_fd < 0
                      ? EMFILE
                      : posix_spawnp(&pid, argv[0], actions, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    if (r != 0) {
        close(output[0]);
        return -r;
    }
    fcntl(output[0], F_SETFL, O_NONBLOCK);
    *ret = (Spawned){pid, .channel_fd = -1, .output_fd = output[0]};
    return 0;
}

int spawn_worker(char *const argv[], char *const environment[], int lock_fd, Spawned *ret)
{
    int channel[2];
    if (pipe2(channel, O_CLOEXEC) < 0)
        return -errno;
    /* Copies above the worker's fixed descriptors, so that no dup2() overwrites a later source. */
    AUTO_CLOSE int write_fd = fcntl(channel[1], F_DUPFD_CLOEXEC, WORKER_LOCK_FD + 1);
    AUTO_CLOSE int lock_copy = fcntl(lock_fd, F_DUPFD_CLOEXEC, WORKER_LOCK_FD + 1);
    close(channel[1]);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, write_fd, WORKER_CHANNEL_FD);
    if (lock_copy >= 0)
        posix_spawn_file_actions_adddup2(&actions, lock_copy, WORKER_LOCK_FD);
    const int r = write_fd < 0 ? -EMFILE : spawn(argv, environment, &actions, ret);
    posix_spawn_file_actions_destroy(&actions);
    if (r < 0) {
        close(channel[0]);
        return r;
    }
    fcntl(channel[0], F_SETFL, O_NONBLOCK);
    ret->channel_fd = channel[0];
    return 0;
}

int spawn_program(char *const argv[], char *const environment[], int input_fd, Spawned *ret)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    const int r = spawn(argv, environment, &actions, ret);
    posix_spawn_file_actions_destroy(&actions);
    return r;
}
