# A cluster on one machine: `make up` and `make down`. docs/admin/docker.md says more.
name: weft

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile
  args: [BASE_IMAGE, GO_IMAGE]

x-confined: &confined
  pull_policy: never
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-daemon: &daemon
  <<: *confined
  restart: unless-stopped
  logging: {driver: local}
  healthcheck:
    test: [CMD, /usr/local/bin/weft, health, "http://127.0.0.1:4280/readyz"]
    interval: 3s
    timeout: 6s
    start_period: 1m

# Anything starts in any order. These are here so that `down` stops the nodes first, and NATS last.
x-service: &service
  <<: *daemon
  image: weft:${IMAGE_TAG:-local}
  read_only: true
  depends_on: [nats0]
  environment: &settings
    WEFT_SERVE_CONFIG: /etc/weft/cluster.yaml
    WEFT_CREDENTIALS: /credentials
    WEFT_MONITOR_PORT: 4280
    # Less than Weft's own defaults, to suit the disk of a laptop.
    WEFT_STORAGE_JOURNAL: ${WEFT_STORAGE_JOURNAL:-256M}
    WEFT_STORAGE_HISTORY: ${WEFT_STORAGE_HISTORY:-256M}
    WEFT_STORAGE_LOGS: ${WEFT_STORAGE_LOGS:-256M}
    WEFT_STORAGE_FILES: ${WEFT_STORAGE_FILES:-1G}

x-node: &node
  <<: *daemon
  image: weft-node:${IMAGE_TAG:-local}
  init: true # reaps the keeper
  # To give tasks other accounts, and to measure and stop them and clear their folders there.
  user: "0:0"
  cap_add: [SETUID, SETGID, CHOWN, SYS_PTRACE, KILL, DAC_OVERRIDE, FOWNER]
  environment:
    WEFT_NODE_DIR: /var/lib/weft/node
    WEFT_NODE_ON_STOP: kill # nothing outlives a Docker container
  stop_grace_period: 30s
  depends_on: [scheduler, resourcetracker, appmaster, historywriter, clientapi]
  command: [serve, nodemanager, --config, node.yaml, --monitor-port, "4280", --memory, "${NODE_MEMORY:-4G}", --vcores, "${NODE_VCORES:-2.5}"]

# The whole of the cluster's folder. Only these two see the keys that can make other keys.
x-folder: &folder
  <<: *confined
  image: weft-admin:${IMAGE_TAG:-local}
  build: {<<: *build, target: admin}
  volumes:
    - cluster:/var/lib/weft
    - nats:/var/lib/weft/nats
    - scheduler:/var/lib/weft/credentials/services/scheduler
    - resourcetracker:/var/lib/weft/credentials/services/resourcetracker
    - appmaster:/var/lib/weft/credentials/services/appmaster
    - historywriter:/var/lib/weft/credentials/services/historywriter
    - clientapi:/var/lib/weft/credentials/services/clientapi
    - web:/var/lib/weft/credentials/services/web
    - settings:/share/settings
    - node0:/share/node0
    - node1:/share/node1

services:
  init:
    <<: *folder
    network_mode: none
    command: [sh, /usr/local/bin/compose-init.sh, --servers, "nats0:4222", --public, "127.0.0.1:${NATS0_PORT:-4222}"]

  # For operators: docker compose run --rm admin weft creds list --dir .
  admin:
    <<: *folder
    profiles: [admin]
    logging: {driver: none} # it prints keys

  nats0:
    <<: *daemon
    image: weft:${IMAGE_TAG:-local}
    build: {<<: *build, target: services}
    read_only: true
    command: [serve, nats, --config, /var/lib/weft/nats.conf]
    volumes: ["nats:/var/lib/weft"]
    ports: ["127.0.0.1:${NATS0_PORT:-4222}:4222"]
    depends_on:
      init: {condition: service_completed_successfully}

  scheduler:
    <<: *service
    command: [serve, scheduler]
    volumes: ["settings:/etc/weft:ro", "scheduler:/credentials/services/scheduler:ro"]

  resourcetracker:
    <<: *service
    command: [serve, resourcetracker]
    volumes: ["settings:/etc/weft:ro", "resourcetracker:/credentials/services/resourcetracker:ro"]

  appmaster:
    <<: *service
    command: [serve, appmaster]
    volumes: ["settings:/etc/weft:ro", "appmaster:/credentials/services/appmaster:ro"]

  historywriter:
    <<: *service
    command: [serve, historywriter, --index, /var/lib/weft]
    volumes: ["settings:/etc/weft:ro", "index:/var/lib/weft", "historywriter:/credentials/services/historywriter:ro"]

  clientapi:
    <<: *service
    command: [serve, clientapi]
    volumes: ["settings:/etc/weft:ro", "clientapi:/credentials/services/clientapi:ro"]

  web:
    <<: *service
    command: [serve, web]
    environment:
      <<: *settings
      WEFT_WEB_HOST: 0.0.0.0
      WEFT_WEB_URL: https://127.0.0.1:${WEB_PORT:-8088}
      WEFT_WEB_CERT: /credentials/services/web/cert.pem
      WEFT_WEB_KEY: /credentials/services/web/key.pem
    volumes: ["settings:/etc/weft:ro", "web:/credentials/services/web:ro"]
    ports: ["127.0.0.1:${WEB_PORT:-8088}:8088"]

  node0:
    <<: *node
    build: {<<: *build, target: node}
    hostname: node0
    volumes: ["node0:/var/lib/weft"]

  node1:
    <<: *node
    hostname: node1
    volumes: ["node1:/var/lib/weft"]

volumes:
  cluster:
  settings:
  nats:
  scheduler:
  resourcetracker:
  appmaster:
  historywriter:
  index:
  clientapi:
  web:
  node0:
  node1:
