# Opportunistic tasks run in spare room. They are stopped as soon as ordinary tasks need it, and run again afterwards.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
apps:
  - {name: spare, tasks: [{count: 4, opportunistic: true, duration: 60s}]}
  - {name: owed, at: 10s, tasks: [{count: 2, duration: 20s}]}

#> 0s spare running=4 vcores=0 spare_vcores=4
#> 10s spare lost=2 queued=2 preempted=0 cause=QUEUED,QUEUED
#> end owed started_s=10
#> end spare state=FINISHED finished_s=90
