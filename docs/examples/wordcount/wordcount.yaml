# Build the program beside this file (go build), and set the two folders, which every node must see.
name: wordcount
max_attempts: 3
master:
  command: [./wordcount, --top, "10"]
  files: [wordcount]
  resources: {memory: 256M, vcores: 0.5}
  env:
    INPUT: /usr/share/common-licenses
    WORK: /tmp/wordcount
