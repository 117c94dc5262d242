package dev

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/weft/internal/natsserver"
)

// startNATS runs the server from the files that a stock one would read, and returns its port.
func (c *Cluster) startNATS(port int, lastURL string) (int, error) {
	if port == 0 {
		port = freeLastPort(lastURL)
	} else if err := tryPort(port); err != nil {
		return 0, fmt.Errorf("%w; choose another port, or 0 for any that is free", err)
	}
	if err := c.dir.WriteSite(port); err != nil {
		return 0, err
	}
	srv, err := natsserver.Start(c.dir.NATSConfig(), c.log)
	if err != nil {
		return 0, err
	}
	c.undo = append(c.undo, srv.Stop)
	if c.whole {
		c.embedded = &host.Embedded{Server: srv}
	}
	go func() {
		<-srv.Done()
		c.end()
	}()
	return srv.Port(), nil
}

// freeLastPort returns the port of url if it is free, so that clients of the last start find this one.
func freeLastPort(url string) int {
	port, err := strconv.Atoi(url[strings.LastIndex(url, ":")+1:])
	if err != nil || tryPort(port) != nil {
		return 0
	}
	return port
}

func tryPort(port int) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return err
	}
	return listener.Close()
}
