#include "supervisor/survey.h"

#include "base/file.h"
#include "base/rng.h"
#include "model/facts.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_VENDORS "/etc/OpenCL/vendors"
#define PCI_CLASS_DISPLAY 0x03
#define PCI_CLASS_ACCELERATOR 0x12

static void note(Survey *survey, const char *text)
{
    survey->fingerprint = hash_text(survey->fingerprint, text);
}

static void add_icd(Survey *survey, const char *path, const char *library)
{
    char name[ICD_NAME_SIZE];
    TEXT_COPY(name, basename(path));
    if (text_list_contains(&survey->icds, name) ||
        (*library && text_list_contains(&survey->libraries, library)))
        return;
    text_list_add(&survey->icds, name);
    text_list_add(&survey->libraries, library);
    note(survey, name);
    note(survey, library);
}

static void add_icd_file(Survey *survey, const char *path)
{
    char library[PATH_MAX];
    struct stat status;
    file_read_line(path, library, sizeof library);
    add_icd(survey, path, library);
    if (stat(path, &status) == 0) /* a driver upgrade rewrites the file with the same text */
        note(survey, format_u64((uint64_t)status.st_ctime).text);
}

static bool add_icd_folder(Survey *survey, const char *folder)
{
    TextList names = {0};
    const int r = folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, names.items[i]);
        if (text_ends_with(path, ".icd"))
            add_icd_file(survey, path);
    }
    text_list_clear(&names);
    return r == 0;
}

static const char *variable_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

static void find_icds(Survey *survey)
{
    const char *folder = variable_or("OPENCL_VENDOR_PATH", DEFAULT_VENDORS);
    const char *vendors = variable_or("OCL_ICD_VENDORS", folder);
    if (text_ends_with(vendors, ".icd")) {
        AUTO_FREE char *in_folder = xasprintf("%s/%s", folder, vendors);
        const bool is_there = !strchr(vendors, '/') && access(in_folder, F_OK) == 0;
        add_icd_file(survey, is_there ? in_folder : vendors);
    } else if (!add_icd_folder(survey, vendors) && strstr(basename(vendors), ".so"))
        add_icd(survey, vendors, vendors);

    TextList extra = {0};
    text_list_split(&extra, variable_or("OCL_ICD_FILENAMES", ""), ":");
    for (size_t i = 0; i < extra.count; i++)
        if (*extra.items[i])
            add_icd(survey, extra.items[i], extra.items[i]);
    text_list_clear(&extra);
}

static uint32_t read_hex(const char *folder, const char *device, const char *file)
{
    AUTO_FREE char *path = xasprintf("%s/%s/%s", folder, device, file);
    char text[32];
    file_read_line(path, text, sizeof text);
    return (uint32_t)strtoul(text, NULL, 16);
}

/* These two attributes are the kernel's cached copies, so reading them wakes no card. */
static void scan_bus(Survey *survey, const char *sysfs)
{
    AUTO_FREE char *folder = xasprintf("%s/bus/pci/devices", sysfs);
    TextList names = {0};
    folder_list(folder, &names);
    survey->bus = xcalloc(names.count, sizeof *survey->bus);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const uint32_t class = read_hex(folder, name, "class") >> 16;
        if ((class != PCI_CLASS_DISPLAY && class != PCI_CLASS_ACCELERATOR) ||
            !pci_vendor_name(read_hex(folder, name, "vendor")) ||
            !pci_parse(name, &survey->bus[survey->n_bus]))
            continue;
        survey->n_bus++;

        AUTO_FREE char *link = xasprintf("%s/%s/driver", folder, name);
        AUTO_FREE char *driver = realpath(link, NULL);
        note(survey, name);
        note(survey, driver ? driver : "");
    }
    text_list_clear(&names);
}

/* A reloaded driver or a repartitioned card shows in these. */
static void note_drivers(Survey *survey, const char *sysfs)
{
    static const char *const modules[] = {"nvidia", "amdgpu"};
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
        AUTO_FREE char *path = xasprintf("%s/module/%s/version", sysfs, modules[i]);
        char version[64];
        file_read_line(path, version, sizeof version);
        note(survey, version);
    }

    static const char *const folders[] = {"class/drm", "class/kfd/kfd/topology/nodes"};
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", sysfs, folders[i]);
        TextList names = {0};
        folder_list(path, &names);
        for (size_t j = 0; j < names.count; j++)
            note(survey, names.items[j]);
        text_list_clear(&names);
    }
}

Survey survey_take(const char *sysfs)
{
    Survey survey = {.fingerprint = HASH_START};
    find_icds(&survey);
    scan_bus(&survey, sysfs);
    note_drivers(&survey, sysfs);
    return survey;
}

void survey_clear(Survey *survey)
{
    text_list_clear(&survey->icds);
    text_list_clear(&survey->libraries);
    free(survey->bus);
    *survey = (Survey){0};
}
