# 400 nodes of 8 slots in 20 racks, with default settings.
nodes: [{name: n, count: 400, racks: 20, resources: {memory: 8G, vcores: 8}}]
