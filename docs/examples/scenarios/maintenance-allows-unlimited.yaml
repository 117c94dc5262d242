# The admin lets work with no limit start ahead of a window on one node, and ends what is left ten minutes into it.
# The window is then cut short.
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
