#include "model/telemetry/order.h"

json_t *device_order_to_json(const DeviceOrder *order)
{
    json_t *json = facts_to_json(&order->facts);
    json_put_text(json, "id", order->id);
    json_put_bool(json, "discount_load", order->discount_load);
    json_put_bool(json, "reads_flash", order->reads_flash);
    json_put_bool(json, "profiles", order->profiles);
    json_put_text(json, "left_out", order->left_out);
    return json;
}

bool device_order_parse(const char *text, DeviceOrder *ret)
{
    AUTO_JSON json_t *json = json_loads(text, 0, NULL);
    DeviceOrder order = {.discount_load = json_get_bool(json, "discount_load"),
                         .reads_flash = json_get_bool(json, "reads_flash"),
                         .profiles = json_get_bool(json, "profiles")};
    if (!facts_from_json(json, &order.facts))
        return false;
    TEXT_COPY(order.id, json_get_text(json, "id"));
    TEXT_COPY(order.left_out, json_get_text(json, "left_out"));
    *ret = order;
    return true;
}
