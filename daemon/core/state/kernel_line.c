#include "core/state/kernel_line.h"

#include "base/text.h"
#include "core/state/kernel_rules/pattern.h"

#include <ctype.h>
#include <string.h>

#define XID_GRAPHICS_EXCEPTION 13
#define XID_MMU_FAULT 31
#define MAX_LINE_BYTES 1024 /* the kernel's own limit */

const char *const line_class_names[N_LINE_CLASSES] = {
    "ignore", "context", "info", "app", "warn", "hang", "reset", "reboot", "replace", "recovered"};

/* How lines start that do not start with a driver's name and an address. */
static const struct {
    const char *start;
    const RuleSet *rules;
} other_starts[] = {
    {"NVRM:", &nvrm_rules},
    {"nvidia-uvm:", &nvrm_rules},
    {"uvm encountered", &nvrm_rules},
    {"amdgpu:", &amdgpu_rules},
    {"[drm:$ [amdgpu]]", &amdgpu_rules},
    {"[drm] VRAM", &amdgpu_rules},
    {"[drm] Initialized amdgpu", &amdgpu_rules},
    {"[drm] Initialized i915", &i915_rules},
    {"[drm] Initialized xe", &xe_rules},
};

static bool matches(const char *pattern, const char *text)
{
    return pattern_skip(pattern, &text, &(Captures){0});
}

static void skip_prefixes(const RuleSet *set, const char **text, Captures *captures)
{
    for (size_t i = 0; set->prefixes && set->prefixes[i];)
        i = pattern_skip(set->prefixes[i], text, captures) ? 0 : i + 1;
}

static KernelLine line_of_rule(const RuleSet *set, const Rule *rule, const Captures *captures)
{
    KernelLine line = {rule->class,          set->source,  .pci = captures->pci,
                       .flags = rule->flags, .rule = rule, .vendor_id = set->vendor_id};
    TEXT_COPY(line.code, rule->code ? rule->code : "");
    if (rule->flags & RULE_CORRECTED) {
        line.corrected = MAX(captures->count, 1);
        line.corrected_in = set->corrected_in;
    }
    if (rule->flags & RULE_RUNNING_TOTAL)
        text_clean(line.block, sizeof line.block, captures->word, captures->word_length);
    if (rule->flags & RULE_AER_STATUS)
        line.aer_bits = (uint32_t)(captures->earlier_hex & ~captures->hex);
    if (rule->flags & RULE_AER_SEVERITY)
        line.aer_bits = (uint32_t)captures->hex;
    return line;
}

static KernelLine apply_rules(const RuleSet *set, PciAddress pci, const char *text)
{
    Captures captures = {.pci = pci};
    skip_prefixes(set, &text, &captures);
    for (const Rule *rule = set->rules; rule < set->rules + set->n_rules; rule++)
        if (pattern_skip(rule->pattern, &text, &captures))
            return line_of_rule(set, rule, &captures);
    return (KernelLine){0};
}

/* The rest of "(PCI:0000:3b:00 GPU-I:03): 94,", from after the bracket. */
static bool skip_xid_head(const char **text, Captures *captures)
{
    pattern_skip("PCI:", text, captures);
    if (!pattern_skip("&", text, captures))
        return false;
    pattern_skip("GPU-I:#", text, captures);
    pattern_skip("GPU-CI:#", text, captures);
    return pattern_skip("): #,", text, captures);
}

static LineClass class_of_xid(uint64_t xid, const char *text)
{
    for (const XidRule *rule = xid_rules; rule < xid_rules + n_xid_rules; rule++)
        if (xid >= rule->first && xid <= rule->last &&
            (!rule->pattern || matches(rule->pattern, text)))
            return rule->class;
    return LINE_WARN;
}

/* Of 32 bits. False unless a digit follows the label, and perhaps a blank. */
static bool read_number_after(const char *text, const char *label, uint32_t *ret)
{
    const char *found = strcasestr(text, label);
    const char *digits = found ? found + strlen(label) + strspn(found + strlen(label), " ") : "";
    *ret = (uint32_t)strtoul(digits, NULL, 10);
    return isdigit((unsigned char)*digits);
}

