# With durations, each task has its own length, and keeps it when it runs again. With linger, a master outlives its last task.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
apps:
  - {name: asks-again, tasks: [{durations: [5s, 30s]}]}
  - {name: replaced, linger: 7s, tasks: [{durations: [1s, 40s], replace: true}]}
  - {name: no-tasks, at: 20s, linger: 1m, master: {memory: 1G}}
events:
  - {at: 10s, lose_node: n0}
  - {at: 20s, return_node: n0}

#> end asks-again granted=3 succeeded=2 finished_s=50
#> end replaced granted=3 succeeded=2 finished_s=67
#> end no-tasks state=FINISHED finished_s=80
