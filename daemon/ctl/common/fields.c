#include "ctl/common/fields.h"

#include "ctl/common/output.h"

#include <ctype.h>
#include <string.h>

typedef struct Unit {
    const char *suffix; /* of a field's name */
    const char *symbol;
    double scale;
} Unit;

/* The first that matches counts. Sizes and ages choose their own symbol. */
static const Unit units[] = {
    {"_bytes", NULL, 1},      {"age_seconds", NULL, 1},
    {"_celsius", " C", 1},    {"_watts", " W", 1},
    {"_hertz", " MHz", 1e-6}, {"_ratio", "%", 100},
    {"_seconds", " s", 1},    {"_transfers_per_second", " GT/s", 1e-9},
};

/* The endings of the readings that are 0 or 1. */
static const char *const flag_suffixes[] = {
    "_enabled",  "_by_default", "_pending",           "_failed",
    "_exceeded", "_corrupt",    "unrepairable_memory"};

static const char *const labels[][2] = {
    {"age_seconds", "age"},
    {"gb_per_second", "GB/s"},
    {"first", "first wrong outputs, expected and actual"},
    {"pcie_transfers_per_second", "pcie speed"},
    {"pcie_max_transfers_per_second", "pcie max speed"},
};

static const Unit *unit_of(const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (text_ends_with(key, units[i].suffix))
            return &units[i];
    return NULL;
}

static bool is_flag(const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(flag_suffixes); i++)
        if (text_ends_with(key, flag_suffixes[i]))
            return true;
    return false;
}

static void add_label(StrBuf *out, const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
        if (text_equal(labels[i][0], key)) {
            strbuf_add(out, labels[i][1]);
            return;
        }
    const Unit *unit = unit_of(key);
    const size_t length = strlen(key) - (unit ? strlen(unit->suffix) : 0);
    for (size_t i = 0; i < length; i++)
        strbuf_add_bytes(out, key[i] == '_' || key[i] == '\t' ? " " : key + i, 1);
}

static void add_number(StrBuf *out, const char *key, const json_t *value)
{
    const Unit *unit = unit_of(key);
    const double number = json_number_value(value);
    const bool is_count = number >= 0 && number < 1e15;
    if (unit && unit->symbol)
        strbuf_printf(out, "%.6g%s", number * unit->scale, unit->symbol);
    else if (unit && is_count && text_ends_with(key, "_bytes"))
        strbuf_add(out, format_size((uint64_t)number).text);
    else if (unit && is_count)
        strbuf_add(out, format_duration((uint64_t)MIN(number * 1e6, 1e18)).text);
    else if (is_flag(key) && (number == 0 || number == 1))
        strbuf_add(out, number == 1 ? "yes" : "no");
    else if (json_is_integer(value))
        strbuf_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
        strbuf_printf(out, "%.6g", number);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the document, which jansson bounds */
static void add_value(StrBuf *out, const char *key, json_t *value)
{
    if (json_is_string(value))
        strbuf_add(out, json_string_value(value));
    else if (json_is_boolean(value))
        strbuf_add(out, json_is_true(value) ? "yes" : "no");
    else if (json_is_number(value))
        add_number(out, key, value);
    else if (json_array_size(value) + json_object_size(value) == 0)
        strbuf_add(out, json_is_array(value) ? "none" : "-");

    const char *separator = "", *name;
    json_t *member;
    JSON_EACH (item, value) {
        strbuf_add(out, separator);
        add_value(out, key, item);
        separator = json_is_array(item) || json_is_object(item) ? "; " : ", ";
    }
    json_object_foreach (value, name, member) {
        strbuf_add(out, separator);
        add_label(out, name);
        strbuf_add(out, " ");
        add_value(out, name, member);
        separator = ", ";
    }
}

static void add_cell(Table *table, const char *key, json_t *value)
{
    AUTO_STRBUF StrBuf text = {0};
    add_value(&text, key, value);
    table_add(table, "%s", strbuf_text(&text));
}

void print_objects(const json_t *objects, const char *indent)
{
    AUTO_TEXT_LIST TextList columns = {0};
    AUTO_STRBUF StrBuf heading = {0};
    const char *name;
    json_t *value;
    JSON_EACH (object, objects)
        json_object_foreach (object, name, value) {
            if (json_is_null(value) || text_list_contains(&columns, name))
                continue;
            strbuf_add(&heading, columns.count ? "\t" : "");
            add_label(&heading, name);
            text_list_add(&columns, name);
        }
    for (size_t i = 0; i < heading.length; i++)
        heading.data[i] = (char)toupper((unsigned char)heading.data[i]);

    Table table = table_new(strbuf_text(&heading));
    JSON_EACH (object, objects)
        for (size_t i = 0; i < columns.count; i++)
            add_cell(&table, columns.items[i], json_object_get(object, columns.items[i]));
    output_table(&table, indent);
}

static void print_list(const char *key, const json_t *objects, const char *indent)
{
    AUTO_STRBUF StrBuf title = {0};
    AUTO_FREE char *deeper = xasprintf("%s  ", indent);
    Table caption = {.columns = 1};
    add_label(&title, key);
    table_add(&caption, "%s:", strbuf_text(&title));
    output_table(&caption, indent);
    print_objects(objects, deeper);
}

static bool is_shown(const char *key, const json_t *value, const char *const *left_out)
{
    for (; left_out && *left_out; left_out++)
        if (text_equal(*left_out, key))
            return false;
    return !json_is_null(value) && !(json_is_object(value) && json_object_size(value) == 0);
}

static bool lists_objects(const json_t *value)
{
    return json_is_object(json_array_get(value, 0));
}

void print_fields(json_t *object, const char *indent, const char *const *left_out)
{
    Table table = {.columns = 2};
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (!is_shown(key, value, left_out) || lists_objects(value))
            continue;
        AUTO_STRBUF StrBuf label = {0};
        add_label(&label, key);
        table_add(&table, "%s", strbuf_text(&label));
        if (text_ends_with(key, "_at"))
            table_add(&table, "%s", output_time(object, key, TIME_WITH_ZONE).text);
        else
            add_cell(&table, key, value);
    }
    output_table(&table, indent);
    json_object_foreach (object, key, value)
        if (is_shown(key, value, left_out) && lists_objects(value))
            print_list(key, value, indent);
}
