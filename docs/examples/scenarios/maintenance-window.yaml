# A maintenance window starts after two hours. Work whose limit ends before then may start, and the rest waits until
# the window is over. Work that was running before the window was planned is not stopped.
nodes: [{name: n, count: 8, resources: {memory: 1G, vcores: 1}}]
apps:
  - {name: old, tasks: [{duration: 150m}]}
  - {name: short, at: 2m, tasks: [{duration: 30m, timeout: 1h}]}
  - {name: long, at: 2m, tasks: [{duration: 30m, timeout: 3h}]}
  - {name: unlimited, at: 2m, tasks: [{duration: 30m}]}
  - {name: mortal, at: 2m, max_lifetime: 1h, master: {}, tasks: [{duration: 30m}]}
  - {name: immortal, at: 2m, master: {}, tasks: [{duration: 30m, timeout: 1h}]}
  - {name: slow, at: 110m, tasks: [{launch_after: 5m, duration: 9m, timeout: 10m}]}
events:
  - {at: 1m, plan_window: {start: 2h, for: 4h, reason: firmware}}

#> 180s short running=1
#> 180s mortal running=1
#> 180s long running=0 reason~"with its time limit of 3h0m0s it would run into maintenance window 1 (firmware)"
#> 180s unlimited running=0 reason~"with no time limit"
#> 180s immortal running=0 reason~"with no time limit"
#> 7199s slow running=1
#> 7200s slow running=0 reason~"are in maintenance window 1"
#> end old finished_s=9000
#> end long started_s=21600
#> end unlimited started_s=21600
#> end slow succeeded=1
