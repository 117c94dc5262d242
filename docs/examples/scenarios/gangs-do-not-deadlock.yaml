# Six slots become free, one each second, while two gangs of four wait. The gangs do not split the slots
# between them: one starts, and then the other.
nodes: [{name: n, count: 6, resources: {memory: 2G, vcores: 1}}]
apps:
  - name: before
    tasks: [{duration: 1s}, {duration: 2s}, {duration: 3s}, {duration: 4s}, {duration: 5s}, {duration: 6s}]
  - {name: gang, count: 2, at: 500ms, tasks: [{count: 4, gang: true, duration: 30s}]}

#> 0s..64s gang* running=0|4
#> end gang0 started_s=4 finished_s=34
#> end gang1 started_s=34 finished_s=64
