# Single tasks would take each slot as soon as it is free. The gang reserves slots until it has all four.
nodes: [{name: n, count: 6, resources: {memory: 2G, vcores: 1}}]
apps:
  - name: singles
    tasks:
      - {count: 6, every: 3s, duration: 20s}
      - {count: endless, at: 16s, duration: 20s}
  - {name: gang, at: 30s, tasks: [{count: 4, gang: true, duration: 30s}]}

#> 30s..90s gang running=0|4
#> 90s gang state=FINISHED started_s<=50
#> 90s singles running=6
