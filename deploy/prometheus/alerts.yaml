# Alert rules for Weft. They take each cluster to be one job, with a name that starts with weft.
# After a change: promtool test rules alerts_test.yaml
groups:
  - name: weft-services
    rules:
      - alert: WeftNoScheduler
        expr: group by (job) (up{job=~"weft.*"}) unless max by (job) (weft_scheduler_leader) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler leads in {{ $labels.job }}.
          description: Containers run on, and nothing new starts. Start a scheduler, or read its log.

      - alert: WeftProcessDown
        expr: up{job=~"weft.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: Start it, or take it out of Prometheus's targets.

      - alert: WeftProcessNotReady
        expr: weft_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs, and is not ready."
          description: Its /readyz gives the reason.

      - alert: WeftCertificateEnding
        expr: weft_nats_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: The TLS certificate of {{ $labels.instance }} ends in {{ $value | humanizeDuration }}.
          description: Nobody can connect after that. See `weft creds renew --help`.

      - alert: WeftWebCertificateEnding
        expr: weft_web_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: The TLS certificate of the pages at {{ $labels.instance }} ends in {{ $value | humanizeDuration }}.
          description: Browsers and scripts refuse them after that. Replace the certificate, or see `weft creds renew --help`, and restart web.

      - alert: WeftRotationUnfinished
        expr: max by (job, kind) (weft_rotations_unfinished) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "A rotation of {{ $labels.kind }} keys in {{ $labels.job }} has been unfinished for four hours."
          description: The old keys still work. `weft creds list` prints the command that finishes it. If that shows none, run `weft creds sync`.

  - name: weft-storage
    rules:
      - alert: WeftDiskFull
        expr: weft_nats_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "The disk of the NATS server {{ $labels.instance }} is full."
          description: The server stores nothing until there is room. Free some, and it goes on by itself.

      - alert: WeftJournalStalled
        expr: max by (job) (weft_journal_write_pending_seconds) > 30
        labels: {severity: critical}
        annotations:
          summary: A write to the journal of {{ $labels.job }} has waited for {{ $value | humanizeDuration }}.
          description: No decision takes effect until it ends. Check that most NATS servers run, and that their disks have room.

      - alert: WeftJournalSlow
        expr: histogram_quantile(0.9, sum by (job, le) (rate(weft_journal_write_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One write in ten to the journal of {{ $labels.job }} takes {{ $value | humanizeDuration }} or more.
          description: Every request and grant waits for these. Check the disks of the NATS servers, and the network between them.

      - alert: WeftJournalFilling
        expr: max by (job) (weft_journal_used_bytes / weft_journal_limit_bytes) > 0.65
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The journal of {{ $labels.job }} is {{ $value | humanizePercentage }} full.
          description: New work stops at 80%. Check that the history writer runs and read its log, or raise storage.journal.

      - alert: WeftJournalFull
        expr: max by (job) (weft_journal_full) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} takes no new work, since its journal is full."
          description: Start the history writer, or mend what its log names. Work then goes on by itself.

      - alert: WeftHistoryLagging
        expr: max by (job) (weft_history_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The history of {{ $labels.job }} is {{ $value | humanizeDuration }} behind.
          description: The history writer is dead, stuck or slow. Nothing is lost, but `weft run` sees no progress and the journal grows.

      - alert: WeftHistoryIndexBehind
        expr: weft_history_index_behind_records > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The index of {{ $labels.instance }} lacks {{ $value | humanize }} records.
          description: Lists of applications and sums of usage need it. Read the history writer's log, and check its disk.

      - alert: WeftStoreFilling
        expr: max by (job) (weft_store_used_bytes{kind="files"} / weft_store_limit_bytes) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The file store of {{ $labels.job }} is {{ $value | humanizePercentage }} full."
          description: "`weft files list` shows who holds it, and `weft files rm` frees it. Or raise storage.files."

      - alert: WeftTasksWaitForRoom
        expr: max by (job) (weft_store_waiting_applications{cause="no_room"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The store of {{ $labels.job }} has no room for the results or output of {{ $value }} applications."
          description: Their tasks fail after node.room_wait. `weft files list` shows which users have no room left. Remove files, or raise their quota or storage.files.

      - alert: WeftStoreUnavailable
        expr: max by (job) (weft_store_waiting_applications{cause="unavailable"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.job }} does not serve {{ $value }} applications."
          description: Their tasks fail after node.room_wait. `weft app why` about one of them gives the store's error.

      - alert: WeftS3Failing
        expr: |
          sum by (job, instance) (increase(weft_s3_requests_total{outcome="failed"}[5m]))
            / sum by (job, instance) (increase(weft_s3_requests_total[5m])) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests from {{ $labels.instance }} to S3 fail."
          description: Uploads fail, and tasks wait. Check that the store can be reached and has room, and that clientapi's AWS keys are valid.

      - alert: WeftNodeKeepsResults
        expr: weft_node_kept_bytes > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has the only copy of {{ $value | humanize1024 }}B of results and output."
          description: The store refused them, and the node deletes them after node.keep_age. Free room with `weft files rm`, or mend the S3 store.

  - name: weft-work
    rules:
      # A guarantee is met once any resource that it names is, so a queue is starved only if it is short of all.
      - alert: WeftQueueBelowGuarantee
        expr: |
          max by (job, queue, partition) (weft_queue_used{leaf="true"} / (weft_queue_guaranteed > 0)) < 0.5
          and max by (job, queue, partition) (weft_queue_waiting) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} waits, and has only {{ $value | humanizePercentage }} of its guarantee."
          description: Ask `weft app why` about one of its applications. Preemption may be off, or a limit may hold it back.

      - alert: WeftQueueStuck
        expr: |
          max by (job, queue) (weft_queue_longest_wait_seconds{leaf="true"}) > 3600
          and sum by (job, queue) (increase(weft_queue_wait_seconds_count[1h])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} has waited for {{ $value | humanizeDuration }}, and has had no grant for an hour."
          description: Ask `weft app why` about one of its applications.

      - alert: WeftMuchPreemption
        expr: |
          sum by (job, queue) (increase(weft_queue_preempted_containers_total[30m])) > 10
          and sum by (job, queue) (increase(weft_queue_preempted_containers_total[30m]))
            > 0.2 * sum by (job, queue) (increase(weft_queue_wait_seconds_count[30m]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} keeps losing more than a fifth of its containers to preemption."
          description: Their work is done again. Give the queue a higher min or a lower max, and try it first with `weft history export`.

      - alert: WeftBatchStalled
        expr: max by (job) (weft_batch_longest_delay_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "A batch in {{ $labels.job }} has been held up for {{ $value | humanizeDuration }}."
          description: It starts no further tasks. The log of the leading appmaster names it and the cause. Check that clientapi and the history writer run.

      - alert: WeftStageAwaitsHistory
        expr: max by (job) (weft_stages_waiting{cause="history"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} pipeline stages in {{ $labels.job }} cannot start, though all that they wait for has ended."
          description: They follow a rerun, so history must say how the earlier tasks ended. Check that the history writer runs, and read clientapi's log.

      - alert: WeftStageWaitingLong
        expr: max by (job) (weft_stage_longest_wait_seconds) > 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A pipeline stage in {{ $labels.job }} has waited for {{ $value | humanizeDuration }}."
          description: It may wait for an application that never ends. Find it with `weft app list`, and ask `weft app why` about it.

      # An overdue reservation lapses within minutes and is made again later, so this adds up the time: over 2 minutes in 30.
      - alert: WeftReservedStartOverdue
        expr: count_over_time((max by (job) (weft_reserved_starts_overdue) > 0)[30m:15s]) > 8
        labels: {severity: warning}
        annotations:
          summary: "Work in {{ $labels.job }} keeps waiting after its reserved start."
          description: A container in its way was slow to start, or does not stop. `weft node list --json` shows which nodes hold reserved room.

  - name: weft-nodes
    rules:
      - alert: WeftNodesOut
        expr: |
          sum by (job) (max by (job, state) (weft_nodes{state=~"LOST|UNHEALTHY"}))
            / sum by (job) (max by (job, state) (weft_nodes{state=~"LOST|UNHEALTHY|RUNNING"})) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the nodes of {{ $labels.job }} are lost or unhealthy."
          description: "`weft node list` says which, and why. Drain one that is gone for good, and it counts no more."

      - alert: WeftAccountsUnavailable
        expr: weft_node_containers_awaiting_account > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot look up users' accounts, and {{ $value }} containers wait there."
          description: Its directory service, such as LDAP or SSSD, is down. `weft node list` gives the error. They start once it is back.

      - alert: WeftDrainWaitsForData
        expr: max by (job) (weft_drains_waiting{cause="data"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} drained nodes of {{ $labels.job }} are idle, but still hold data such as map output."
          description: "`weft node list` names the applications. Wait for them to end, or drain again with --timeout, and they do that work again."

      - alert: WeftMaintenanceOverrun
        expr: max by (job) (weft_maintenance_nodes{state="busy"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes of {{ $labels.job }} are in a maintenance window, and are not empty."
          description: "`weft node window list` names the applications. Move the window, or end their containers with `weft node drain --timeout`."
