# An application is killed at its own lifetime or its queue's, whichever is shorter.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
queues: [{name: default, max_lifetime: 60s}]
apps:
  - {name: short, at: 5s, max_lifetime: 20s, tasks: [{duration: forever}]}
  - {name: long, max_lifetime: 1h, tasks: [{count: endless, duration: 7s}]}

#> end short state=KILLED finished_s=25 reason~"lifetime"
#> end long state=KILLED finished_s=60
