# Each case says exactly which alerts fire, and so that no other does. Run: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a busy cluster that is well, and near each threshold
    interval: 1m
    input_series:
      - {series: 'up{job="weft",instance="a"}', values: 1x10 0 0 0 1x80}
      - {series: 'up{job="other",instance="z"}', values: 0x90}
      - {series: 'weft_ready{job="weft",instance="a"}', values: 0 0 0 1x90}
      - {series: 'weft_scheduler_leader{job="weft",instance="a"}', values: 1x10 0x80}
      - {series: 'weft_scheduler_leader{job="weft",instance="b"}', values: 0x11 1x80}
      - {series: 'weft_nats_certificate_expiry_timestamp_seconds{job="weft",instance="n"}', values: 2700000x90}
      - {series: 'weft_web_certificate_expiry_timestamp_seconds{job="weft",instance="p"}', values: 2700000x90}
      - {series: 'weft_journal_write_pending_seconds{job="weft"}', values: 20x90}
      - {series: 'weft_journal_write_seconds_bucket{job="weft",le="0.128"}', values: 0+95x90}
      - {series: 'weft_journal_write_seconds_bucket{job="weft",le="1.024"}', values: 0+100x90}
      - {series: 'weft_journal_write_seconds_bucket{job="weft",le="+Inf"}', values: 0+100x90}
      - {series: 'weft_journal_used_bytes{job="weft"}', values: 60x90}
      - {series: 'weft_journal_limit_bytes{job="weft"}', values: 100x90}
      - {series: 'weft_journal_full{job="weft"}', values: 0x90}
      - {series: 'weft_history_lag_seconds{job="weft"}', values: 50x90}
      - {series: 'weft_history_index_behind_records{job="weft"}', values: 900000x10 5000x80}
      - {series: 'weft_nodes{job="weft",state="RUNNING"}', values: 19x90}
      - {series: 'weft_nodes{job="weft",state="LOST"}', values: 1x90}
      - {series: 'weft_nodes{job="weft",state="DECOMMISSIONED"}', values: 30x90}
      # Logs fill their store by design, and each of the other waits ends in time.
      - {series: 'weft_store_used_bytes{job="weft",kind="logs"}', values: 94x90}
      - {series: 'weft_store_limit_bytes{job="weft",kind="logs"}', values: 100x90}
      - {series: 'weft_store_used_bytes{job="weft",kind="files"}', values: 79x90}
      - {series: 'weft_store_limit_bytes{job="weft",kind="files"}', values: 100x90}
      - {series: 'weft_store_waiting_applications{job="weft",cause="no_room"}', values: 1x3 0x86}
      - {series: 'weft_store_waiting_applications{job="weft",cause="unavailable"}', values: 1x3 0x86}
      - {series: 'weft_s3_requests_total{job="weft",instance="c",outcome="ok"}', values: 0+10x90}
      - {series: 'weft_s3_requests_total{job="weft",instance="c",outcome="failed"}', values: 0+5x90}
      - {series: 'weft_s3_requests_total{job="weft",instance="idle",outcome="ok"}', values: 7x90}
      - {series: 'weft_s3_requests_total{job="weft",instance="idle",outcome="failed"}', values: 9x90}
      - {series: 'weft_nats_disk_full{job="weft",instance="n"}', values: 0x90}
      - {series: 'weft_node_kept_bytes{job="weft",instance="w"}', values: 5000x25 0x64}
      - {series: 'weft_node_containers_awaiting_account{job="weft",instance="w"}', values: 2x3 0x86}
      - {series: 'weft_rotations_unfinished{job="weft",kind="user"}', values: 1x90}
      - {series: 'weft_batch_longest_delay_seconds{job="weft"}', values: 200x90}
      - {series: 'weft_stages_waiting{job="weft",cause="upstream"}', values: 3x90}
      - {series: 'weft_stages_waiting{job="weft",cause="history"}', values: 1x8 0x81}
      - {series: 'weft_stage_longest_wait_seconds{job="weft"}', values: 500000+60x90}
      - {series: 'weft_reserved_starts_overdue{job="weft"}', values: 50 0x9 1 0x79}
      - {series: 'weft_drains_waiting{job="weft",cause="containers"}', values: 2x90}
      - {series: 'weft_drains_waiting{job="weft",cause="data"}', values: 1x50 0x39}
      - {series: 'weft_maintenance_nodes{job="weft",state="empty"}', values: 9x90}
      - {series: 'weft_maintenance_nodes{job="weft",state="busy"}', values: 9x3 0x86}
      # It waits for long, but it has all its vcores, and is granted more.
      - {series: 'weft_queue_used{job="weft",queue="root.a",leaf="true",resource="vcores"}', values: 8x90}
      - {series: 'weft_queue_guaranteed{job="weft",queue="root.a",leaf="true",resource="vcores"}', values: 8x90}
      - {series: 'weft_queue_used{job="weft",queue="root.a",leaf="true",resource="memory"}', values: 1x90}
      - {series: 'weft_queue_guaranteed{job="weft",queue="root.a",leaf="true",resource="memory"}', values: 100x90}
      - {series: 'weft_queue_waiting{job="weft",queue="root.a",leaf="true",resource="vcores"}', values: 50x90}
      - {series: 'weft_queue_longest_wait_seconds{job="weft",queue="root.a",leaf="true"}', values: 4000+60x90}
      - {series: 'weft_queue_wait_seconds_count{job="weft",queue="root.a",kind="task"}', values: 0+10x90}
      - {series: 'weft_queue_preempted_containers_total{job="weft",queue="root.a"}', values: 0+1x90}
      # It has nothing, and wants nothing.
      - {series: 'weft_queue_used{job="weft",queue="root.b",leaf="true",resource="vcores"}', values: 0x90}
      - {series: 'weft_queue_guaranteed{job="weft",queue="root.b",leaf="true",resource="vcores"}', values: 8x90}
      - {series: 'weft_queue_waiting{job="weft",queue="root.b",leaf="true",resource="vcores"}', values: 0x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 90m, exp_samples: []}

  - name: one cluster has only a standby, and another is down
    interval: 1m
    input_series:
      - {series: 'up{job="weft",instance="a"}', values: 1x10}
      - {series: 'weft_ready{job="weft",instance="a"}', values: 0x10}
      - {series: 'weft_scheduler_leader{job="weft",instance="a"}', values: 0x10}
      - {series: 'up{job="weft-east",instance="b"}', values: 0x10}
      - {series: 'up{job="weft-west",instance="c"}', values: 1x10}
      - {series: 'weft_scheduler_leader{job="weft-west",instance="c"}', values: 1x10}
      - {series: 'weft_nats_certificate_expiry_timestamp_seconds{job="weft-west",instance="n"}', values: 86400x10}
      - {series: 'weft_web_certificate_expiry_timestamp_seconds{job="weft-west",instance="p"}', values: 86400x10}
    promql_expr_test:
      - expr: &firing count by (alertname, job, queue) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="WeftNoScheduler",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftProcessNotReady",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftNoScheduler",job="weft-east"}'}
          - {value: 1, labels: '{alertname="WeftProcessDown",job="weft-east"}'}
          - {value: 1, labels: '{alertname="WeftCertificateEnding",job="weft-west"}'}
          - {value: 1, labels: '{alertname="WeftWebCertificateEnding",job="weft-west"}'}

  - name: the history writer is dead, so only the scheduler reports
    interval: 1m
    input_series:
      - {series: 'weft_history_lag_seconds{job="weft"}', values: 0+60x30}
      - {series: 'weft_journal_used_bytes{job="weft"}', values: 50+1x30}
      - {series: 'weft_journal_limit_bytes{job="weft"}', values: 100x30}
      - {series: 'weft_journal_full{job="weft"}', values: 0x29 1}
    alert_rule_test:
      - alertname: WeftHistoryLagging
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: weft, severity: warning}
            exp_annotations:
              summary: The history of weft is 5m 0s behind.
              description: The history writer is dead, stuck or slow. Nothing is lost, but `weft run` sees no progress and the journal grows.
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="WeftHistoryLagging",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftJournalFilling",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftJournalFull",job="weft"}'}

  - name: the disks are slow, and then stop
    interval: 1m
    input_series:
      - {series: 'weft_journal_write_seconds_bucket{job="weft",le="0.128"}', values: 0+50x20}
      - {series: 'weft_journal_write_seconds_bucket{job="weft",le="1.024"}', values: 0+100x20}
      - {series: 'weft_journal_write_seconds_bucket{job="weft",le="+Inf"}', values: 0+100x20}
      - {series: 'weft_journal_write_pending_seconds{job="weft"}', values: 0x19 45}
      - {series: 'weft_history_index_behind_records{job="weft"}', values: 20000+1000x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="WeftJournalSlow",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftJournalStalled",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftHistoryIndexBehind",job="weft"}'}

  - name: nodes are out, one queue is starved, and another is preempted over and over
    interval: 1m
    input_series:
      - {series: 'weft_nodes{job="weft",state="RUNNING"}', values: 16x70}
      - {series: 'weft_nodes{job="weft",state="LOST"}', values: 2x70}
      - {series: 'weft_nodes{job="weft",state="UNHEALTHY"}', values: 2x70}
      - {series: 'weft_queue_used{job="weft",queue="root.a",leaf="true",resource="vcores"}', values: 1x70}
      - {series: 'weft_queue_guaranteed{job="weft",queue="root.a",leaf="true",resource="vcores"}', values: 8x70}
      - {series: 'weft_queue_used{job="weft",queue="root.a",leaf="true",resource="memory"}', values: 5x70}
      - {series: 'weft_queue_guaranteed{job="weft",queue="root.a",leaf="true",resource="memory"}', values: 0x70}
      - {series: 'weft_queue_waiting{job="weft",queue="root.a",leaf="true",resource="vcores"}', values: 4x70}
      - {series: 'weft_queue_longest_wait_seconds{job="weft",queue="root.a",leaf="true"}', values: 0+60x70}
      - {series: 'weft_queue_wait_seconds_count{job="weft",queue="root.a",kind="task"}', values: 1x70}
      - {series: 'weft_queue_wait_seconds_count{job="weft",queue="root.b",kind="task"}', values: 0+10x70}
      - {series: 'weft_queue_preempted_containers_total{job="weft",queue="root.b"}', values: 0+3x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="WeftNodesOut",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftQueueBelowGuarantee",job="weft",queue="root.a"}'}
          - {value: 1, labels: '{alertname="WeftQueueStuck",job="weft",queue="root.a"}'}
          - {value: 1, labels: '{alertname="WeftMuchPreemption",job="weft",queue="root.b"}'}

  - name: the store is full, and so is a disk
    interval: 1m
    input_series:
      - {series: 'weft_store_used_bytes{job="weft",kind="files"}', values: 90x40}
      - {series: 'weft_store_limit_bytes{job="weft",kind="files"}', values: 100x40}
      - {series: 'weft_store_waiting_applications{job="weft",cause="no_room"}', values: 2x40}
      - {series: 'weft_node_kept_bytes{job="weft",instance="w"}', values: 5000x40}
      - {series: 'weft_nats_disk_full{job="weft",instance="n"}', values: 0x39 1}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: '{alertname="WeftStoreFilling",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftTasksWaitForRoom",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftNodeKeepsResults",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftDiskFull",job="weft"}'}

  - name: S3 and the directory service are down
    interval: 1m
    input_series:
      - {series: 'weft_s3_requests_total{job="weft",instance="c",outcome="ok"}', values: 900x10}
      - {series: 'weft_s3_requests_total{job="weft",instance="c",outcome="failed"}', values: 0+30x10}
      - {series: 'weft_store_waiting_applications{job="weft",cause="unavailable"}', values: 1x10}
      - {series: 'weft_node_containers_awaiting_account{job="weft",instance="w"}', values: 4x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="WeftS3Failing",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftStoreUnavailable",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftAccountsUnavailable",job="weft"}'}

  - name: batches, stages and a reserved start are held up
    interval: 1m
    input_series:
      - {series: 'weft_batch_longest_delay_seconds{job="weft"}', values: 0+60x11}
      - {series: 'weft_stages_waiting{job="weft",cause="history"}', values: 1x11}
      - {series: 'weft_stage_longest_wait_seconds{job="weft"}', values: 604500+60x11}
      - {series: 'weft_reserved_starts_overdue{job="weft"}', values: 1 0x7 1 1 0} # it lapses, and is made again
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {value: 1, labels: '{alertname="WeftBatchStalled",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftStageAwaitsHistory",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftStageWaitingLong",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftReservedStartOverdue",job="weft"}'}

  - name: an admin has left a drain, a window and a rotation unfinished
    interval: 1m
    input_series:
      - {series: 'weft_drains_waiting{job="weft",cause="data"}', values: 1x241}
      - {series: 'weft_maintenance_nodes{job="weft",state="busy"}', values: 2x241}
      - {series: 'weft_rotations_unfinished{job="weft",kind="services"}', values: 1x241}
      - {series: 'weft_rotations_unfinished{job="weft",kind="user"}', values: 0x241}
    promql_expr_test:
      - expr: *firing
        eval_time: 241m
        exp_samples:
          - {value: 1, labels: '{alertname="WeftDrainWaitsForData",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftMaintenanceOverrun",job="weft"}'}
          - {value: 1, labels: '{alertname="WeftRotationUnfinished",job="weft"}'}
