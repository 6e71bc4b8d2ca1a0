/* For LD_PRELOAD into workers and the programs that they start, such as fio or a site's command.
 *
 * A worker makes the file "started" in the folder $FAKE_SYSTEM when its start-up ends. As the token
 * of a fault (see layer.h), that file makes the fault spare start-up.
 *
 * A program meets these faults as it starts, if a file of that name is in the folder:
 *
 *     program_crashes  it dies of SIGSEGV
 *     program_pauses   it makes the file "paused" there, and waits until the first is removed
 *     program_flips    a bit changes in the file that it inherits. If it then fails, it makes the
 *                      file "paused" and waits for a signal before it exits
 *     program_missing  the worker finds none that it may run
 *     program_refused  the worker has no memory to start it */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define START_MESSAGE "{\"stage\":\"run\"}"
#define MAX_INHERITED_FD 32
#define FLIPPED_OFFSET 5000
#define POLL_USEC 10000
#define MAX_POLLS 30000 /* should a test die first */

static int open_folder(void)
{
    const char *path = getenv("FAKE_SYSTEM");
    return path ? open(path, O_PATH) : -1;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names */
ssize_t writev(int fd, const struct iovec *parts, int count)
{
    if (count > 0 && parts->iov_len == strlen(START_MESSAGE) &&
        memcmp(parts->iov_base, START_MESSAGE, parts->iov_len) == 0) {
        const int folder = open_folder();
        close(openat(folder, "started", O_WRONLY | O_CREAT, 0666));
        close(folder);
    }
    return syscall(SYS_writev, fd, parts, count);
}

static bool is_worker(pid_t pid)
{
    char path[64], name[32] = "";
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    const int fd = open(path, O_RDONLY);
    const bool was_read = read(fd, name, sizeof name - 1) > 0;
    close(fd);
    return was_read && strcmp(name, "gpuwatch-worker\n") == 0;
}

pid_t fork(void)
{
    const int folder = open_folder();
    const bool is_refused =
        is_worker(getpid()) && faccessat(folder, "program_refused", F_OK, 0) == 0;
    close(folder);
    pid_t (*next)(void);
    *(void **)&next = dlsym(RTLD_NEXT, "fork");
    errno = ENOMEM;
    return is_refused ? -1 : next();
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names */
int access(const char *path, int mode)
{
    const int folder = open_folder();
    const bool is_hidden =
        mode == X_OK && is_worker(getpid()) && faccessat(folder, "program_missing", F_OK, 0) == 0;
    close(folder);
    errno = ENOENT;
    return is_hidden ? -1 : faccessat(AT_FDCWD, path, mode, 0);
}

static void flip_inherited_files(void)
{
    for (int inherited = STDERR_FILENO + 1; inherited < MAX_INHERITED_FD; inherited++) {
        struct stat status;
        if (fstat(inherited, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        char path[64], byte = 0;
        snprintf(path, sizeof path, "/proc/self/fd/%d", inherited);
        const int fd = open(path, O_RDWR | O_SYNC); /* the inherited one may have O_DIRECT */
        if (pread(fd, &byte, 1, FLIPPED_OFFSET) != 1 ||
            pwrite(fd, &(char){(char)(byte ^ 1)}, 1, FLIPPED_OFFSET) != 1)
            abort();
        close(fd);
    }
}

static void await_signal_if_failed(int status, void *unused)
{
    (void)unused;
    if (status == 0)
        return;
    fflush(NULL);
    close(openat(open_folder(), "paused", O_WRONLY | O_CREAT, 0666));
    usleep(MAX_POLLS * POLL_USEC);
}

__attribute__((constructor)) static void strike(void)
{
    if (!is_worker(getppid()))
        return;
    const int folder = open_folder();
    if (faccessat(folder, "program_crashes", F_OK, 0) == 0)
        raise(SIGSEGV);
    if (faccessat(folder, "program_flips", F_OK, 0) == 0) {
        flip_inherited_files();
        on_exit(await_signal_if_failed, NULL);
    }
    for (int i = 0; i < MAX_POLLS && faccessat(folder, "program_pauses", F_OK, 0) == 0; i++) {
        close(openat(folder, "paused", O_WRONLY | O_CREAT, 0666));
        usleep(POLL_USEC);
    }
    close(folder);
}
