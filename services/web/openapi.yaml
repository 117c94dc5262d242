openapi: 3.0.3
info:
  title: Weft
  version: "1"
  description: |
    Reads a cluster, and kills, moves and drains, with the rights that the token's user has on the command line.
    Every request is safe to repeat. An unknown parameter or field is an error. Replies may gain fields, and
    states and causes may gain values.
servers:
  - url: /api/v1
security:
  - token: []

paths:
  /session:
    get:
      operationId: showSession
      summary: Who the token is for, and what they may do
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: The token is good.
          content:
            application/json:
              schema:
                type: object
                required: [user, expires_at, admin, admin_queues, submit_queues]
                properties:
                  user: {type: string}
                  expires_at: {type: string, format: date-time}
                  admin: {type: boolean, description: Whether the user is an admin of the cluster.}
                  admin_queues: {type: array, items: {type: string}, description: The leaf queues in which the user may kill and move anyone's applications.}
                  submit_queues: {type: array, items: {type: string}, description: The leaf queues that the user may move applications to.}

  /health:
    get:
      operationId: checkHealth
      summary: Whether the cluster's own services work
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: The services that have a leader. Any such reply shows that NATS and clientapi work.
          content:
            application/json:
              schema:
                type: object
                required: [services]
                properties:
                  services:
                    type: array
                    items:
                      type: object
                      required: [name, state, effect]
                      properties:
                        name: {type: string}
                        state:
                          type: string
                          enum: [UP, DOWN, HUNG, UNKNOWN]
                          description: DOWN has no leader, the leader of HUNG does not answer, and that of UNKNOWN is too old to be checked.
                        effect: {type: string, description: What does not work while it is DOWN or HUNG.}

  /nodes:
    get:
      operationId: listNodes
      summary: Every node
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: The nodes, in the order in which they first registered.
          content:
            application/json:
              schema:
                type: object
                required: [nodes]
                properties:
                  nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}

  /nodes/{name}:
    parameters: [{$ref: "#/components/parameters/Node"}]
    get:
      operationId: showNode
      summary: One node
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: The node.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Node"}

  /nodes/{name}/containers:
    parameters: [{$ref: "#/components/parameters/Node"}]
    get:
      operationId: listNodeContainers
      summary: The containers that are on a node now, from history
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 5000, default: 5000}}
        - {$ref: "#/components/parameters/Page"}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [containers, applications, next_page]
                properties:
                  containers: {type: array, items: {$ref: "#/components/schemas/ContainerRecords"}}
                  applications: {type: array, items: {$ref: "#/components/schemas/AppSummary"}, description: "Their applications, as they are now."}
                  next_page: {type: string, description: Empty on the last.}

  /nodes/{name}/drain:
    parameters: [{$ref: "#/components/parameters/Node"}]
    post:
      operationId: drainNode
      summary: Make a node take no containers until it is resumed
      description: For admins.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                timeout_ms:
                  type: integer
                  format: int64
                  minimum: 0
                  nullable: true
                  description: Containers that are left after this long are ended. Without it, any earlier timeout stands.
                no_timeout: {type: boolean, description: "In place of timeout_ms: removes any earlier timeout, so that the containers may finish."}
                reason: {type: string, description: "Shown with the node. If it is empty, any earlier one stands."}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200": {$ref: "#/components/responses/Done"}

  /nodes/{name}/resume:
    parameters: [{$ref: "#/components/parameters/Node"}]
    post:
      operationId: resumeNode
      summary: End a node's drain, and its cool-down after failed launches
      description: For admins.
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200": {$ref: "#/components/responses/Done"}

  /windows:
    get:
      operationId: listWindows
      summary: The maintenance windows that are not over
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: The windows, by their start.
          content:
            application/json:
              schema:
                type: object
                required: [windows]
                properties:
                  windows:
                    type: array
                    items:
                      type: object
                      allOf: [{$ref: "#/components/schemas/Window"}]
                      required: [nodes, overrunning, overrunning_apps]
                      properties:
                        nodes: {type: array, items: {type: string}, description: Empty if it is for all.}
                        overrunning: {type: integer, description: How many containers may run into it.}
                        overrunning_apps: {type: array, items: {type: string}, description: The first 10 applications that have those.}

  /files:
    get:
      operationId: listFiles
      summary: Stored bytes, by user and by application
      description: Everyone sees each user's sums. Only admins see the holdings of other users.
      parameters:
        - {name: user, in: query, schema: {type: string}, description: "Whose holdings to list. By default the caller's or, for an admin, everyone's."}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}, description: How many holdings to pass over.}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: Sizes are as they are charged, with a few hundred bytes more for each stored piece.
          content:
            application/json:
              schema:
                type: object
                required: [files_capacity_bytes, logs_capacity_bytes, users, holdings, total_holdings, names]
                properties:
                  files_capacity_bytes: {type: integer, format: int64}
                  logs_capacity_bytes: {type: integer, format: int64}
                  users: {type: array, items: {$ref: "#/components/schemas/UserStorage"}}
                  holdings: {type: array, items: {$ref: "#/components/schemas/Holding"}, description: "One page, the largest first."}
                  total_holdings: {type: integer}
                  names: {type: object, additionalProperties: {type: string}, description: "The names of this page's applications, by id, until 1,000 later ones have ended."}

  /queues:
    get:
      operationId: listQueues
      summary: Every queue
      parameters:
        - {name: partition, in: query, schema: {type: string}, description: "What the sizes are about. By default, the nodes that have none."}
        - {name: users, in: query, schema: {type: boolean}, description: Report on each leaf's users too.}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: The queues, each before its children.
          content:
            application/json:
              schema:
                type: object
                required: [queues]
                properties:
                  queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}

  /apps:
    get:
      operationId: listApps
      summary: Search the applications in history, live or ended
      parameters:
        - {name: user, in: query, schema: {type: string}}
        - {name: queue, in: query, schema: {type: string}, description: "Its last queue or one above it, by the full name or the last part."}
        - {name: name, in: query, schema: {type: string}, description: "A part of its name, in any case."}
        - {name: tag, in: query, schema: {type: string}}
        - name: status
          in: query
          schema: {type: array, items: {$ref: "#/components/schemas/FinalStatus"}}
          description: Any of these. UNDEFINED is one that has not ended.
        - {name: since, in: query, schema: {type: string, format: date-time}, description: It started then or later.}
        - {name: until, in: query, schema: {type: string, format: date-time}, description: It started before then.}
        - {name: partial, in: query, schema: {type: boolean}, description: "If user or queue is not the whole name of exactly one, it matches every name that contains it, in any case."}
        - name: order
          in: query
          schema: {type: string, enum: [newest, name, user, queue, duration, containers, vcore_seconds], default: newest}
          description: Orders by an amount have the greatest first.
        - {name: reverse, in: query, schema: {type: boolean}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {$ref: "#/components/parameters/Page"}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [applications, next_page]
                properties:
                  applications:
                    type: array
                    items:
                      type: object
                      required: [application, totals, live]
                      properties:
                        application: {$ref: "#/components/schemas/AppRecords"}
                        totals: {$ref: "#/components/schemas/Totals"}
                        so_far:
                          type: object
                          description: What a live application is filtered and sorted by.
                          required: [queue, vcore_seconds]
                          properties:
                            queue: {type: string}
                            vcore_seconds: {type: number, description: Including those of containers that still run.}
                        live:
                          type: object
                          nullable: true
                          allOf: [{$ref: "#/components/schemas/AppSummary"}]
                          description: Null once 1,000 later applications have ended.
                  next_page: {type: string, description: Empty on the last.}

  /apps/{id}:
    parameters: [{$ref: "#/components/parameters/App"}]
    get:
      operationId: showApp
      summary: One application, and what it waits for
      parameters:
        - {name: partial, in: query, schema: {type: boolean}, description: "If historywriter or the scheduler does not answer, reply with the rest, and not with 503."}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: The application.
          content:
            application/json:
              schema:
                type: object
                required: [application, totals, live, waits, waits_omitted]
                properties:
                  application: {$ref: "#/components/schemas/AppRecords"}
                  totals: {$ref: "#/components/schemas/Totals"}
                  live:
                    type: object
                    nullable: true
                    allOf: [{$ref: "#/components/schemas/App"}]
                    description: Null once 1,000 later applications have ended.
                  waits: {type: array, items: {$ref: "#/components/schemas/Wait"}, description: "The first 100, in the order of service."}
                  waits_omitted: {type: integer, description: How many more there are.}
                  missing:
                    type: array
                    items: {type: string, enum: [historywriter, scheduler]}
                    description: With partial, those that did not answer. Without historywriter the totals are 0, and without the scheduler there are no waits.

  /apps/{id}/containers:
    parameters: [{$ref: "#/components/parameters/App"}]
    get:
      operationId: listContainers
      summary: An application's attempts and containers, from history
      parameters:
        - {name: failed, in: query, schema: {type: boolean}, description: Only containers that have failed.}
        - name: sample
          in: query
          schema: {type: boolean}
          description: >-
            In place of pages, enough to draw: the last 200 attempts, about 1,000 containers that are evenly spread, and up
            to 200 each of masters, failures, and containers that were live when an attempt failed.
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 5000, default: 5000}, description: Of attempts and containers together.}
        - {$ref: "#/components/parameters/Page"}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [application, attempts, containers, totals, next_page]
                properties:
                  application: {$ref: "#/components/schemas/AppRecords"}
                  attempts: {type: array, items: {$ref: "#/components/schemas/AttemptRecords"}}
                  containers: {type: array, items: {$ref: "#/components/schemas/ContainerRecords"}}
                  totals: {$ref: "#/components/schemas/Totals"}
                  next_page: {type: string, description: Empty on the last.}

  /apps/{id}/tasks:
    parameters: [{$ref: "#/components/parameters/App"}]
    get:
      operationId: listTasks
      summary: A page of a batch's tasks
      description: >-
        For a batch of up to 500,000 tasks, while its files are kept. Any user may ask, but only the batch's own user and the
        cluster's admins see or search its command and lines. Failed tasks come first, then those that run, that will not succeed,
        that were lost, that were retried, that wait and that succeeded, each group by index.
      parameters:
        - {name: state, in: query, schema: {$ref: "#/components/schemas/TaskState"}}
        - {name: retried, in: query, schema: {type: boolean}, description: "Only tasks that failed, and were or will be tried again."}
        - {name: lost, in: query, schema: {type: boolean}, description: Only tasks that have been lost with a node.}
        - {name: search, in: query, schema: {type: string, maxLength: 256}, description: "Only the task with this index, and those whose line contains this, in any case."}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}, description: How many of the matching tasks to pass over.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 50}}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [tasks, matches, counts, outline, command, retries, max_running, rerunnable, behind]
                properties:
                  tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
                  matches: {type: integer, description: "How many tasks match, on all pages."}
                  counts: {$ref: "#/components/schemas/TaskCounts"}
                  outline: {type: boolean, description: "The caller may not see the command or the lines, so they and the diagnostics are empty."}
                  command: {type: array, items: {type: string}, description: "Its first 4 KiB, with placeholders such as {} for a task's line."}
                  retries: {type: integer}
                  max_running: {type: integer, description: 0 is any number.}
                  rerunnable: {type: boolean, description: "The caller could give it to weft run --rerun-failed, once it has ended."}
                  behind: {type: boolean, description: "The list is not up to date: history is behind, or a long batch has not been read to its end. Ask again."}

  /apps/{id}/pipeline:
    parameters: [{$ref: "#/components/parameters/App"}]
    get:
      operationId: showPipeline
      summary: An application, and those that are joined to it by dependencies and reruns
      description: One that is in no pipeline is the only stage.
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: The stages.
          content:
            application/json:
              schema:
                type: object
                required: [stages, more]
                properties:
                  stages: {type: array, items: {$ref: "#/components/schemas/Stage"}, description: "The nearest 50, in the order of their ids."}
                  more: {type: boolean, description: The pipeline has further stages.}

  /apps/{id}/progress:
    parameters: [{$ref: "#/components/parameters/App"}]
    get:
      operationId: showProgress
      summary: What a running Hadoop master says that it has done
      description: Web asks the Hadoop gateway, at its proxy_port. A MapReduce master gives one figure for its maps and reduces together.
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: The progress.
          content:
            application/json:
              schema:
                type: object
                required: [progress]
                properties:
                  progress: {type: number, nullable: true, description: "From 0 to 1. Null for any other application, and if the gateway does not answer."}

  /apps/{id}/kill:
    parameters: [{$ref: "#/components/parameters/App"}]
    post:
      operationId: killApp
      summary: Kill an application
      description: For its user, and the admins of the cluster or of its queue. Its containers may take a while to stop. One that has ended is left as it is.
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: How the application ends, which is KILLED unless its end was already decided.
          content:
            application/json:
              schema:
                type: object
                required: [final_status]
                properties:
                  final_status: {$ref: "#/components/schemas/FinalStatus"}

  /apps/{id}/move:
    parameters: [{$ref: "#/components/parameters/App"}]
    post:
      operationId: moveApp
      summary: Move a live application to another queue, with its containers
      description: For those who may kill it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [queue]
              properties:
                queue: {type: string, description: A leaf queue that the caller may submit to.}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200": {$ref: "#/components/responses/Done"}

  /usage:
    get:
      operationId: sumUsage
      summary: What containers have held, those that still run included
      description: The edges of periods are rounded down to 10 s or, with app, to 1 s. There may be 2,000 periods.
      parameters:
        - {name: from, in: query, schema: {type: string, format: date-time}, description: "By default, the start of history."}
        - {name: to, in: query, schema: {type: string, format: date-time}, description: "By default, now."}
        - {name: step_ms, in: query, schema: {type: integer, format: int64, minimum: 1}, description: "The length of each period. It needs from. By default there is one period."}
        - {name: by, in: query, explode: false, schema: {type: array, items: {type: string, enum: [group, user, queue]}}}
        - {name: user, in: query, schema: {type: string}}
        - {name: queue, in: query, schema: {type: string}, description: And those beneath it.}
        - {name: app, in: query, schema: {type: string}, description: "An application's id. It goes with none of by, user and queue."}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: Sums by time, group, user and queue, with none for a period in which nothing was held.
          content:
            application/json:
              schema:
                type: object
                required: [usage]
                properties:
                  usage: {type: array, items: {$ref: "#/components/schemas/PeriodUsage"}}

  /logs/{id}:
    get:
      operationId: readLog
      summary: One page of stored output
      description: For those who may kill the application. To follow it, ask again with each reply's cursor.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, description: "A container's id, or an application's for all its containers."}
        - {name: cursor, in: query, schema: {type: string}, description: "Read after this or, with `tail`, the last page: about a megabyte. By default, from the start."}
      responses:
        default: {$ref: "#/components/responses/Failure"}
        "200":
          description: Output, in the order in which it was stored.
          content:
            application/json:
              schema:
                type: object
                required: [chunks, cursor, more]
                properties:
                  chunks: {type: array, items: {$ref: "#/components/schemas/Chunk"}}
                  cursor: {type: string}
                  more: {type: boolean, description: Whether further chunks are stored.}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: What `weft ui --token` prints.}

  parameters:
    App: {name: id, in: path, required: true, schema: {type: string}, example: application_1700000000000_0007}
    Node: {name: name, in: path, required: true, schema: {type: string}, example: node0}
    Page: {name: page, in: query, schema: {type: string}, description: The next_page of the reply before.}

  responses:
    Done:
      description: The change is on disk.
      content:
        application/json:
          schema: {type: object}
    Failure:
      description: >-
        INVALID is 400, or 405 for the method. UNAUTHENTICATED is 401, FORBIDDEN 403, NOT_FOUND 404, CONFLICT 409 and STALE 410.
        LIMIT is 413 for a body, 429 with retry, and otherwise 422. INTERNAL is 500, and UNAVAILABLE 503.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [code, message, field, retry]
                properties:
                  code: {type: string, enum: [INVALID, UNAUTHENTICATED, FORBIDDEN, NOT_FOUND, CONFLICT, STALE, LIMIT, INTERNAL, UNAVAILABLE]}
                  message: {type: string}
                  field: {type: string, description: "The field at fault, if there is one."}
                  retry: {type: boolean, description: Whether the same request may succeed later.}

  schemas:
    Size:
      type: object
      required: [memory_mib, vcores]
      properties:
        memory_mib: {type: integer, format: int64}
        vcores: {type: number}
        others: {type: object, additionalProperties: {type: integer, format: int64}, description: "Counted resources, such as gpu."}

    AppState: {type: string, enum: [ACCEPTED, RUNNING, FINISHED, FAILED, KILLED]}
    AttemptState: {type: string, enum: [SCHEDULED, LAUNCHED, RUNNING, FINISHING, FINISHED, FAILED, KILLED]}
    FinalStatus: {type: string, enum: [UNDEFINED, SUCCEEDED, FAILED, KILLED, ENDED]}
    Locality: {type: string, enum: [NONE, NODE, RACK, ANY], description: NONE means that the ask named no place.}

    Node:
      type: object
      required: [name, rack, state, capacity, used, containers, partition, attributes, reserved, opportunistic, host, version, reason, clock_skew_ms, grace_ms, settings, window,
        drained_by, cooling_down, manager_state, lost_containers]
      properties:
        name: {type: string}
        rack: {type: string}
        state: {type: string, enum: [RUNNING, UNHEALTHY, DECOMMISSIONING, DECOMMISSIONED, LOST, SHUTDOWN]}
        capacity: {$ref: "#/components/schemas/Size"}
        used: {$ref: "#/components/schemas/Size"}
        containers: {type: integer}
        partition: {type: string}
        attributes: {type: object, additionalProperties: {type: string}}
        reserved: {$ref: "#/components/schemas/Size"}
        opportunistic: {$ref: "#/components/schemas/Size"}
        host: {type: string}
        version: {type: string, description: Of Weft. Empty if its manager has not said.}
        reason: {type: string, description: "Why it is unhealthy, or who drained it."}
        clock_skew_ms: {type: integer, format: int64, description: How far its clock is ahead.}
        grace_ms: {type: integer, format: int64, nullable: true, description: What a drain's timeout leaves its containers.}
        drained_by: {type: string, description: "The admin who drained it, until it is resumed."}
        cooling_down: {type: boolean, description: It takes no containers for a while after failed launches. A resume ends that.}
        manager_state: {type: string, description: "RUNNING, LOST or SHUTDOWN: the state of its node manager, which a drain hides in state."}
        lost_containers: {type: integer, description: How many containers it had when it was lost or shut down.}
        window:
          type: object
          nullable: true
          description: The maintenance window that it is in, or else its next.
          allOf: [{$ref: "#/components/schemas/Window"}]
        settings:
          type: object
          nullable: true
          description: What admins have laid over what it registers with.
          required: [capacity]
          properties:
            capacity: {$ref: "#/components/schemas/Size"}
            partition: {type: string}
            attributes: {type: object, additionalProperties: {type: string}}
            removed_attributes: {type: array, items: {type: string}}

    Window:
      type: object
      required: [number, all, start, end, reason, user, timeout_ms, allow_unlimited]
      properties:
        number: {type: integer}
        all: {type: boolean, description: It is for every node.}
        start: {type: string, format: date-time}
        end: {type: string, format: date-time}
        reason: {type: string}
        user: {type: string, description: "Who planned it, or last moved it."}
        timeout_ms: {type: integer, format: int64, nullable: true, description: How long after its start all containers are ended.}
        allow_unlimited: {type: boolean, description: Containers with no time limit may start until it does.}

    UserStorage:
      type: object
      required: [user, files_bytes, taken_bytes, logs_bytes, room_bytes, quota_bytes]
      properties:
        user: {type: string}
        files_bytes: {type: integer, format: int64, description: "Uploads, results, and the standard output of tasks."}
        taken_bytes: {type: integer, format: int64, description: "The part of that which a run has printed, and which is dropped when room is short."}
        logs_bytes: {type: integer, format: int64}
        room_bytes: {type: integer, format: int64, description: How much more the user could store now.}
        quota_bytes: {type: integer, format: int64, description: 0 is none.}

    Holding:
      type: object
      description: What is stored for an application, or an upload that no application keeps.
      required: [id, user, uploads_bytes, results_bytes, output_bytes, logs_bytes, used_at, live]
      properties:
        id: {type: string, description: "The application's id, or the upload's SHA-256."}
        user: {type: string}
        uploads_bytes: {type: integer, format: int64}
        results_bytes: {type: integer, format: int64}
        output_bytes: {type: integer, format: int64}
        logs_bytes: {type: integer, format: int64}
        used_at: {type: string, format: date-time}
        live: {type: boolean, description: "A live application needs it, so it cannot be removed."}

    QueueUser:
      type: object
      required: [name, apps, share, used, use, past_use]
      properties:
        name: {type: string}
        apps: {type: integer, description: "Live ones, in every partition."}
        share: {type: number, nullable: true, description: "Their part of the queue if all its users want more, from 0 to 1. Null with no live application, or unless the policy is fair."}
        used: {$ref: "#/components/schemas/Size"}
        use: {type: number, description: "The same, as a dominant share of the partition."}
        past_use: {type: number, nullable: true, description: "That share, averaged over the past. Null unless the queue has a half-life."}

    Queue:
      type: object
      required: [name, leaf, weight, draining, min, max, used, masters, reserved, opportunistic, apps, admitted_apps, pending, pending_containers, fair_share, owed]
      properties:
        name: {type: string, description: In full.}
        leaf: {type: boolean}
        weight: {type: number}
        draining: {type: boolean, description: "It has been removed, and stays until its applications end."}
        min: {$ref: "#/components/schemas/Size"}
        max: {$ref: "#/components/schemas/Size"}
        used: {$ref: "#/components/schemas/Size"}
        masters: {$ref: "#/components/schemas/Size"}
        reserved: {$ref: "#/components/schemas/Size"}
        opportunistic: {$ref: "#/components/schemas/Size"}
        apps: {type: integer, description: "Live ones, in every partition."}
        admitted_apps: {type: integer, description: Those of them that max_apps has let in.}
        pending: {$ref: "#/components/schemas/Size"}
        pending_containers: {type: integer, format: int64}
        fair_share:
          type: object
          allOf: [{$ref: "#/components/schemas/Size"}]
          description: What it would have if the partition were divided afresh among what runs and what waits. It is never more than it wants.
        owed:
          type: object
          allOf: [{$ref: "#/components/schemas/Size"}]
          description: The part of that which it lacks, if a waiting container fits in that and another queue is above its share.
        users: {type: array, items: {$ref: "#/components/schemas/QueueUser"}, description: "If they were asked for, a leaf's users with live applications or past use."}
        omitted_users: {type: integer, description: "How many more there are, once the reply has 512 KiB of users."}
        past_use: {type: number, description: "Its dominant share of the partition, averaged over the past, if its parent has a half-life."}

    AppSummary:
      type: object
      description: An application as it is now.
      required: [id, name, type, user, queue, priority, tags, state, final_status, diagnostics, submitted_at, running, pending, used, master_node, usage, first_grant_ms]
      properties:
        id: {type: string}
        name: {type: string}
        type: {type: string}
        user: {type: string}
        queue: {type: string}
        priority: {type: integer}
        tags: {type: array, items: {type: string}}
        state: {$ref: "#/components/schemas/AppState"}
        final_status: {$ref: "#/components/schemas/FinalStatus"}
        diagnostics: {type: string, description: "Why it ended, or why its last attempt did."}
        submitted_at: {type: string, format: date-time}
        begin_at: {type: string, format: date-time, description: The time that it was told to wait for.}
        dependencies:
          type: array
          description: The applications that it was told to wait for.
          items: {type: object, required: [application_id, kind], properties: {application_id: {type: string}, kind: {type: string, enum: [SUCCEEDED, ENDED, EACH]}}}
        waits_for: {type: array, items: {type: string}, description: "Those that it, or some of its tasks, may still be waiting for."}
        started_at: {type: string, format: date-time, description: When it got its first container.}
        finished_at: {type: string, format: date-time}
        running: {type: integer, description: "Live containers, other than masters."}
        pending: {type: integer, format: int64, description: Containers that its asks still wait for.}
        used: {$ref: "#/components/schemas/Size"}
        master_node: {type: string, description: Empty unless its master has a container.}
        first_grant_ms: {type: integer, format: int64, nullable: true, description: From its master's first ask to the first grant.}
        usage:
          type: object
          required: [reserved, pending, opportunistic, preempted_containers, preempted, re_reservations, successor_containers, memory_mib_seconds, vcore_seconds, queue_share, cluster_share, locality]
          properties:
            reserved: {$ref: "#/components/schemas/Size"}
            pending: {$ref: "#/components/schemas/Size"}
            opportunistic: {$ref: "#/components/schemas/Size"}
            preempted_containers: {type: integer, format: int64}
            preempted: {$ref: "#/components/schemas/Size"}
            re_reservations: {type: integer, format: int64, description: How often a reservation lapsed or was taken over.}
            successor_containers: {type: integer, format: int64, description: How many of its containers their nodes started as successors.}
            memory_mib_seconds: {type: number}
            vcore_seconds: {type: number}
            queue_share: {type: number, description: "Its dominant share of its queue's maximum, from 0 to 1."}
            cluster_share: {type: number}
            locality:
              type: array
              items:
                type: object
                required: [asked, got, containers]
                properties:
                  asked: {$ref: "#/components/schemas/Locality"}
                  got: {$ref: "#/components/schemas/Locality"}
                  containers: {type: integer, format: int64}

    App:
      type: object
      allOf: [{$ref: "#/components/schemas/AppSummary"}]
      required: [attempts, open_asks, id_ceiling, headroom, reservations, blacklist, storage_wait, effective_priority]
      properties:
        effective_priority: {type: integer, description: What its priority counts for against other users.}
        storage_wait: {type: string, description: "Why the cluster cannot take or give its files or output just now, or empty."}
        attempts:
          type: array
          description: The latest, oldest first.
          items:
            type: object
            required: [id, state, node, tracking_url, diagnostics]
            properties:
              id: {type: string}
              state: {$ref: "#/components/schemas/AttemptState"}
              master_container_id: {type: string}
              node: {type: string}
              tracking_url: {type: string}
              diagnostics: {type: string}
        open_asks:
          type: array
          description: The first 1,000, in the order of service.
          items:
            type: object
            required: [id, count, pending, resources, priority]
            properties:
              id: {type: integer, format: int64}
              count: {type: integer}
              pending: {type: integer}
              resources: {$ref: "#/components/schemas/Size"}
              priority: {type: integer}
        id_ceiling: {type: string, description: "No container number is above it. A string, as it can pass 2^53."}
        headroom: {$ref: "#/components/schemas/Size"}
        reservations:
          type: array
          description: The first 1,000.
          items:
            type: object
            required: [ask_id, node, resources, preempting]
            properties:
              ask_id: {type: integer, format: int64}
              node: {type: string}
              resources: {$ref: "#/components/schemas/Size"}
              preempting: {type: boolean}
        blacklist:
          type: object
          required: [hosts, racks]
          properties:
            hosts: {type: array, items: {type: string}}
            racks: {type: array, items: {type: string}}

    Wait:
      type: object
      required: [ask_id, pending, resources, cause, reason, remedy, missed_opportunities]
      properties:
        ask_id: {type: integer, format: int64, description: 0 for a master.}
        container_id: {type: string, description: "Set if it is this that waits: for its resize, or to start."}
        pending: {type: integer}
        resources: {$ref: "#/components/schemas/Size"}
        cause:
          type: string
          enum: [NONE, NO_NODES, TOO_LARGE, NO_ROOM, RESERVED, PREEMPTING, QUEUE_MAX, USER_MAX, MASTERS_MAX, MAX_APPS, NO_MASTER, UNCOMMITTED, QUEUED, LOCALITY, JOURNAL_FULL, MAINTENANCE, BEGIN_TIME, DEPENDENCY]
        reason: {type: string, description: "The cause, with numbers."}
        remedy: {type: string, description: What would help.}
        missed_opportunities: {type: integer, format: int64}
        latest_start: {type: string, format: date-time, description: "By when its next container will be granted, if time limits tell."}

    TaskState: {type: string, enum: [WAITING, RUNNING, SUCCEEDED, FAILED, STOPPED, UNFINISHED, SKIPPED]}

    TaskCounts:
      type: object
      description: All of a batch's tasks, by state. While history is behind these are the scheduler's counts, in which skipped tasks are among the failed.
      required: [total, waiting, running, succeeded, failed, stopped, unfinished, skipped, retried, lost]
      properties:
        total: {type: integer}
        waiting: {type: integer, description: Those that max_running or an earlier stage holds back are included.}
        running: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer, description: With no retry left.}
        stopped: {type: integer, description: Because another member of their gang failed.}
        unfinished: {type: integer, description: "Killed, or their application ended first."}
        skipped: {type: integer, description: "A task that they waited for did not succeed, or they were killed as they waited."}
        retried: {type: integer, description: "In any state: they failed, and were or will be tried again."}
        lost: {type: integer, description: "In any state: they have been lost with a node."}

    Task:
      type: object
      required: [index, line, state, tries, containers, cause]
      properties:
        index: {type: integer}
        line: {type: string, description: "Its first 1,000 bytes."}
        state: {$ref: "#/components/schemas/TaskState"}
        tries: {type: integer, description: "A container that was lost or preempted, and then replaced, does not count."}
        cause: {type: string, description: "If it was skipped, why."}
        containers:
          type: array
          description: The last 5, oldest first.
          items:
            type: object
            required: [id, node, started_at, exit_status, diagnostics, lost]
            properties:
              id: {type: string}
              node: {type: string}
              started_at: {type: string, format: date-time}
              finished_at: {type: string, format: date-time}
              exit_status: {type: integer, nullable: true}
              diagnostics: {type: string, description: Its first 500 bytes.}
              lost: {type: boolean, description: It was lost with its node.}

    Stage:
      type: object
      description: One that is no longer kept anywhere has no name, state or final_status.
      required: [id, name, dependencies, waits_for, tasks]
      properties:
        id: {type: string}
        name: {type: string}
        state: {$ref: "#/components/schemas/AppState"}
        final_status: {$ref: "#/components/schemas/FinalStatus"}
        dependencies:
          type: array
          items: {type: object, required: [application_id, kind], properties: {application_id: {type: string}, kind: {type: string, enum: [SUCCEEDED, ENDED, EACH]}}}
        waits_for: {type: array, items: {type: string}, description: "Those that it, or some of its tasks, may still be waiting for."}
        begin_at: {type: string, format: date-time, description: "The time that it waits for, until that has come."}
        rerun_of: {type: string}
        tasks:
          type: object
          nullable: true
          allOf: [{$ref: "#/components/schemas/TaskCounts"}]
          description: Null unless it is a batch whose tasks can be listed.

    AppRecords:
      type: object
      description: An application's start and finish records, side by side. The fields of one that history lacks are absent.
      required: [id, final_status]
      properties:
        id: {type: string}
        name: {type: string}
        type: {type: string}
        user: {type: string}
        queue: {type: string}
        submitted_at: {type: string, format: date-time}
        started_at: {type: string, format: date-time}
        tags: {type: array, items: {type: string}}
        priority: {type: integer}
        finished_at: {type: string, format: date-time}
        diagnostics: {type: string}
        final_status: {$ref: "#/components/schemas/FinalStatus"}
        state: {$ref: "#/components/schemas/AppState"}
        final_queue: {type: string, description: It differs from queue if the application was moved.}

    AttemptRecords:
      type: object
      description: The same for an attempt.
      required: [id]
      properties:
        id: {type: string}
        host: {type: string}
        master_container_id: {type: string}
        started_at: {type: string, format: date-time}
        finished_at: {type: string, format: date-time}
        diagnostics: {type: string}
        final_status: {$ref: "#/components/schemas/FinalStatus"}
        state: {$ref: "#/components/schemas/AttemptState"}
        tracking_url: {type: string}
        rpc_port: {type: integer}

    ContainerRecords:
      type: object
      description: The same for a container.
      required: [id, finished_at, exit_status]
      properties:
        id: {type: string}
        resources: {$ref: "#/components/schemas/Size"}
        node: {type: string}
        priority: {type: integer}
        started_at: {type: string, format: date-time}
        user: {type: string}
        group: {type: string, description: "The user's groups at the submission, sorted and joined by commas."}
        queue: {type: string}
        ask_id: {type: integer, format: int64}
        ask_index: {type: integer}
        locality: {$ref: "#/components/schemas/Locality"}
        master: {type: boolean}
        opportunistic: {type: boolean}
        successor: {type: boolean, description: "It was granted ahead of need, and started_at is its start."}
        finished_at: {type: string, format: date-time, nullable: true}
        exit_status: {type: integer, nullable: true, description: Negative if the cluster ended it.}
        diagnostics: {type: string}
        peak_memory_bytes: {type: integer, format: int64}
        cpu_ms: {type: integer, format: int64}
        memory_mib_seconds: {type: number}
        vcore_seconds: {type: number}
        held_ms: {type: integer, format: int64, description: Without the time in which the cluster had no scheduler.}
        execs: {type: integer, format: int64, description: How many commands its user asked to run in it. Left out if none.}
        exec_programs: {type: string, description: 'Their programs, each once, joined by commas.'}
        final_queue: {type: string, description: The queue that its application last moved to while it ran. Left out if none.}
        moved_at: {type: string, format: date-time, description: When that was.}
        output_bytes: {type: integer, format: int64, description: -1 if its node never said.}
        replaced: {type: boolean, description: "Its ask will be granted another, with the same index."}

    Totals:
      type: object
      description: Sums over the containers of an application that history has.
      required: [containers, running, failed, memory_mib_seconds, vcore_seconds, cpu_ms, node_local, rack_local, off_rack, asked_memory_mib, peak_memory_mib, memory_tenths]
      properties:
        containers: {type: integer, format: int64, description: Masters included.}
        running: {type: integer, format: int64}
        failed: {type: integer, format: int64}
        memory_mib_seconds: {type: number, description: Of those that have ended.}
        vcore_seconds: {type: number, description: Of those that have ended.}
        cpu_ms: {type: integer, format: int64, description: Of those that have ended.}
        node_local: {type: integer, format: int64}
        rack_local: {type: integer, format: int64}
        off_rack: {type: integer, format: int64}
        asked_memory_mib: {type: integer, format: int64, description: Of the tasks whose peak is known.}
        peak_memory_mib: {type: integer, format: int64}
        memory_tenths:
          type: array
          items: {type: integer, format: int64}
          minItems: 10
          maxItems: 10
          description: How many of those used up to a tenth of their size, up to two tenths, and so on.

    PeriodUsage:
      type: object
      description: Divided by the period's seconds, each sum of what was held is an average.
      required: [from, to, user, queue, container_seconds, memory_mib_seconds, vcore_seconds, gpu_seconds]
      properties:
        from: {type: string, format: date-time, description: "The start of the period, but no earlier than the first use that history has."}
        to: {type: string, format: date-time, description: "Its end, but no later than now."}
        user: {type: string, description: Empty unless it is in by.}
        queue: {type: string, description: Likewise. A container counts for its application's queue at the time.}
        container_seconds: {type: number, description: "With app, it includes any time without a scheduler."}
        memory_mib_seconds: {type: number}
        vcore_seconds: {type: number}
        gpu_seconds: {type: number}
        group: {type: string, description: "Empty unless it is in by. The user's groups at the submission, sorted and joined by commas."}
        cpu_seconds: {type: number, description: "The processor time of the containers that ended in the period. This and the next three are 0 with app."}
        measured_vcore_seconds: {type: number, description: What those of them that were measured had held in their whole lives.}
        peak_memory_mib_seconds: {type: number, description: "Their peaks, each times the seconds for which it was held."}
        measured_memory_mib_seconds: {type: number, description: What those of them whose peak is known had held in their whole lives.}

    Chunk:
      type: object
      description: Chunks of one stream may overlap, so skip what was read before. A gap is output that was cut.
      required: [container_id, stderr, offset, data]
      properties:
        container_id: {type: string}
        stderr: {type: boolean}
        offset: {type: integer, format: int64}
        data: {type: string, format: byte}
