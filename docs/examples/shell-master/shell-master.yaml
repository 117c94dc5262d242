name: shell-master
master:
  command: [sh, master.sh, "3"]
  files: [master.sh]
  resources: {memory: 128M, vcores: 0.1}
