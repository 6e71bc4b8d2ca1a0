/* PCI addresses, which every vendor spells differently and so are compared as numbers. */
#pragma once

#include "base/quantity.h"

enum {
    PCI_VENDOR_AMD = 0x1002,
    PCI_VENDOR_NVIDIA = 0x10de,
    PCI_VENDOR_INTEL = 0x8086,
    PCI_VENDOR_MELLANOX = 0x15b3,
};

typedef struct PciAddress {
    bool known;
    uint32_t domain; /* wider than 16 bits under Intel VMD and some hypervisors */
    uint8_t bus, device, function;
} PciAddress;

/* Takes [DOMAIN:]BUS:DEVICE.FUNCTION, and DOMAIN:BUS:DEVICE as Xid lines print it. */
bool pci_parse(const char *text, PciAddress *ret);

/* From bus << 8 | device << 3 | function, as KFD, HSA and AER give it. */
PciAddress pci_from_location(uint32_t domain, uint32_t location);

/* As sysfs spells it. Empty if the address is not known. */
ShortText pci_format(PciAddress address);

/* False unless both are known. */
bool pci_equal(PciAddress a, PciAddress b);

/* Whether they are functions of one device. False unless both are known. */
bool pci_same_slot(PciAddress a, PciAddress b);

/* Bus order, with unknown addresses last. */
int pci_compare(PciAddress a, PciAddress b);

/* Whether an Intel GPU at this address is part of the processor. */
bool pci_is_intel_integrated(PciAddress address);

/* NULL for a vendor that makes no GPU we know. */
const char *pci_vendor_name(uint32_t vendor_id);

/* The kernel module that its OpenCL driver needs, as advice names it. */
const char *pci_vendor_module(uint32_t vendor_id);
bool pci_is_vendor_driver(uint32_t vendor_id, const char *driver);
