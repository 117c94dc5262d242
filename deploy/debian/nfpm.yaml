# The Debian package. tools/dist.sh sets the variables, and puts what is built in STAGE.
name: weft
arch: ${ARCH}
version: ${VERSION}
version_schema: none
maintainer: ${MAINTAINER}
section: admin
priority: optional
description: |-
  cluster resource manager
  Weft shares a cluster's machines among batches, Spark jobs and other
  applications. This one binary is its command line and all of its services.

contents:
  - {src: "${STAGE}/linux/${ARCH}/weft", dst: /usr/bin/weft, expand: true}
  - {src: "${STAGE}/units/*.service", dst: /usr/lib/systemd/system/, expand: true}
  - {src: deploy/systemd/weft.sysusers, dst: /usr/lib/sysusers.d/weft.conf, file_info: {mode: 0644}}
  - {src: "${STAGE}/completions/weft.bash", dst: /usr/share/bash-completion/completions/weft, expand: true}
  - {src: "${STAGE}/completions/_weft", dst: /usr/share/zsh/vendor-completions/_weft, expand: true}
  - {src: "${STAGE}/completions/weft.fish", dst: /usr/share/fish/vendor_completions.d/weft.fish, expand: true}
  - {dst: /etc/weft, type: dir}

scripts:
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
  postremove: deploy/debian/postrm
