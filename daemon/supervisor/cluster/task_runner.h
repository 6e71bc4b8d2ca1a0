/* Runs a rank's tasks, each in a worker of its own and one at a time. */
#pragma once

#include "model/cluster/rank_message.h"
#include "supervisor/engine.h"

/* Takes each task's one RANK_RESULT, and before it a leader's RANK_ADDRESS. */
typedef void (*TaskHandler)(const RankMessage *message, void *context);

typedef struct TaskRunner TaskRunner;

/* A task that has taken `limit_usec` gets an error. The engine must outlive the runner. */
TaskRunner *task_runner_new(sd_event *event, Engine *engine, Node *node, uint64_t limit_usec,
                            TaskHandler handler, void *context);

/* False if the last one has had no result yet. */
bool task_runner_start(TaskRunner *runner, const Task *task);

/* Does nothing if the task has had its result. */
void task_runner_stop(TaskRunner *runner);

/* Kills a worker that is still there. */
void task_runner_free(TaskRunner *runner);

/* How many devices a sum would have now. */
size_t task_count_gpus(const Node *node);
