#include "model/cluster/task.h"

#include <arpa/inet.h>
#include <string.h>

const char *const task_kind_names[N_TASK_KINDS] = {"ports", "rdma", "allreduce"};

json_t *task_to_json(const Task *task)
{
    json_t *json = json_object();
    json_put_text(json, "kind", task_kind_names[task->kind]);
    json_put_text(json, "address", task->address);
    json_put_text(json, "port", task->port);
    json_put_text(json, "leader_ip", task->leader_ip);
    json_put_u64(json, "message_bytes", task->message_bytes);
    json_put_u64(json, "duration_usec", task->duration_usec);
    json_put_u64(json, "first_gpu", task->first_gpu);
    json_put_u64(json, "n_own_gpus", task->n_own_gpus);
    json_put_u64(json, "n_gpus", task->n_gpus);
    json_put_u64(json, "iterations", task->iterations);
    json_put_u64(json, "sum_bytes", task->sum_bytes);
    json_put_u64_string(json, "seed", task->seed);
    return json;
}

bool task_address_is_valid(const char *address)
{
    const size_t length = strspn(address, "0123456789abcdef");
    return length > 0 && length < ADDRESS_SIZE && !address[length];
}

static bool is_ip_address(const char *text)
{
    struct in6_addr address;
    return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}

static bool is_complete(const Task *task)
{
    if (task->kind == TASK_PERFTEST)
        return is_ip_address(task->leader_ip) && task->message_bytes && task->duration_usec;
    return task->kind != TASK_SUM ||
           (task->n_own_gpus && task->n_gpus <= CLUSTER_MAX_GPUS &&
            (uint64_t)task->first_gpu + task->n_own_gpus <= task->n_gpus && task->iterations &&
            task->sum_bytes);
}

bool task_from_json(const json_t *json, Task *ret)
{
    const int kind = NAME_LOOKUP(task_kind_names, json_get_text(json, "kind"));
    const char *address = json_get_text(json, "address");
    if (kind < 0 || (*address && !task_address_is_valid(address)))
        return false;
    Task task = {.kind = (TaskKind)kind,
                 .message_bytes = json_get_u64(json, "message_bytes"),
                 .duration_usec = json_get_u64(json, "duration_usec"),
                 .first_gpu = json_get_u32(json, "first_gpu"),
                 .n_own_gpus = json_get_u32(json, "n_own_gpus"),
                 .n_gpus = json_get_u32(json, "n_gpus"),
                 .iterations = json_get_u32(json, "iterations"),
                 .sum_bytes = json_get_u64(json, "sum_bytes"),
                 .seed = json_get_u64_string(json, "seed")};
    TEXT_COPY(task.address, address);
    TEXT_COPY(task.port, json_get_text(json, "port"));
    TEXT_COPY(task.leader_ip, json_get_text(json, "leader_ip"));
    if (!is_complete(&task) || task.sum_bytes > 1024 * GIB || task.duration_usec > USEC_PER_DAY)
        return false;
    *ret = task;
    return true;
}
