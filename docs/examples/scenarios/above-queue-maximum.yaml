# An ask that is larger than its queue's max is refused. So is a submission to a queue that does not exist.
nodes: [{name: n, resources: {memory: 16G, vcores: 8}}]
queues: [{name: small, max: {memory: 4G}}]
apps:
  - {name: greedy, queue: small, tasks: [{resources: {memory: 5G}, duration: 10s}]}
  - {name: astray, queue: large, tasks: [{duration: 10s}]}

#> end greedy state=FAILED granted=0 reason~"5 GiB is above the maximum of root.small"
#> end astray state=FAILED reason~"there is no queue"
