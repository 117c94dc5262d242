# A partition runs only the tasks and masters that name it.
nodes:
  - {name: n, resources: {memory: 2G, vcores: 2}}
  - {name: g, partition: gpu, resources: {memory: 4G, vcores: 4, gpu: 2}}
apps:
  - {name: plain, tasks: [{count: 4, duration: forever}]}
  - {name: train, at: 10s, master: {partition: gpu}, tasks: [{count: 3, partition: gpu, resources: {gpu: 1}, duration: forever}]}

#> end plain on=n0,n0
#> end train master_on=g0 on=g0,g0 reason~"lacks gpu"
