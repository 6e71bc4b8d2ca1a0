/* The name by which monitoring knows this machine. */
#pragma once

typedef struct NodeName {
    char text[256];
} NodeName;

/* $NODE_NAME if it is set, since a pod's host name is the pod's own; otherwise the host name. */
NodeName node_name(void);
