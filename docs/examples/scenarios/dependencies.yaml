# An application that waits for another takes no place under max_apps, and its deadlines start when the wait ends.
# call is killed at its max_lifetime, so merge and report never run. tidy uses after_any, so it runs anyway.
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