static void read_job_error(const char *text, KernelLine *line)
{
    const char *place = strcasestr(text, "(GPC");
    uint32_t gpc, tpc;
    line->is_job_error = true;
    read_number_after(text, "pid=", &line->pid);
    if (place && read_number_after(place, "GPC", &gpc) && read_number_after(place, "TPC", &tpc))
        line->gpc_and_tpc = GPC_AND_TPC(gpc & 0xff, tpc & 0xff);
}

static KernelLine read_xid(const char *text, const XidOverrides *overrides)
{
    Captures head = {0};
    if (!skip_xid_head(&text, &head))
        return (KernelLine){0};
    const uint64_t xid = head.number;
    KernelLine line = {class_of_xid(xid, text), "xid", .pci = head.pci,
                       .vendor_id = PCI_VENDOR_NVIDIA};
    TEXT_COPY(line.code, format_u64(xid).text);
    if (xid <= MAX_XID && overrides->is_set[xid] && line.class != LINE_CONTEXT)
        line.class = overrides->classes[xid];
    if ((xid == XID_GRAPHICS_EXCEPTION || xid == XID_MMU_FAULT) && line.class == LINE_APP)
        read_job_error(text, &line);
    return line;
}

static KernelLine read_sxid(const char *text)
{
    Captures head = {0};
    if (!skip_xid_head(&text, &head))
        return (KernelLine){0};
    KernelLine line = apply_rules(&sxid_rules, head.pci, text);
    TEXT_COPY(line.code, format_u64(head.number).text);
    return line;
}

/* The PCI core writes in the name of whichever driver has the device. */
static KernelLine read_device_line(const Captures *head, const char *text)
{
    static const RuleSet *const sets[] = {&amdgpu_rules, &i915_rules, &xe_rules, &aer_rules,
                                          &pci_rules};
    KernelLine line = text_starts_with(head->word, "mlx5_core")
                          ? apply_rules(&mlx5_rules, head->pci, text)
                          : (KernelLine){0};
    for (size_t i = 0; i < ARRAY_SIZE(sets) && !line.source; i++)
        if (!sets[i]->vendor_id || (strlen(sets[i]->source) == head->word_length &&
                                    text_starts_with(head->word, sets[i]->source)))
            line = apply_rules(sets[i], head->pci, text);
    return line;
}

KernelLine kernel_line_read(const char *text, const XidOverrides *overrides)
{
    char prepared[MAX_LINE_BYTES];
    pattern_prepare_text(prepared, sizeof prepared, text);
    const char *rest = prepared;
    Captures head = {0};
    if (pattern_skip("NVRM: Xid (", &rest, &head))
        return read_xid(rest, overrides);
    if (pattern_skip("nvidia-nvswitch#: SXid (", &rest, &head))
        return read_sxid(rest);
    if (pattern_skip("mlx5_core & $:", &rest, &head)) /* with its network interface */
        return apply_rules(&mlx5_rules, head.pci, rest);
    if (pattern_skip("$ &:", &rest, &head))
        return read_device_line(&head, rest);
    for (size_t i = 0; i < ARRAY_SIZE(other_starts); i++)
        if (matches(other_starts[i].start, rest))
            return apply_rules(other_starts[i].rules, (PciAddress){0}, rest);
    return (KernelLine){0};
}

bool kernel_record_parse(const char *record, KernelRecord *ret)
{
    uint64_t fields[3];
    const char *at = record;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        const size_t digits = strspn(at, "0123456789");
        if (digits == 0 || at[digits] != ',')
            return false;
        fields[i] = strtoull(at, NULL, 10);
        at += digits + 1;
    }
    at = strchr(at, ';');
    if (at)
        *ret = (KernelRecord){fields[0] >> 3 == 0, fields[1], fields[2], at + 1};
    return at != NULL;
}
