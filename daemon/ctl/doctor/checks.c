#include "ctl/doctor/checks.h"

#include "base/sysfs.h"
#include "ctl/common/device_file.h"
#include "ctl/doctor/fabric.h"
#include "ctl/doctor/libraries.h"
#include "ctl/doctor/peer_paths.h"
#include "sysinfo/place.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_LOG_BYTES (16 * MIB)
#define MAX_LOG_LINES 3

static bool is_contained(const DriverScan *scan)
{
    return scan->place == PLACE_CONTAINER || scan->place == PLACE_POD;
}

static void check_file(Doctor *doctor, const DriverScan *scan, uint32_t vendor_id, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s%s", doctor->root, name);
    struct stat status;
    if (stat(path, &status) < 0) {
        doctor_add(doctor, FINDING_PROBLEM, "device files", "%s is missing; %s", name,
                   scan->place != PLACE_HOST        ? place_advice(scan->place, vendor_id)
                   : vendor_id == PCI_VENDOR_NVIDIA ? "run nvidia-modprobe -u -c 0 as root"
                                                    : "load the driver");
        return;
    }
    const struct group *group = getgrgid(status.st_gid);
    if (access(path, R_OK | W_OK) == 0)
        doctor_add(doctor, FINDING_OK, "device files", "%s is open to this user", name);
    else if (errno == EPERM)
        doctor_add(doctor, FINDING_PROBLEM, "permissions", "a device cgroup denies %s; %s", name,
                   is_contained(scan)
                       ? "restart the container, since a systemctl daemon-reload on the host can "
                         "take its GPUs away"
                       : "ask the scheduler for a GPU, or check the service's DeviceAllow=");
    else
        doctor_add(
            doctor, FINDING_PROBLEM, "permissions",
            "this user may not open %s (group %s, mode %o); the daemon's user must be able to",
            name, group ? group->gr_name : format_u64(status.st_gid).text, status.st_mode & 0777);
}

static bool is_ours(const Grant *grant, const Card *card, const char *file)
{
    static const char stem[] = "/dev/nvidia";
    uint64_t minor = 0;
    if (!grant->is_partial || card->vendor_id != PCI_VENDOR_NVIDIA)
        return !grant->is_partial || card->access == CARD_GRANTED;
    return text_starts_with(file, stem) && parse_u64(file + strlen(stem), &minor) &&
           minor < N_NVIDIA_MINORS && grant->has_nvidia_minor[minor];
}

/* Returns whether it is ours, and its driver has taken it. */
static bool check_card(Doctor *doctor, const DriverScan *scan, const Card *card)
{
    const ShortText pci = pci_format(card->pci);
    AUTO_FREE char *file = device_file_find(doctor->root, pci.text);
    if (!is_ours(&scan->grant, card, file))
        return false;
    const bool is_bound = pci_is_vendor_driver(card->vendor_id, card->driver);
    if (is_bound)
        doctor_add(doctor, FINDING_OK, "driver", "%s is driven by %s", pci.text, card->driver);
    else if (card->passed_through)
        doctor_add(doctor, FINDING_NOTE, "driver", "%s is kept for a virtual machine", pci.text);
    else
        doctor_add(doctor, FINDING_PROBLEM, "driver", "%s is driven by %s; install and load %s%s",
                   pci.text, *card->driver ? card->driver : "nothing",
                   pci_vendor_module(card->vendor_id), is_contained(scan) ? " on the host" : "");
    if (is_bound && *file)
        check_file(doctor, scan, card->vendor_id, file);
    return is_bound;
}

static void check_vendor(Doctor *doctor, const DriverScan *scan, uint32_t vendor_id)
{
    const bool is_nvidia = vendor_id == PCI_VENDOR_NVIDIA, is_amd = vendor_id == PCI_VENDOR_AMD;
    bool has_card = false, any_bound = false, any_for_compute = false;
    for (const Card *card = scan->bus.cards; card < scan->bus.cards + scan->bus.count; card++) {
        has_card |= card->vendor_id == vendor_id;
        const bool is_bound = card->vendor_id == vendor_id && check_card(doctor, scan, card);
        any_bound |= is_bound;
        any_for_compute |= is_bound && !card->display;
    }
    /* With no card to go by, as under gVisor. */
    const bool is_shown_by_file = ((is_nvidia && scan->has_nvidia) || (is_amd && scan->has_amd)) &&
                                  (!has_card || (is_nvidia && scan->grant.n_nvidia));
    if (!any_bound && !is_shown_by_file)
        return;
    if (is_nvidia && !scan->is_tegra && !place_has_any(doctor->root, TEXTS("dev/dxg"))) {
        check_file(doctor, scan, vendor_id, "/dev/nvidiactl");
        check_file(doctor, scan, vendor_id, "/dev/nvidia-uvm");
    } else if (is_amd)
        check_file(doctor, scan, vendor_id, "/dev/kfd");
    doctor_check_libraries(doctor, scan, vendor_id, any_for_compute || !any_bound);
}

