# A stage waits with no place under max_apps, whatever its priority, and its deadlines count from the end of that wait.
# When a stage does not succeed, all that needed it to ends, and what waited only for its end goes on.
nodes: [{name: n}]
queues: [{name: default, max_apps: 1}]
apps:
  - {name: align, tasks: [{duration: 10m}]}
  - {name: call, after: [align], priority: 5, start_deadline: 1m, max_lifetime: 5m, tasks: [{duration: forever}]}
  - {name: merge, after: [call], tasks: [{duration: 1m}]}
  - {name: report, after: [merge], tasks: [{duration: 1m}]}
  - {name: tidy, after_any: [call], tasks: [{duration: 1m}]}

#> 120s call running=0 reason~"to succeed"
#> end call started_s=600 finished_s=900
#> end report finished_s=900 reason~"it can never run"
#> end tidy started_s=900 finished_s=960
