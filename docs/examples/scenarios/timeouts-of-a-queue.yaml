# A task with no time limit gets default_timeout, or else max_timeout. A limit above max_timeout is refused.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
max_timeout: 1d
queues: [{name: usual, default_timeout: 12h}, {name: bare}]
apps:
  - {name: unlimited, queue: usual, tasks: [{duration: forever}]}
  - {name: longer, queue: usual, tasks: [{duration: 20h, timeout: 1d}]}
  - {name: capped, queue: bare, tasks: [{duration: forever}]}
  - {name: refused, queue: bare, tasks: [{duration: 1h, timeout: 2d}]}

#> end unlimited timed_out=1 finished_s=43200
#> end longer succeeded=1
#> end capped timed_out=1 finished_s=86400
#> end refused state=FAILED reason~"above the max_timeout of root"
