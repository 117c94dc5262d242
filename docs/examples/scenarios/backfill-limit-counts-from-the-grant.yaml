# slow is backfilled ahead of large, but takes 50 s to launch. Its time limit counts from its grant, so it is
# stopped before it finishes, and large starts on time.
nodes: [{name: n, resources: {memory: 2G, vcores: 2}}]
queues: [{name: default, policy: fifo}]
apps:
  - {name: first, tasks: [{duration: 100s, timeout: 100s}]}
  - {name: large, tasks: [{resources: {vcores: 2}, duration: 10s}]}
  - {name: slow, tasks: [{launch_after: 50s, duration: 90s, timeout: 100s}]}

#> end slow backfilled=1 timed_out=1
#> end large started_s=100
