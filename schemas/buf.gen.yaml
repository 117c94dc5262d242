version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: .
    opt: paths=source_relative
  - local: [go, run, ../internal/pygen]
    out: ../shared/python/src/weft
    strategy: all
