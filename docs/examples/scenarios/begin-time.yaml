# nightly waits for its begin time. Until then it takes no place under max_apps, and its deadlines do not run.
nodes: [{name: n}]
queues: [{name: default, max_apps: 1}]
apps:
  - {name: nightly, begin: 8h, start_deadline: 1m, max_lifetime: 1h, tasks: [{duration: forever}]}
  - {name: prompt, at: 1m, tasks: [{duration: 10m}]}

#> 120s nightly running=0 reason~"its begin time is"
#> end prompt started_s=60
#> end nightly started_s=28800 finished_s=32400
