# The images of Weft. The context is the repository's root.
#
#   docker build -f deploy/Dockerfile --target services -t weft .
#   docker build -f deploy/Dockerfile --target node -t weft-node .

# What tasks run in. It needs a shell, and the commands of POSIX.
ARG BASE_IMAGE=debian:stable-slim
# With an image, such as golang:1.26, the binary is built in it. With none, it is bin/weft, from `make build`.
ARG GO_IMAGE=

# The work is in ONBUILD because the classic builder runs every stage, even one that nothing uses.
FROM scratch AS weft
ONBUILD COPY bin/weft /weft

FROM ${GO_IMAGE:-scratch} AS weft-from-source
ONBUILD COPY . /src
ONBUILD RUN cd /src && CGO_ENABLED=0 go build -o /weft ./services/weft

FROM weft${GO_IMAGE:+-from-source} AS binary

FROM ${BASE_IMAGE} AS node
USER 0:0
# A base may be as bare as a busybox, with no /etc and no /tmp.
RUN mkdir -p /etc /tmp /var/lib/weft && chmod 1777 /tmp && chown 65532:65532 /var/lib/weft \
 && echo 'weft:x:65532:65532::/var/lib/weft:/bin/sh' >>/etc/passwd && echo 'weft:x:65532:' >>/etc/group
# A user who gets an account and a home folder, as Hadoop's jobs need.
ARG ACCOUNT=
RUN if [ -n "$ACCOUNT" ]; then mkdir -p "/home/$ACCOUNT" && chown 20000:20000 "/home/$ACCOUNT" \
 && echo "$ACCOUNT:x:20000:20000::/home/$ACCOUNT:/bin/sh" >>/etc/passwd && echo "$ACCOUNT:x:20000:" >>/etc/group; fi
COPY --from=binary /weft /usr/local/bin/weft
USER 65532:65532
WORKDIR /var/lib/weft
ENTRYPOINT ["/usr/local/bin/weft"]

# For Compose: it makes and holds the cluster's folder. A new volume gets its owner from the folder
# that it is mounted on, so each of those is made here.
FROM node AS admin
USER 0:0
RUN mkdir -p /share/settings /share/node0 /share/node1 /share/yarn /share/hadoop-conf nats/0 nats/1 nats/2 \
 && for service in scheduler resourcetracker appmaster historywriter clientapi web; do mkdir -p credentials/services/$service; done \
 && chown -R 65532:65532 /share .
COPY deploy/compose-init.sh /usr/local/bin/
USER 65532:65532
ENV WEFT_CONFIG=/var/lib/weft/admin.yaml
ENTRYPOINT []

FROM scratch AS services
COPY --from=node --chown=65532:65532 /var/lib/weft /var/lib/weft
COPY --from=binary /weft /usr/local/bin/weft
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/weft"]
