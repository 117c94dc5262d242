package natsserver

import "net"

// InProcessConn connects a client with no socket.
func (s *Server) InProcessConn() (net.Conn, error) {
	conn, err := s.current.Load().InProcessConn()
	if err != nil {
		return nil, err
	}
	return &clientPipe{Conn: conn}, nil
}

// clientPipe sends a client's greeting while it reads the answer. A pipe has no buffer, so a server that refuses the
// CONNECT would otherwise wait to say so, and the client to send its PING, until a deadline.
type clientPipe struct {
	net.Conn
	greeting []byte
	greeted  chan struct{} // nil until the greeting is on its way. Only after that do two goroutines use the pipe.
}

func (p *clientPipe) Write(data []byte) (int, error) {
	if p.greeted == nil {
		p.greeting = append(p.greeting, data...)
		return len(data), nil
	}
	<-p.greeted
	return p.Conn.Write(data)
}

func (p *clientPipe) Read(data []byte) (int, error) {
	if p.greeted == nil && p.greeting != nil {
		p.greeted = make(chan struct{})
		go func() {
			defer close(p.greeted)
			_, _ = p.Conn.Write(p.greeting) // if the pipe has closed, the read fails too
		}()
	}
	return p.Conn.Read(data)
}
