# The example from the Dominant Resource Fairness paper. a mostly needs memory, and b mostly needs vcores.
# Each gets two thirds of the resource that it needs most.
nodes: [{name: n, count: 1, resources: {memory: 18G, vcores: 9}}]
apps:
  - {name: a, tasks: [{count: 10, resources: {memory: 4G, vcores: 1}, duration: forever}]}
  - {name: b, tasks: [{count: 10, resources: {memory: 1G, vcores: 3}, duration: forever}]}

#> end a running=3
#> end b running=2
#> end all time_s=0 utilisation=1
