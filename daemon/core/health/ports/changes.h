/* Judges what has changed between two readings of a port: drops, and the growth of its counters. */
#pragma once

#include "core/state/node.h"

/* For a reading that has the port's state, before the port takes it over. */
void port_judge_changes(Port *port, const PortReading *reading, Instant now);
