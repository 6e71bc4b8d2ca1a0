/* One attempt to deliver one notification, in a child: the receiver's own command, or for a URL
 * gpuwatch-webhook. The daemon itself makes no connection and looks up no name. */
#pragma once

#include "config/receiver.h"

#include <systemd/sd-event.h>

#define WEBHOOK_NAME "gpuwatch-webhook"

typedef struct DeliveryResult {
    bool delivered;
    char cause[160];  /* of a failure. It holds no secret, so anyone may see it */
    char output[160]; /* the last line that a command printed, which is for the log alone */
} DeliveryResult;

/* Called once, from the event loop. It may free the delivery. */
typedef void (*DeliveryHandler)(const DeliveryResult *result, void *context);

typedef struct Delivery Delivery;

/* Keeps neither `receiver` nor `body`. */
Delivery *delivery_start(sd_event *event, const Receiver *receiver, json_t *body,
                         DeliveryHandler handler, void *context);

/* Kills a child that is still there, without waiting. */
void delivery_free(Delivery *delivery);
