/* For LD_PRELOAD into the daemon: troubles that cannot be had on demand from a real kernel. Each
 * lasts while a file of its name exists in the folder $FAKE_SYSTEM.
 *
 *     unkillable   signals to workers go nowhere, as with a process blocked in a driver
 *     blocked_exit  a telemetry worker with a thread left cannot end. Set it before the start
 *     slow_disk    syncs do not return
 *     sluggish_disk  syncs take a second
 *     slow_queries  reads by the thread that answers queries do not return
 *     dead_disk    no file can be given space, as on a file system that has shut down
 *     no_threads   no thread can start, except those of the OpenCL runtime
 *     overrun      the next read of the file "kmsg" there fails as /dev/kmsg does, and ends this
 *     no_ipv6      there are no IPv6 sockets, as after a boot with ipv6.disable=1
 *     device_cgroup  files whose text is "denied" are refused, as a device cgroup refuses them
 *     clock_step   the wall clock is ten years behind
 *     long_uptime  the boot was a day earlier. Set it before the start */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define DAY_SECONDS (24L * 3600)

static int boot_timer = -1; /* the event loop has one timer for each clock */

static bool is_on(const char *name)
{
    char path[PATH_MAX];
    const char *folder = getenv("FAKE_SYSTEM");
    return folder && snprintf(path, sizeof path, "%s/%s", folder, name) > 0 &&
           faccessat(AT_FDCWD, path, F_OK, 0) == 0;
}

__attribute__((constructor)) static void spare_the_workers(void)
{
    if (!is_on("blocked_exit") || strcmp(program_invocation_short_name, "gpuwatchd") != 0)
        unsetenv("LD_PRELOAD");
}

static bool is_reader_with_threads(void)
{
    char words[4096];
    const int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    const ssize_t length = read(fd, words, sizeof words);
    close(fd);
    struct stat threads; /* a folder has two links, and one for each of its folders */
    return length > 0 &&
           (memmem(words, (size_t)length, "\0sense", sizeof "\0sense") ||
            memmem(words, (size_t)length, "\0ports", sizeof "\0ports")) &&
           stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 3;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names */

int access(const char *path, int mode)
{
    char text[sizeof "denied"] = "";
    const int fd = (mode & W_OK) && is_on("device_cgroup") ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const bool is_denied =
        fd >= 0 && read(fd, text, sizeof text - 1) > 0 && !strcmp(text, "denied");
    if (fd >= 0)
        close(fd);
    if (!is_denied)
        return faccessat(AT_FDCWD, path, mode, 0);
    errno = EPERM;
    return -1;
}

void _exit(int status)
{
    while (is_on("blocked_exit") && is_reader_with_threads())
        usleep(10000);
    for (;;)
        syscall(SYS_exit_group, status);
}

int kill(pid_t pid, int signal)
{
    return is_on("unkillable") ? 0 : (int)syscall(SYS_kill, pid, signal);
}

ssize_t read(int fd, void *out, size_t size)
{
    struct stat ours, log; /* the daemon runs in that folder */
    if (is_on("overrun") && fstat(fd, &ours) == 0 && stat("kmsg", &log) == 0 &&
        ours.st_ino == log.st_ino && ours.st_dev == log.st_dev && unlink("overrun") == 0) {
        errno = EPIPE;
        return -1;
    }
    return syscall(SYS_read, fd, out, size);
}

ssize_t pread64(int fd, void *out, size_t size, off64_t offset)
{
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    while (strcmp(thread, "store-reader") == 0 && is_on("slow_queries"))
        usleep(10000);
    return syscall(SYS_pread64, fd, out, size, offset);
}

int fsync(int fd)
{
    if (is_on("sluggish_disk"))
        sleep(1);
    while (is_on("slow_disk"))
        usleep(10000);
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int fallocate(int fd, int mode, off_t offset, off_t length)
{
    if (!is_on("dead_disk"))
        return (int)syscall(SYS_fallocate, fd, mode, offset, length);
    errno = EIO;
    return -1;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *context)
{
    Dl_info caller;
    if (is_on("no_threads") && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "gpuwatch-worker"))
        return EAGAIN;
    __typeof__(pthread_create) *next;
    *(void **)&next = dlsym(RTLD_NEXT, "pthread_create");
    return next(thread, attributes, start, context);
}

int socket(int domain, int type, int protocol)
{
    if (domain != AF_INET6 || !is_on("no_ipv6"))
        return (int)syscall(SYS_socket, domain, type, protocol);
    errno = EAFNOSUPPORT;
    return -1;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    const int r = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && is_on("clock_step"))
        time->tv_sec -= 10L * 365 * DAY_SECONDS;
    if (clock == CLOCK_BOOTTIME && is_on("long_uptime"))
        time->tv_sec += DAY_SECONDS;
    return r;
}

int timerfd_create(clockid_t clock, int flags)
{
    const int fd = (int)syscall(SYS_timerfd_create, clock, flags);
    if (clock == CLOCK_BOOTTIME && is_on("long_uptime"))
        boot_timer = fd;
    return fd;
}

/* A time that is before the real boot is left as it is: it is 0 to disarm, or 1 ns for "at once".
 */
int timerfd_settime(int fd, int flags, const struct itimerspec *value, struct itimerspec *old)
{
    struct itimerspec real = *value;
    if (fd == boot_timer && (flags & TFD_TIMER_ABSTIME) && real.it_value.tv_sec >= DAY_SECONDS)
        real.it_value.tv_sec -= DAY_SECONDS;
    return (int)syscall(SYS_timerfd_settime, fd, flags, &real, old);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
