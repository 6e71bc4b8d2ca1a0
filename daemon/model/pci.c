#include "model/pci.h"

#include "base/text.h"

#include <string.h>

bool pci_parse(const char *text, PciAddress *ret)
{
    uint32_t fields[4] = {0};
    char separators[5] = "";
    for (size_t count = 0;; count++) {
        const size_t digits = strspn(text, "0123456789abcdefABCDEF");
        if (digits == 0 || digits > 8 || count == ARRAY_SIZE(fields))
            return false;
        fields[count] = (uint32_t)strtoul(text, NULL, 16);
        separators[count] = text[digits];
        if (!text[digits])
            break;
        text += digits + 1;
    }

    const bool has_domain = text_equal(separators, "::.") || text_equal(separators, "::");
    if (!has_domain && !text_equal(separators, ":."))
        return false;
    const uint32_t *rest = fields + has_domain;
    if (rest[0] > 0xff || rest[1] > 0x1f || rest[2] > 7)
        return false;
    *ret = (PciAddress){true, has_domain ? fields[0] : 0, (uint8_t)rest[0], (uint8_t)rest[1],
                        (uint8_t)rest[2]};
    return true;
}

PciAddress pci_from_location(uint32_t domain, uint32_t location)
{
    return (PciAddress){true, domain, (uint8_t)(location >> 8), (location >> 3) & 0x1f,
                        location & 7};
}

ShortText pci_format(PciAddress address)
{
    ShortText out = {""};
    if (address.known)
        TEXT_FORMAT(out.text, "%04x:%02x:%02x.%x", address.domain, address.bus, address.device,
                    address.function);
    return out;
}

static uint64_t position(PciAddress a)
{
    if (!a.known)
        return UINT64_MAX;
    return (uint64_t)a.domain << 24 | (uint64_t)a.bus << 16 | (uint64_t)a.device << 8 | a.function;
}

bool pci_equal(PciAddress a, PciAddress b)
{
    return a.known && position(a) == position(b);
}

bool pci_same_slot(PciAddress a, PciAddress b)
{
    b.function = a.function;
    return pci_equal(a, b);
}

int pci_compare(PciAddress a, PciAddress b)
{
    return (position(a) > position(b)) - (position(a) < position(b));
}

const char *pci_vendor_name(uint32_t vendor_id)
{
    switch (vendor_id) {
    case PCI_VENDOR_AMD:
        return "AMD";
    case PCI_VENDOR_NVIDIA:
        return "NVIDIA";
    case PCI_VENDOR_INTEL:
        return "Intel";
    default:
        return NULL;
    }
}

bool pci_is_intel_integrated(PciAddress address)
{
    return address.bus == 0 && address.device == 2;
}

const char *pci_vendor_module(uint32_t vendor_id)
{
    switch (vendor_id) {
    case PCI_VENDOR_NVIDIA:
        return "nvidia";
    case PCI_VENDOR_AMD:
        return "amdgpu";
    case PCI_VENDOR_INTEL:
        return "xe or i915";
    default:
        return "its kernel driver";
    }
}

bool pci_is_vendor_driver(uint32_t vendor_id, const char *driver)
{
    if (vendor_id == PCI_VENDOR_INTEL)
        return text_equal(driver, "xe") || text_equal(driver, "i915");
    return text_equal(driver, pci_vendor_module(vendor_id));
}
