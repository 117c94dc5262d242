module github.com/weftrm/weft/tests

go 1.26.8

require (
	github.com/google/uuid v1.6.0
	github.com/nats-io/jwt/v2 v2.8.3
	github.com/nats-io/nats.go v1.56.0
	github.com/nats-io/nkeys v0.4.17
	github.com/shirou/gopsutil/v4 v4.26.10
	github.com/weftrm/weft v0.0.0
	google.golang.org/protobuf v1.36.12
)

replace github.com/weftrm/weft => ../
