/* The routes' handlers, by file. Each replies, or leaves the call waiting. */
#pragma once

#include "api/route/request.h"

/* pages.c */
void get_overview(const Request *request);
void get_page_file(const Request *request);
void get_openapi(const Request *request);

/* state.c: the published state */
void get_metrics(const Request *request);
void get_dcgm_metrics(const Request *request);
void get_healthz(const Request *request);
void get_readyz(const Request *request);
void get_health(const Request *request);
void get_devices(const Request *request);
void get_device(const Request *request);
void get_temperatures(const Request *request);
void get_ports(const Request *request);
void get_topology(const Request *request);
void get_system(const Request *request);

/* history.c: the store */
void get_history(const Request *request);
void get_events(const Request *request);
void get_jobs(const Request *request);
void get_report(const Request *request);

/* commands.c */
void clear_or_forget(const Request *request);
void clear_or_forget_port(const Request *request);

/* drill.c */
void start_or_end_drill(const Request *request);

/* holds.c: each serves holds, and with no name in the path, pauses */
void get_holds(const Request *request);
void take_or_release_hold(const Request *request);

/* hook.c */
void put_hook(const Request *request);

/* pods.c */
void put_pod(const Request *request);

/* preflight.c */
void serve_preflight(const Request *request);

/* runs.c */
void post_run(const Request *request);
void get_or_cancel_run(const Request *request);
