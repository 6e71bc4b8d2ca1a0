#include "model/facts.h"

const char *const device_type_names[N_DEVICE_TYPES] = {"gpu", "accelerator", "cpu"};

json_t *facts_to_json(const DeviceFacts *facts)
{
    json_t *json = json_object();
    json_put_text(json, "icd", facts->icd);
    json_put_u64(json, "ordinal", facts->ordinal);
    json_put_text(json, "platform", facts->platform);
    json_put_text(json, "opencl_version", facts->opencl_version);
    json_put_text(json, "type", device_type_names[facts->type]);
    json_put_text(json, "name", facts->name);
    json_put_text(json, "vendor", facts->vendor);
    json_put_u64(json, "vendor_id", facts->vendor_id);
    json_put_text(json, "pci", pci_format(facts->pci).text);
    json_put_bool(json, "pci_lacks_domain", facts->pci_lacks_domain);
    json_put_text(json, "uuid", facts->uuid);
    json_put_text(json, "arch", facts->arch);
    json_put_text(json, "driver", facts->driver);
    json_put_u64(json, "compute_units", facts->compute_units);
    json_put_u64(json, "memory_bytes", facts->memory_bytes);
    return json;
}

bool facts_from_json(const json_t *json, DeviceFacts *ret)
{
    const int type = NAME_LOOKUP(device_type_names, json_get_text(json, "type"));
    if (type < 0)
        return false;
    *ret = (DeviceFacts){
        .ordinal = json_get_u32(json, "ordinal"),
        .type = (DeviceType)type,
        .vendor_id = json_get_u32(json, "vendor_id"),
        .pci_lacks_domain = json_get_bool(json, "pci_lacks_domain"),
        .compute_units = json_get_u32(json, "compute_units"),
        .memory_bytes = json_get_u64(json, "memory_bytes"),
    };
    pci_parse(json_get_text(json, "pci"), &ret->pci);
    TEXT_COPY(ret->icd, json_get_text(json, "icd"));
    TEXT_COPY(ret->platform, json_get_text(json, "platform"));
    TEXT_COPY(ret->opencl_version, json_get_text(json, "opencl_version"));
    TEXT_COPY(ret->name, json_get_text(json, "name"));
    TEXT_COPY(ret->vendor, json_get_text(json, "vendor"));
    TEXT_COPY(ret->uuid, json_get_text(json, "uuid"));
    TEXT_COPY(ret->arch, json_get_text(json, "arch"));
    TEXT_COPY(ret->driver, json_get_text(json, "driver"));
    return true;
}

bool facts_same_model(const DeviceFacts *a, const DeviceFacts *b)
{
    return a->type == b->type && a->compute_units == b->compute_units &&
           text_equal(a->name, b->name) && text_equal(a->platform, b->platform);
}
