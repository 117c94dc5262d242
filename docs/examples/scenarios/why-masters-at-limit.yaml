# The first master uses up the queue's limit on masters. `weft app why` gives that as the reason that the second waits.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
queues: [{name: default, masters: {vcores: 1}}]
apps:
  - {name: first, master: {}, tasks: [{duration: forever}]}
  - {name: second, start_deadline: 60s, master: {}, tasks: [{duration: 10s}]}

#> 0s second cause=MASTERS_MAX reason~"masters in root.default are at their limit of 1 vcore"
#> end second state=FAILED finished_s=60 started_s=null
