# Only ml may use GPUs, at most two for each user. default may borrow the GPU node's idle cores, and guests may not.
nodes:
  - {name: n, resources: {memory: 8G, vcores: 2}}
  - {name: g, partition: gpu, resources: {memory: 8G, vcores: 8, gpu: 4}}
shared_partitions: [gpu]
queues:
  - {name: ml, user_max: {gpu: 2}}
  - {name: default, max: {gpu: 0}}
  - {name: guests, partitions: {gpu: {max: 0%}}}
apps:
  - {name: train, queue: ml, tasks: [{count: 4, partition: gpu, resources: {gpu: 1}, duration: forever}]}
  - {name: refused, tasks: [{partition: gpu, resources: {gpu: 1}, duration: forever}]}
  - {name: plain, tasks: [{count: 4, duration: forever}]}
  - {name: guest, queue: guests, at: 1s, tasks: [{duration: forever}]}

#> 60s train running=2
#> 60s refused state=FAILED
#> 60s plain running=4
#> 60s guest running=0
