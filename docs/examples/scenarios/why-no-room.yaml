# late asks for 4 GiB. `weft app why` says that no node has more than 3 GiB free.
nodes: [{name: n, count: 2, resources: {memory: 8G, vcores: 8}}]
apps:
  - name: holder
    tasks:
      - {resources: {memory: 5G}, duration: 100s}
      - {resources: {memory: 6G}, duration: 100s}
  - {name: late, at: 1s, start_deadline: 60s, tasks: [{resources: {memory: 4G}, duration: 10s}]}

#> 1s late cause=NO_ROOM reason~"0 of 2 nodes fit" reason~"most free 3 GiB, asked 4 GiB"
#> end late state=FAILED finished_s=61 started_s=null granted=0
