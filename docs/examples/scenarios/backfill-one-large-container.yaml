# large needs a whole GPU node, and reserves the one that will be free first. Until then, short tasks use that node's
# idle cores. Work in the other partition is not affected.
nodes:
  - {name: g, count: 2, partition: gpu, resources: {memory: 8G, vcores: 4, gpu: 2}}
  - {name: c, resources: {memory: 8G, vcores: 4}}
queues: [{name: default, policy: fifo}]
apps:
  - {name: soon, tasks: [{partition: gpu, hosts: [g0], resources: {gpu: 1}, duration: 1h, timeout: 1h}]}
  - {name: late, tasks: [{partition: gpu, hosts: [g1], resources: {gpu: 1}, duration: 9h, timeout: 9h}]}
  - {name: large, at: 1s, tasks: [{partition: gpu, resources: {vcores: 4, gpu: 2}, duration: 1h}]}
  - {name: long, at: 2s, tasks: [{partition: gpu, count: 6, duration: 5h, timeout: 5h}]}
  - {name: short, at: 3s, tasks: [{partition: gpu, count: 3, duration: 30m, timeout: 40m}]}
  - {name: elsewhere, at: 3s, tasks: [{count: 4, duration: forever}]}

#> 5s large reserved_on=g0 latest_start_s=3600
#> 5s long running=3
#> 5s short running=3 backfilled=3
#> 5s elsewhere running=4
#> end large started_s=3600
