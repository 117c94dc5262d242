# These tasks have data on 30 hosts, which will serve them all soon. So they keep waiting, and leave the far node idle.
nodes: [{name: n, count: 30}, {name: far, count: 1}]
apps:
  - name: a
    tasks:
      - count: 100
        duration: 3s
        hosts: [n0, n1, n2, n3, n4, n5, n6, n7, n8, n9, n10, n11, n12, n13, n14,
          n15, n16, n17, n18, n19, n20, n21, n22, n23, n24, n25, n26, n27, n28, n29]

#> 5s a running=30
