# compose.yaml with three NATS servers, three replicas and two copies of every service: `make up HA=1`.
name: weft-ha

x-folder: &folder
  volumes:
    - nats0:/var/lib/weft/nats/0
    - nats1:/var/lib/weft/nats/1
    - nats2:/var/lib/weft/nats/2

x-server: &server
  extends: {file: compose.yaml, service: nats0}

x-twice: &twice
  deploy: {replicas: 2}
  depends_on: [nats0, nats1, nats2]

services:
  init:
    <<: *folder
    extends: {file: compose.yaml, service: init}
    command:
      - sh
      - /usr/local/bin/compose-init.sh
      - --servers=nats0:4222,nats1:4222,nats2:4222
      - --public=127.0.0.1:${NATS0_PORT:-4222},127.0.0.1:${NATS1_PORT:-4223},127.0.0.1:${NATS2_PORT:-4224}

  admin:
    <<: *folder
    extends: {file: compose.yaml, service: admin}

  nats0:
    <<: *server
    volumes: ["nats0:/var/lib/weft"]

  nats1:
    <<: *server
    build: !reset null
    volumes: ["nats1:/var/lib/weft"]
    ports: !override ["127.0.0.1:${NATS1_PORT:-4223}:4222"]

  nats2:
    <<: *server
    build: !reset null
    volumes: ["nats2:/var/lib/weft"]
    ports: !override ["127.0.0.1:${NATS2_PORT:-4224}:4222"]

  scheduler: {<<: *twice, extends: {file: compose.yaml, service: scheduler}}
  resourcetracker: {<<: *twice, extends: {file: compose.yaml, service: resourcetracker}}
  appmaster: {<<: *twice, extends: {file: compose.yaml, service: appmaster}}
  historywriter: {<<: *twice, extends: {file: compose.yaml, service: historywriter}}
  clientapi: {<<: *twice, extends: {file: compose.yaml, service: clientapi}}

  # Each copy has a port of its own on the host, and a token from either works at both.
  web:
    extends: {file: compose.yaml, service: web}
    depends_on: [nats0, nats1, nats2]

  web1:
    extends: {file: compose.yaml, service: web}
    depends_on: [nats0, nats1, nats2]
    environment: {WEFT_WEB_URL: "https://127.0.0.1:${WEB1_PORT:-8089}"}
    ports: !override ["127.0.0.1:${WEB1_PORT:-8089}:8088"]

  node0: {extends: {file: compose.yaml, service: node0}}
  node1: {extends: {file: compose.yaml, service: node1}}

volumes:
  cluster:
  settings:
  nats: # here it holds only the places where the next three are mounted
  nats0:
  nats1:
  nats2:
  scheduler:
  resourcetracker:
  appmaster:
  historywriter:
  index:
  clientapi:
  web:
  node0:
  node1:
