package rpc

import "github.com/nats-io/nats.go"

// Listen calls hear with the body of each message to a subject under the caller's inbox prefix, one at a time, until stop is called.
func (c *Conn) Listen(subject func(inbox string) string, hear func(body []byte)) (stop func(), _ error) {
	sub, err := c.nats.Subscribe(subject(c.config.Inbox), func(msg *nats.Msg) { hear(msg.Data) })
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, nil // it fails only on a closed connection
}

// Closed reports whether the connection has ended for good.
func (c *Conn) Closed() bool { return c.nats.IsClosed() }
