# A task with three possible hosts leaves alone the only hosts of the other tasks, although it asked first.
nodes: [{name: n, count: 3}]
apps:
  - name: a
    tasks:
      - {hosts: [n0, n1, n2], duration: 10s}
      - {hosts: [n0], duration: 10s}
      - {hosts: [n2], duration: 10s}

#> 0s a running=3 locality.node=3
