package dev

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"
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
	options, err := server.ProcessConfigFile(c.dir.NATSConfig())
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", c.dir.NATSConfig(), err)
	}
	options.NoSigs = true
	srv, err := server.NewServer(options)
	if err != nil {
		return 0, fmt.Errorf("configure NATS from %s: %w", c.dir.NATSConfig(), err)
	}
	log := &natsLog{SugaredLogger: c.log.Named("nats").Sugar(), end: c.end}
	srv.SetLogger(log, false, false)
	c.undo = append(c.undo, func() error {
		srv.Shutdown()
		srv.WaitForShutdown()
		if fatal := log.fatal.Load(); fatal != nil {
			return *fatal
		}
		return nil
	})
	srv.Start() // it returns when it listens, or has failed
	address, ok := srv.Addr().(*net.TCPAddr)
	if !ok {
		return 0, errors.New("NATS did not start")
	}
	return address.Port, nil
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

// natsLog passes on the server's warnings and errors. A fatal one ends the cluster, not the process.
type natsLog struct {
	*zap.SugaredLogger
	end   func()
	fatal atomic.Pointer[error]
}

func (l *natsLog) Noticef(format string, args ...any) { l.Debugf(format, args...) }

func (l *natsLog) Tracef(format string, args ...any) { l.Debugf(format, args...) }

func (l *natsLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Errorf("NATS: %s", fmt.Sprintf(format, args...))))
	l.end()
}
