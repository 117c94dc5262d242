# With allow_unlimited, a task with no time limit may start before a maintenance window. It is stopped ten minutes
# into the window, by the window's timeout. The admin postpones the window, and later cancels the rest of it.
nodes: [{name: n, resources: {memory: 1G, vcores: 1}}]
apps:
  - {name: unlimited, at: 1m, tasks: [{duration: 2h}]}
events:
  - {at: 0s, plan_window: {nodes: [n0], start: 30m, for: 4h, timeout: 10m, allow_unlimited: true}}
  - {at: 10m, move_window: {number: 1, start: 1h}}
  - {at: 2h, cancel_window: 1}

#> 4199s unlimited running=1
#> 4200s unlimited running=0
#> end unlimited finished_s=14400
