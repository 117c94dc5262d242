package ipc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

func testServer(tokens bool) *Server {
	s := &Server{Log: zap.NewNop()}
	if tokens {
		s.Password = func(identifier []byte) ([]byte, error) { return append([]byte("for "), identifier...), nil }
	}
	Route(s, "P", "who", func(_ context.Context, from Caller, _ *hadooppb.Empty) (proto.Message, error) {
		return &hadooppb.NodeID{Host: new(from.User + string(from.Token))}, nil
	})
	Route(s, "P", "panic", func(context.Context, Caller, *hadooppb.Empty) (proto.Message, error) { panic("oh") })
	return s
}

func framed(id int32, messages ...proto.Message) []byte {
	data, err := encodeFrame(append([]proto.Message{&hadooppb.CallHeader{Kind: new(int32(protobufKind)), CallId: &id, ClientId: []byte{}}}, messages...)...)
	if err != nil {
		panic(err)
	}
	return data
}

func callOf(id int32, method string) []byte {
	return framed(id, &hadooppb.Method{Name: &method, Protocol: new("P"), ProtocolVersion: new(uint64(1))}, &hadooppb.Empty{})
}

var (
	plainHello, saslHello = []byte("hrpc\x09\x00\x00"), []byte("hrpc\x09\x00\xdf")

	asAnn     = framed(callContext, &hadooppb.ConnectionContext{User: &hadooppb.ConnectionContext_User{Effective: new("ann")}})
	negotiate = framed(callSASL, &hadooppb.Sasl{State: hadooppb.Sasl_NEGOTIATE.Enum()})
)

type client struct {
	t *testing.T
	net.Conn
}

func connect(t *testing.T, s *Server) client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() { s.Serve(t.Context(), listener); close(done) }()
	t.Cleanup(func() { <-done })
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return client{t, conn}
}

