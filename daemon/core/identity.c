#include "core/identity.h"

#include <ctype.h>
#include <string.h>

/* AMD's runtime gives no PCI domain. Take the bus's if just one card fits; a guess could put one
 * card's fault on another. */
static void complete_address(DeviceFacts *facts, const Inventory *inventory)
{
    if (!facts->pci_lacks_domain)
        return;
    PciAddress match = {0};
    size_t matches = 0;
    for (size_t i = 0; i < inventory->n_bus; i++) {
        PciAddress candidate = facts->pci;
        candidate.domain = inventory->bus[i].domain;
        if (pci_equal(candidate, inventory->bus[i])) {
            match = candidate;
            matches++;
        }
    }
    facts->pci = matches == 1 ? match : (PciAddress){0};
    facts->pci_lacks_domain = false;
}

static bool is_vendor_runtime(const DeviceFacts *facts)
{
    const char *vendor = pci_vendor_name(facts->vendor_id);
    return vendor && text_starts_with(facts->platform, vendor);
}

/* Two entries of one ICD are never one device, however alike they look. */
static bool is_same_device(const DeviceFacts *a, const DeviceFacts *b)
{
    if (text_equal(a->icd, b->icd))
        return false;
    if (text_equal(a->platform, b->platform))
        return a->ordinal == b->ordinal && text_equal(a->name, b->name);
    return pci_equal(a->pci, b->pci);
}

static bool is_superseded(const DeviceFacts *all, size_t count, size_t self)
{
    for (size_t other = 0; other < count; other++) {
        const int lead = is_vendor_runtime(&all[other]) - is_vendor_runtime(&all[self]);
        if (is_same_device(&all[self], &all[other]) && (lead > 0 || (lead == 0 && other < self)))
            return true;
    }
    return false;
}

/* A UUID that was ever shared stays so, or a device would change its id when its twin is lost. */
static bool uuid_is_unique(const Node *node, const Sighting *all, size_t count, size_t self)
{
    const char *uuid = all[self].facts.uuid;
    for (size_t i = 0; i < count; i++)
        if (i != self && text_equal(all[i].facts.uuid, uuid))
            return false;
    for (size_t i = 0; i < node->n_known; i++)
        if (text_equal(node->devices[i]->facts.uuid, uuid) &&
            !text_equal(node->devices[i]->id, uuid))
            return false;
    return *uuid != '\0';
}

static void name_by_address(Sighting *all, size_t count, size_t self)
{
    size_t before = 0, sharing = 0;
    for (size_t i = 0; i < count; i++)
        if (pci_equal(all[i].facts.pci, all[self].facts.pci)) {
            sharing++;
            before += i < self;
        }
    TEXT_FORMAT(all[self].id, "pci-%s", pci_format(all[self].facts.pci).text);
    if (sharing > 1)
        TEXT_FORMAT(all[self].id, "%s-p%zu", all[self].id, before);
}

/* The platform's first word, as in "rusticl" or "nvidia". */
static ShortText platform_word(const DeviceFacts *facts)
{
    const bool is_pocl = text_starts_with(facts->platform, "Portable Computing Language");
    const char *name = is_pocl ? "pocl" : facts->platform;
    ShortText word = {""};
    for (size_t i = 0; i + 1 < sizeof word.text && isalnum((unsigned char)name[i]); i++)
        word.text[i] = (char)tolower((unsigned char)name[i]);
    return *word.text ? word : (ShortText){"opencl"};
}

static void name_by_platform(Sighting *all, size_t self)
{
    const ShortText word = platform_word(&all[self].facts);
    size_t before = 0;
    for (size_t i = 0; i < self; i++)
        before += text_equal(platform_word(&all[i].facts).text, word.text);
    TEXT_FORMAT(all[self].id, "%s-%zu", word.text, before);
}

Sighting *identify_devices(const Node *node, const Inventory *inventory, size_t *ret_count)
{
    AUTO_FREE DeviceFacts *listed = xcalloc(inventory->n_devices, sizeof *listed);
    for (size_t i = 0; i < inventory->n_devices; i++) {
        listed[i] = inventory->devices[i];
        complete_address(&listed[i], inventory);
    }

    Sighting *all = xcalloc(inventory->n_devices, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < inventory->n_devices; i++)
        if (!is_superseded(listed, inventory->n_devices, i))
            all[count++].facts = listed[i];

    for (size_t i = 0; i < count; i++)
        if (uuid_is_unique(node, all, count, i))
            TEXT_COPY(all[i].id, all[i].facts.uuid);
        else if (all[i].facts.pci.known)
            name_by_address(all, count, i);
        else
            name_by_platform(all, i);
    *ret_count = count;
    return all;
}
