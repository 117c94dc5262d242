# Asks that name no partition borrow a shared one when the other nodes are full. They are preempted for asks that name it.
nodes:
  - {name: n, resources: {memory: 2G, vcores: 2}}
  - {name: g, partition: gpu, resources: {memory: 4G, vcores: 4}}
shared_partitions: [gpu]
apps:
  - {name: plain, tasks: [{count: 2, duration: forever}, {count: 4, at: 5s, duration: forever}]}
  - {name: train, at: 10s, tasks: [{count: 3, partition: gpu, duration: forever}]}

#> 0s plain on=n0,n0
#> 5s plain running=6
#> end train running=3 started_s=26
#> end plain on=g0,n0,n0 preempted=3
