#include "worker/probes/burn/windows.h"

#include <math.h>

#define MAX_WINDOWS 60
#define MIN_WINDOW_SECONDS 0.5
#define SAMPLE_SECONDS 0.1 /* between samples of the sensors */

static const char *const rate_names[N_ENGINES] = {"gflops", "matrix_gflops"};

static void mean_add(Mean *mean, double value)
{
    if (isnan(value))
        return;
    mean->sum += value;
    mean->count++;
}

static double mean_of(Mean mean)
{
    return mean.count ? mean.sum / (double)mean.count : NAN;
}

Windows windows_plan(Run *run, double seconds)
{
    const Windows windows = {run,
                             .count =
                                 (uint32_t)fmax(fmin(seconds / MIN_WINDOW_SECONDS, MAX_WINDOWS), 1),
                             .open.hottest_celsius = NAN,
                             .samples = json_array(),
                             .speeds = {{.min_gflops = NAN}, {.min_gflops = NAN}},
                             .hottest_celsius = NAN};
    json_put(run->result.values, "samples", windows.samples);
    return windows;
}

void windows_add(Windows *windows, Engine engine, const Timings *timings, double flops)
{
    windows->speeds[engine].flops = flops;
    for (uint32_t i = 0; i < timings->count; i++) {
        mean_add(&windows->open.device_seconds[engine], timings->device_seconds[i]);
        mean_add(&windows->open.host_seconds[engine], timings->host_seconds[i]);
    }
}

static void sample_sensors(Windows *windows, double seconds)
{
    Window *window = &windows->open;
    const Readings readings = sensor_thread_latest(windows->run->sensor_thread);
    window->hottest_celsius =
        fmax(window->hottest_celsius, readings_get(&readings, GAUGE_TEMPERATURE));
    mean_add(&window->watts, readings_get(&readings, GAUGE_POWER));
    mean_add(&window->hertz, readings_get(&readings, GAUGE_CLOCK));
    window->knows_throttle |= readings.knows_throttle;
    window->throttle |= readings.throttle;
    windows->next_sample_seconds = seconds + SAMPLE_SECONDS;
}

/* Returns the open window's speed, or NaN. */
static double close_speed(Windows *windows, Engine engine)
{
    const Window *window = &windows->open;
    Speed *speed = &windows->speeds[engine];
    const uint64_t launches = window->host_seconds[engine].count;
    if (!launches)
        return NAN;
    AUTO_TIMINGS Timings mean = {0};
    timings_add(&mean, mean_of(window->device_seconds[engine]),
                mean_of(window->host_seconds[engine]));
    const double gflops = timings_rate(&mean, speed->flops) / 1e9;
    speed->launches += launches;
    speed->seconds_per_gflop += (double)launches / gflops;
    speed->min_gflops = fmin(speed->min_gflops, gflops);
    return gflops;
}

void windows_close(Windows *windows, double seconds)
{
    const Window *window = &windows->open;
    if (!window->host_seconds[ENGINE_FP32].count && !window->host_seconds[ENGINE_MATRIX].count)
        return;
    sample_sensors(windows, seconds);
    json_t *sample = json_object();
    json_put_real(sample, "seconds", round(seconds * 1e3) / 1e3);
    for (Engine engine = 0; engine < N_ENGINES; engine++)
        json_put_real(sample, rate_names[engine], close_speed(windows, engine));
    json_put_real(sample, "temperature_celsius", window->hottest_celsius);
    json_put_real(sample, "power_watts", round(mean_of(window->watts) * 10) / 10);
    json_put_real(sample, "clock_hertz", round(mean_of(window->hertz)));
    json_put(sample, "throttle_reasons",
             window->knows_throttle ? throttle_to_json(window->throttle) : NULL);
    json_array_append_new(windows->samples, sample);

    windows->hottest_celsius = fmax(windows->hottest_celsius, window->hottest_celsius);
    windows->throttle |= window->throttle;
    windows->open = (Window){.hottest_celsius = NAN};
}

void windows_advance(Windows *windows, double seconds, double share_done)
{
    const uint32_t index = (uint32_t)(share_done * windows->count);
    if (index > windows->index)
        windows_close(windows, seconds);
    windows->index = index;
    if (seconds >= windows->next_sample_seconds)
        sample_sensors(windows, seconds);
}

double windows_gflops(const Windows *windows, Engine engine)
{
    const Speed *speed = &windows->speeds[engine];
    return speed->launches ? (double)speed->launches / speed->seconds_per_gflop : NAN;
}
