// @ts-check
// The parts of the API's replies that the pages read. Retention can take a start record, and with it the optional fields.

/** @typedef {{memory_mib: number, vcores: number, others?: Record<string, number>}} Size */
/** @typedef {'vcores' | 'memory_mib'} Resource */

/**
 * @typedef {{name: string, rack: string, state: string, capacity: Size, used: Size, reserved: Size, opportunistic: Size,
 *   containers: number, partition: string, attributes: Record<string, string>, host: string, reason: string, window: MaintenanceWindow | null,
 *   version: string, clock_skew_ms: number, grace_ms: number | null, drained_by: string, cooling_down: boolean,
 *   manager_state: string, lost_containers: number}} ClusterNode
 */

/**
 * @typedef {{name: string, leaf: boolean, weight: number, draining: boolean, min: Size, max: Size, used: Size,
 *   pending: Size, pending_containers: number, apps: number, admitted_apps: number, fair_share: Size, owed: Size,
 *   past_use?: number, users?: QueueUser[], omitted_users?: number}} Queue
 */

/** @typedef {{name: string, apps: number, share: number | null, used: Size, use: number, past_use: number | null}} QueueUser */

/**
 * @typedef {{number: number, all: boolean, start: string, end: string, reason: string, user: string, timeout_ms: number | null,
 *   allow_unlimited: boolean}} MaintenanceWindow
 */

/**
 * @typedef {{id: string, final_status: string, name?: string, user?: string, queue?: string, final_queue?: string,
 *   tags?: string[], priority?: number, submitted_at?: string, finished_at?: string, diagnostics?: string}} Application
 */

/**
 * @typedef {{containers: number, running: number, failed: number, vcore_seconds: number, memory_mib_seconds: number,
 *   node_local: number, rack_local: number, off_rack: number, asked_memory_mib: number, peak_memory_mib: number,
 *   memory_tenths: number[]}} Totals
 */

/**
 * @typedef {{id: string, name: string, state: string, final_status: string, queue: string, priority: number, running: number, pending: number, used: Size,
 *   usage: {vcore_seconds: number}, type: string, begin_at?: string,
 *   attempts?: {id: string, state: string, tracking_url: string, diagnostics: string}[]}} LiveApp
 */

/** @typedef {{ask_id: number, container_id?: string, pending: number, resources: Size, cause: string, reason: string, remedy: string, latest_start?: string}} Wait */
/** @typedef {{application: Application, totals: Totals, live: LiveApp | null, waits?: Wait[], waits_omitted?: number, missing?: string[]}} App */

/** @typedef {Record<'total' | 'waiting' | 'running' | 'succeeded' | 'failed' | 'stopped' | 'unfinished' | 'skipped' | 'retried' | 'lost', number>} TaskCounts */
/** @typedef {{id: string, node: string, started_at: string, finished_at?: string, exit_status: number | null, diagnostics: string, lost: boolean}} TaskContainer */
/** @typedef {{index: number, line: string, state: string, tries: number, containers: TaskContainer[], cause: string}} Task */

/**
 * @typedef {{tasks: Task[], matches: number, counts: TaskCounts, outline: boolean, command: string[], retries: number,
 *   max_running: number, rerunnable: boolean, behind: boolean}} TaskPage
 */

/**
 * @typedef {{id: string, name: string, state?: string, final_status?: string, dependencies: {application_id: string, kind: string}[],
 *   waits_for: string[], begin_at?: string, rerun_of?: string, tasks: TaskCounts | null}} Stage
 */

/** @typedef {{stages: Stage[], more: boolean}} Pipeline */

/**
 * @typedef {{id: string, host?: string, master_container_id?: string, started_at?: string, finished_at?: string,
 *   state?: string, diagnostics?: string, tracking_url?: string}} Attempt
 */

/**
 * @typedef {{id: string, node?: string, user?: string, queue?: string, resources?: Size, master?: boolean, started_at?: string,
 *   finished_at: string | null, exit_status: number | null, diagnostics?: string, peak_memory_bytes?: number}} Container
 */

/** @typedef {{attempts: Attempt[], containers: Container[], totals: Totals}} Detail */
/** @typedef {{from: string, to: string, queue: string, container_seconds: number, vcore_seconds: number, memory_mib_seconds: number}} Usage */

/**
 * One page. `load` fetches and returns what to show, and is called again and again.
 * @typedef {{title: () => string, load: () => Promise<import('./dom.js').Child>}} View
 */

export {};
