/* A GPU or accelerator as the PCI bus shows it, whether or not any driver has taken it. */
#pragma once

#include "model/pci.h"

#define CARD_MAX_BRIDGES 8

typedef struct Card {
    PciAddress pci;
    uint32_t vendor_id, device_id;
    bool passed_through;                  /* bound to vfio, for a virtual machine */
    bool display;                         /* integrated, or the boot display */
    PciAddress bridges[CARD_MAX_BRIDGES]; /* those above it; the rest are not known */
} Card;
