# Weights alone cause no preemption, so ads waits for bio's tasks to end. `weft app why` suggests preemption: fair.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
queues: [{name: ads, weight: 3}, {name: bio}]
apps:
  - {name: flood, queue: bio, tasks: [{count: 20, duration: 60s}]}
  - {name: report, queue: ads, at: 10s, tasks: [{count: 20, duration: 60s}]}

#> 30s report running=0 reason~"only `preemption: fair` takes that back"
#> 60s report running=3
#> end all preempted=0
