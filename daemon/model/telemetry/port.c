#include "model/telemetry/port.h"

#include <stdlib.h>

const char *const link_layer_names[N_LINK_LAYERS] = {"Unknown", "InfiniBand", "Ethernet"};
const char *const port_state_names[N_PORT_STATES] = {"unknown", "down", "init", "up"};
const char *const port_role_names[N_PORT_ROLES] = {"data", "management", "virtual"};

void port_list_clear(PortList *list)
{
    free(list->items);
    *list = (PortList){0};
}
