/* The types that the page's modules share. Only the type check reads this file. */

/**
 * The documents of docs/api.md, as far as this page reads them.
 * @typedef {{code: string, message: ?string, since: string, action: string,
 *            evidence?: {replay?: string}}} Reason
 * @typedef {{gflops?: ?number, baseline_ratio?: ?number, baseline_gflops?: ?number,
 *            slow_below_gflops?: ?number}} Values
 * @typedef {{outcome: string, message: ?string, finished_at: string, age_seconds: number,
 *            values: Values}} Result
 * @typedef {{temperature_celsius: ?number, memory_temperature_celsius: ?number,
 *            hotspot_temperature_celsius: ?number, power_watts: ?number,
 *            power_limit_watts: ?number, clock_hertz: ?number, memory_used_bytes: ?number,
 *            corrected_errors: ?number, uncorrected_errors: ?number, pcie_lanes: ?number,
 *            pcie_transfers_per_second: ?number, throttle_reasons: ?string[], asleep: ?boolean,
 *            fan_speed_ratio: ?number, fan_rpm: ?number, memory_unowned_bytes: ?number,
 *            age_seconds: ?number, error: ?string}} Telemetry
 * @typedef {{kind: string, index: number, state: string, replays?: number, recoveries?: number,
 *            crc_errors?: number, packet_errors?: number, bit_error_rate?: number}} Link
 * @typedef {{state: string, status: ?number, clique: ?number, problems: string[]}} Fabric
 * @typedef {{id: number, kind: string, name: ?string, namespace: ?string, pid: ?number,
 *            devices: string[], started_at: string, ended_at: ?string}} Job
 * @typedef {{id: string, index: number, name: ?string, vendor: ?string, pci: ?string,
 *            parent: ?string, pci_is_guess: boolean, serial: ?string, arch: ?string, driver: ?string,
 *            compute_units: ?number, memory_bytes: ?number, capabilities: string[], status: string,
 *            activity: string, reasons: Reason[], probes: Record<string, Result>,
 *            part_number: ?string, vbios: ?string, telemetry: Telemetry, links: Link[],
 *            fabric: ?Fabric, used_by: ?string, last_pass_at: ?string, jobs: Job[],
 *            suspect_jobs: Job[], suspect_job_count: number}} Device
 * @typedef {{id: string, pci: ?string, role: string, state: string, present: boolean,
 *            rate_gbps: ?number, status: string, reasons: Reason[],
 *            counters: Record<string, number>, saturated: string[]}} Port
 * @typedef {{id: number, at: string, device: ?string, source: string, code: string, class: string,
 *            message: ?string}} NodeEvent
 * @typedef {{name?: string, devices: string[], whole_node: boolean, reason: ?string,
 *            expires_in_seconds: number}} Hold
 * @typedef {{hostname: ?string, machine: ?string, driver_version: ?string, cuda_version: ?string,
 *            rocm_version: ?string, gpuwatchd_version: string,
 *            sources: {name: string, up: ?boolean, message: ?string}[]}} System
 * @typedef {{status: string, summary: string, reasons: Reason[], devices: Device[], ports: Port[],
 *            probes: Record<string, Result>, system: System, generated_at: string,
 *            events: ?NodeEvent[], events_error: ?string, holds: Hold[], pauses: Hold[],
 *            warnings?: {code: string, message: string}[]}} Snapshot
 */

/**
 * @typedef {{at: number, value: ?number, note: string, values?: Values}} Point
 *     a null value is a probe that failed
 * @typedef {{version: string, points: Point[], error?: string}} Series
 * @typedef {{first: number, last: number}} Span the times at a plot's left and right edges
 * @typedef {{points: Point[], span: Span, low: number, high: number, maxGapMs: number,
 *            baseline?: ?number, slowBelow?: ?number, label: string,
 *            format: (value: number) => string}} Plot
 * @typedef {Record<string, string | number | boolean>} Attributes
 * @typedef {{tag: string, attributes: Attributes, children: (View | string)[]}} View
 * @typedef {View | string | false | null | undefined} Child
 */
