package bridge

import "golang.org/x/sys/unix"

const getModes, setModes = unix.TIOCGETA, unix.TIOCSETA

// listeningHosts cannot tell who listens. So the stream reaches what the container itself could on loopback.
func listeningHosts(Owner, int32) ([]string, error) { return []string{"127.0.0.1", "::1"}, nil }