// exchange returns the status and the exception of the next reply, and reads its body if it has one.
func (c client) exchange(into proto.Message, send ...[]byte) string {
	c.t.Helper()
	var header hadooppb.ReplyHeader
	_, err := c.Write(slices.Concat(send...))
	rest, readErr := readFrame(c, maxFrame)
	if err = errors.Join(err, readErr, rest.next(&header)); err == nil && header.GetStatus() == hadooppb.ReplyHeader_SUCCESS {
		err = rest.next(into)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", header.GetStatus(), header.GetExceptionClass(), header.GetMessage()), " : ")
}

func TestAFailedCallLeavesTheConnection(t *testing.T) {
	c := connect(t, testServer(false))
	if got := c.exchange(&hadooppb.Sasl{}, saslHello, negotiate); got != "SUCCESS" {
		t.Fatalf("SASL on a plain port gives %s", got)
	}
	if got := c.exchange(nil, asAnn, framed(callPing), callOf(0, "other")); !strings.HasPrefix(got, "ERROR "+string(noSuchMethod)) {
		t.Errorf("an unknown method gives %s", got)
	}
	if got := c.exchange(nil, callOf(1, "panic")); !strings.HasPrefix(got, "ERROR "+string(Failed)) {
		t.Errorf("a panic gives %s", got)
	}
	var who hadooppb.NodeID
	if got := c.exchange(&who, callOf(7, "who")); who.GetHost() != "ann" {
		t.Errorf("the next call gives %s, and the user %q", got, who.GetHost())
	}
}

func TestBadConnectionsAreToldWhy(t *testing.T) {
	for want, send := range map[string][]byte{
		"began with \"GET / H\"":        []byte("GET / HTTP/1.1\r\n\r\n"),
		"the limit is 16384":            slices.Concat(plainHello, []byte{0, 1, 0, 0}),
		"the limit is 4194304":          slices.Concat(plainHello, asAnn, []byte{0xFF, 0xFF, 0xFF, 0xFF}),
		"came where -3 was due":         slices.Concat(plainHello, callOf(0, "who")),
		"its CallHeader cannot be read": slices.Concat(plainHello, asAnn, []byte{0, 0, 0, 1, 9}),
	} {
		if got := connect(t, testServer(false)).exchange(nil, send); !strings.HasPrefix(got, "FATAL") || !strings.Contains(got, want) {
			t.Errorf("got %s, want FATAL and %q", got, want)
		}
	}
	if got := connect(t, testServer(true)).exchange(nil, plainHello, asAnn, callOf(0, "who")); !strings.HasPrefix(got, "FATAL "+string(AccessDenied)) {
		t.Errorf("no token gives %s", got)
	}
}

func TestOnlyTheRightPasswordProvesAToken(t *testing.T) {
	for password, want := range map[string]string{"for me": "SUCCESS", "for you": "FATAL " + string(InvalidToken)} {
		c, step := connect(t, testServer(true)), &hadooppb.Sasl{}
		c.exchange(step, saslHello, negotiate)
		nonce := regexp.MustCompile(`nonce="(.*?)"`).FindSubmatch(step.GetAuths()[0].GetChallenge())[1]
		d := digest{base64.StdEncoding.EncodeToString([]byte("me")), base64.StdEncoding.EncodeToString([]byte(password)), realm, string(nonce), "x/y="}
		answer := fmt.Appendf(nil, `charset=utf-8,username="%s",nc=00000001,cnonce="%s",response=%s,qop=auth`, d.user, d.clientNonce, d.of("AUTHENTICATE:/default"))
		if got := c.exchange(step, framed(callSASL, &hadooppb.Sasl{State: hadooppb.Sasl_INITIATE.Enum(), Token: answer})); !strings.HasPrefix(got, want) {
			t.Fatalf("the password %q gives %s, want %s", password, got, want)
		}
		if want != "SUCCESS" {
			continue
		}
		var who hadooppb.NodeID
		if got := c.exchange(&who, framed(callContext, &hadooppb.Empty{}), callOf(0, "who")); who.GetHost() != "me" {
			t.Errorf("a call gives %s, and the caller %q", got, who.GetHost())
		}
		if got := c.exchange(nil, []byte{0xFF, 0xFF, 0xFF, 0xFF}); !strings.Contains(got, "the limit is 33554432") {
			t.Errorf("a huge frame gives %s", got)
		}
	}
}

func TestDigestMatchesTheExampleOfRFC2831(t *testing.T) {
	d := digest{"chris", "secret", "elwood.innosoft.com", "OA6MG9tEQGm2hh", "OA6MHXh6VqTrRk"}
	if got := d.of("AUTHENTICATE:imap/elwood.innosoft.com"); got != "d388dad90d4bbd760a152321f2143af7" {
		t.Errorf("got %s", got)
	}
}

// recorder is a socket that keeps what is written to it.
type recorder struct {
	net.Conn
	writes chan []byte
}

func (r recorder) Write(data []byte) (int, error) { r.writes <- data; return len(data), nil }
func (recorder) Close() error                     { return nil }
func (recorder) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (recorder) SetReadDeadline(time.Time) error  { return nil }
func (recorder) SetWriteDeadline(time.Time) error { return nil }

func FuzzConnection(f *testing.F) {
	f.Add(false, slices.Concat(plainHello, asAnn, callOf(0, "who"), framed(callPing), callOf(1, "other")))
	f.Add(false, slices.Concat(saslHello, negotiate, asAnn, callOf(0, "who")))
	f.Add(true, slices.Concat(saslHello, negotiate, framed(callSASL, &hadooppb.Sasl{State: hadooppb.Sasl_INITIATE.Enum(), Token: []byte(`username="bWU=",response=0`)}), asAnn, callOf(0, "who")))
	f.Fuzz(func(t *testing.T, tokens bool, data []byte) {
		socket := recorder{writes: make(chan []byte, len(data)+1)}
		(&connection{testServer(tokens), socket, bufio.NewReader(bytes.NewReader(data))}).serve(t.Context())
		close(socket.writes)
		for written := range socket.writes {
			from, header := bytes.NewReader(written), &hadooppb.ReplyHeader{}
			rest, err := readFrame(from, maxFrame)
			if _, end := from.ReadByte(); errors.Join(err, rest.next(header)) != nil || !errors.Is(end, io.EOF) {
				t.Fatalf("%q is not one reply", written)
			}
			if tokens && int32(header.GetCallId()) >= 0 {
				t.Fatalf("a call was served with no token: %v", header)
			}
		}
	})
}