static void check_place(Doctor *doctor, const DriverScan *scan)
{
    const Grant *grant = &scan->grant;
    size_t n_granted = grant->n_nvidia + grant->n_partition_nodes + grant->n_lost_nodes;
    for (size_t i = 0; i < scan->bus.count; i++)
        n_granted += scan->bus.cards[i].access == CARD_GRANTED;
    if (grant->is_partial)
        doctor_add(doctor, FINDING_OK, "place",
                   "this runs %s; only the GPUs that it was granted count: %zu",
                   place_names[scan->place], n_granted);
    else
        doctor_add(doctor, FINDING_OK, "place", "this runs %s; every GPU that it can see counts",
                   place_names[scan->place]);
    if (scan->place == PLACE_WSL)
        check_file(doctor, scan, 0, "/dev/dxg");
}

static void check_bus(Doctor *doctor, const DriverScan *scan)
{
    if (scan->bus.count)
        doctor_add(doctor, FINDING_OK, "pci", "GPUs on the bus: %zu", scan->bus.count);
    else
        doctor_add(doctor, FINDING_NOTE, "pci", "%s",
                   scan->is_tegra ? "this is a Jetson, whose GPU is on no PCI bus"
                   : scan->place == PLACE_WSL
                       ? "Windows keeps the cards, so their links and the driver's log go unseen"
                   : scan->bus.exists
                       ? "no NVIDIA, AMD or Intel GPU is on the bus; if one should be, check its "
                         "seating and power"
                       : "sysfs shows no PCI bus, so a GPU without a driver would go unseen");
}

static bool is_driver_failure(const char *line)
{
    static const char *const signs[] = {
        "RmInitAdapter failed",        "API mismatch",
        "fallen off the bus",          "NVRM: Xid",
        "Fatal error during GPU init", "NVRM: The NVIDIA probe routine",
        "NVRM: The NVIDIA GPU",
    };
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        if (strstr(line, signs[i]))
            return true;
    return false;
}

/* Its lines may be old, so they are notes: the daemon is the one that judges them. */
static void check_kernel_log(Doctor *doctor)
{
    AUTO_FREE char *path = xasprintf("%s/dev/kmsg", doctor->root);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        doctor_add(doctor, FINDING_NOTE, "kernel log", "this user cannot read /dev/kmsg: %s",
                   strerror(errno));
        return;
    }
    AUTO_STRBUF StrBuf log = {0};
    char record[8192];
    for (ssize_t length;
         log.length < MAX_LOG_BYTES &&
         ((length = read(fd, record, sizeof record)) > 0 || (length < 0 && errno == EPIPE));)
        strbuf_add_bytes(&log, record, (size_t)MAX(length, 0));

    AUTO_TEXT_LIST TextList found = {0};
    for (char *rest = log.data; rest;) {
        const char *line = strsep(&rest, "\n"), *text = strchr(line, ';');
        if (text && is_driver_failure(text))
            text_list_add(&found, text + 1);
    }
    for (size_t i = found.count - MIN(found.count, MAX_LOG_LINES); i < found.count; i++)
        doctor_add(doctor, FINDING_NOTE, "kernel log", "%s", found.items[i]);
    if (found.count == 0)
        doctor_add(doctor, FINDING_OK, "kernel log", "no GPU driver has failed to start");
}

void doctor_note_persistence(Doctor *doctor, const char *evidence)
{
    doctor_add(doctor, FINDING_NOTE, "driver",
               "%s. Without it an idle GPU starts afresh for each reading and probe, which can "
               "take half a "
               "minute; %s",
               evidence,
               doctor->place == PLACE_HOST
                   ? "run systemctl enable --now nvidia-persistenced, or nvidia-smi -pm 1"
                   : "the host's owner can turn it on, with nvidia-persistenced");
}

void doctor_check_host(Doctor *doctor, const TextList *library_folders)
{
    static const uint32_t vendors[] = {PCI_VENDOR_NVIDIA, PCI_VENDOR_AMD, PCI_VENDOR_INTEL};
    AUTO_FREE char *sysfs = xasprintf("%s/sys", doctor->root);
    AUTO_FREE char *procfs = xasprintf("%s/proc", doctor->root);
    DriverScan scan =
        driver_scan_take(&(SearchScope){sysfs, procfs, library_folders, .has_wheels = true});
    doctor->place = scan.place;
    check_place(doctor, &scan);
    check_bus(doctor, &scan);
    for (size_t i = 0; i < ARRAY_SIZE(vendors); i++)
        check_vendor(doctor, &scan, vendors[i]);
    doctor_check_nvidia_versions(doctor, &scan, sysfs);
    doctor_check_search(doctor, &scan);
    /* The toolkit passes the socket in, but other ways into a container do not. */
    doctor->may_lack_persistence =
        scan.has_nvidia && scan.bus.count &&
        !place_has_any(doctor->root, TEXTS("run/nvidia-persistenced/socket",
                                           "var/run/nvidia-persistenced/socket"));
    doctor_check_peer_paths(doctor, sysfs, procfs);
    doctor_check_fabric(doctor, &scan, sysfs, procfs);
    check_kernel_log(doctor);
    driver_scan_clear(&scan);
}
