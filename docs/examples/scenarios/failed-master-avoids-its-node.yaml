# A new master avoids nodes where an earlier master failed. Once masters have failed on every node, it takes any.
nodes:
  - {name: big, resources: {memory: 16G, vcores: 16}}
  - {name: small, resources: {memory: 2G, vcores: 2}}
apps:
  - {name: a, max_attempts: 3, master: {}, tasks: [{count: 2, duration: 60s}]}
events:
  - {at: 10s, fail_master: a}
  - {at: 20s, fail_master: a}

#> 0s a master_on=big0
#> 15s a master_on=small0 attempts=2 running=2
#> end a state=FINISHED attempts=3 granted=2 finished_s=60
