/* Routes that read the published state. */
#include "api/http/parameters.h"
#include "api/render/dcgm.h"
#include "api/render/documents.h"
#include "api/render/metrics.h"
#include "api/render/ports.h"
#include "api/route/handlers.h"

static void render_metrics(const Node *node, Instant now, StrBuf *out)
{
    (void)now;
    metrics_render(node, out);
}

void get_metrics(const Request *request)
{
    call_reply_payload(
        request->call, HTTP_OK, CONTENT_METRICS,
        page_cache_get(&request->context->metrics, render_metrics, request->node, request->now));
}

void get_dcgm_metrics(const Request *request)
{
    call_reply_payload(
        request->call, HTTP_OK, CONTENT_METRICS,
        page_cache_get(&request->context->dcgm, render_dcgm, request->node, request->now));
}

void get_healthz(const Request *request)
{
    call_reply_text(request->call, HTTP_OK, CONTENT_TEXT, "ok\n");
}

void get_readyz(const Request *request)
{
    if (request_check_ready(request))
        get_healthz(request);
}

void get_health(const Request *request)
{
    const bool usable = node_status(request->node) <= STATUS_DEGRADED;
    request_reply(request, usable ? HTTP_OK : HTTP_UNAVAILABLE,
                  document_health(request->node, request->now));
}

void get_devices(const Request *request)
{
    bool has_facts = false;
    if (!parameter_bool(request->call, "facts", &has_facts))
        return;
    json_t *devices = document_devices(request->node, request->now);
    for (size_t i = 0; has_facts && i < request->node->n_listed; i++)
        json_put(json_array_get(devices, i), "facts",
                 facts_to_json(&request->node->devices[i]->facts));
    request_reply(request, HTTP_OK,
                  json_pack("{s:o, s:o, s:o}", "devices", devices, "retired",
                            document_retired(request->node), "probes",
                            document_node_probes(request->node, request->now)));
}

void get_device(const Request *request)
{
    request_reply(request, HTTP_OK,
                  document_device_with_jobs(request->node, request->device, request->now));
}

void get_temperatures(const Request *request)
{
    request_reply(request, HTTP_OK, document_temperatures(request->device, request->now));
}

void get_ports(const Request *request)
{
    request_reply(request, HTTP_OK,
                  json_pack("{s:o}", "ports", document_ports(request->node, request->now)));
}

void get_system(const Request *request)
{
    request_reply(request, HTTP_OK, document_system(request->node, request->context->host));
}

void get_topology(const Request *request)
{
    AUTO_JSON json_t *known = json_object();
    for (size_t i = 0; i < request->node->n_listed; i++) {
        const Device *device = request->node->devices[i];
        const Links *links = &device->sensing.latest.links;
        const ShortText pci = pci_format(device->facts.pci);
        if (facts_are_of_instance(&device->facts) || json_object_get(known, pci.text))
            continue;
        const bool is_switched = links->kind == LINK_NVLINK && links->lead_to_switch;
        json_put(known, pci.text,
                 json_pack("{s:s, s:i, s:b, s:o}", "id", device->base.id, "index",
                           (int)device->index, "has_nvswitch",
                           is_switched && links_in_state(links, LINK_UP), "peers",
                           links_peers_to_json(links)));
    }
    request_reply(request, HTTP_OK,
                  request->context->describe_topology(request->context->sysfs, known));
}
