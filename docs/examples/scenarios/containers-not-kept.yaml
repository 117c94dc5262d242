# With keep_containers off, tasks end with their attempt and start over.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
apps:
  - {name: a, keep_containers: false, master: {}, tasks: [{count: 2, duration: 60s}]}
events:
  - {at: 10s, fail_master: a}

#> 10s a running=0 state=ACCEPTED reason~"the next starts in"
#> end a state=FINISHED granted=4 lost=2 finished_s=70.5
