# quiet may not share a node with a container tagged noisy. It starts when that container ends, although
# the container was opportunistic and so frees no room.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
apps:
  - {name: noisy, tasks: [{tags: [noisy], opportunistic: true, duration: 10s}]}
  - {name: quiet, at: 1s, tasks: [{constraints: [{tag: noisy, max: 0, any_application: true}], duration: 10s}]}

#> end quiet started_s=10 state=FINISHED
