# The cluster has no nodes. The application gives that as its reason for waiting, and fails at its start deadline.
apps:
  - {name: a, start_deadline: 60s, master: {memory: 1G, vcores: 1}, tasks: [{duration: 10s}]}

#> 0s a state=ACCEPTED cause=NO_NODES reason~"no node"
#> end a state=FAILED finished_s=60 started_s=null reason~"start deadline"
