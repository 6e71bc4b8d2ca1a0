#include "model/facts.h"

#include "model/capability.h"

const char *const device_type_names[N_DEVICE_TYPES] = {"gpu", "accelerator", "cpu"};
const char *const backend_names[N_BACKENDS] = {"opencl", "cuda"};

json_t *facts_to_json(const DeviceFacts *facts)
{
    json_t *json = json_object();
    json_put_text(json, "backend", backend_names[facts->backend]);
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
    json_put_bool(json, "position_is_guess", facts->position_is_guess);
    json_put_bool(json, "pci_is_guess", facts->pci_is_guess);
    json_put_text(json, "runtime_uuid", facts->runtime_uuid);
    json_put_u64(json, "partition", facts->partition);
    json_put_u64(json, "slice_units", facts->slice_units);
    json_put_u64(json, "kfd_id", facts->kfd_id);
    json_put_bool(json, "mig", facts->mig);
    json_put_bool(json, "is_vgpu_host", facts->is_vgpu_host);
    json_put_u64(json, "mig_layout", facts->mig_layout);
    json_put_text(json, "parent", facts->parent);
    json_put_text(json, "serial", facts->serial);
    json_put_text(json, "vbios", facts->vbios);
    json_put_text(json, "part_number", facts->part_number);
    json_put_u64(json, "extension_capabilities", facts->extension_capabilities);
    return json;
}

bool facts_from_json(const json_t *json, DeviceFacts *ret)
{
    const int type = NAME_LOOKUP(device_type_names, json_get_text(json, "type"));
    const int backend = NAME_LOOKUP(backend_names, json_get_text(json, "backend"));
    if (type < 0)
        return false;
    *ret = (DeviceFacts){
        .backend = backend < 0 ? BACKEND_OPENCL : (Backend)backend,
        .ordinal = json_get_u32(json, "ordinal"),
        .type = (DeviceType)type,
        .vendor_id = json_get_u32(json, "vendor_id"),
        .pci_lacks_domain = json_get_bool(json, "pci_lacks_domain"),
        .compute_units = json_get_u32(json, "compute_units"),
        .memory_bytes = json_get_u64(json, "memory_bytes"),
        .position_is_guess = json_get_bool(json, "position_is_guess"),
        .pci_is_guess = json_get_bool(json, "pci_is_guess"),
        .partition = json_get_u32(json, "partition"),
        .slice_units = json_get_u32(json, "slice_units"),
        .kfd_id = json_get_u32(json, "kfd_id"),
        .mig_layout = json_get_u32(json, "mig_layout"),
        .mig = json_get_bool(json, "mig"),
        .is_vgpu_host = json_get_bool(json, "is_vgpu_host"),
        .extension_capabilities = json_get_u32(json, "extension_capabilities"),
    };
    TEXT_COPY(ret->runtime_uuid, json_get_text(json, "runtime_uuid"));
    TEXT_COPY(ret->parent, json_get_text(json, "parent"));
    TEXT_COPY(ret->serial, json_get_text(json, "serial"));
    TEXT_COPY(ret->vbios, json_get_text(json, "vbios"));
    TEXT_COPY(ret->part_number, json_get_text(json, "part_number"));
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

uint32_t facts_capabilities(const DeviceFacts *facts)
{
    return capabilities_of_arch(facts->arch) | facts->extension_capabilities;
}

bool facts_have_matrix_engine(const DeviceFacts *facts)
{
    return facts_capabilities(facts) >> CAPABILITY_MATRIX_ENGINE & 1;
}

bool facts_have_sensors(const DeviceFacts *facts)
{
    return facts->type != DEVICE_CPU && facts->pci.known && pci_vendor_name(facts->vendor_id);
}

bool facts_are_of_rocm(const DeviceFacts *facts)
{
    return text_starts_with(facts->platform, "AMD Accelerated");
}
