package hdfs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

// These tests have servers that misbehave. Those in tests/yarn have a real HDFS.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var brief = Timeouts{Silence: 300 * time.Millisecond, Restart: time.Millisecond, Failover: time.Millisecond}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, handle func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func silent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func says(text string) func(net.Conn) {
	return func(conn net.Conn) {
		_, _ = io.WriteString(conn, text)
		silent(conn)
	}
}

// nameNode answers each call with a header, and with the reply that is given for its method, in protobuf's text form.
func nameNode(header string, replies map[string]string) func(net.Conn) {
	return func(conn net.Conn) {
		_, err := io.CopyN(io.Discard, conn, 7)
		for id := 0; err == nil; id++ {
			var size uint32
			var call bytes.Buffer
			if err = binary.Read(conn, binary.BigEndian, &size); err == nil {
				_, err = io.CopyN(&call, conn, int64(size))
			}
			if id == 0 { // it says who the user is
				continue
			}
			frame := appendText(nil, new(hadooppb.ReplyHeader), fmt.Sprint("call_id: ", id, " ", header))
			for method, text := range replies {
				if bytes.Contains(call.Bytes(), []byte("get"+method)) {
					kind := must(protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("hadoop.hdfs.Get" + method + "ResponseProto")))
					frame = appendText(frame, kind.New().Interface(), text)
				}
			}
			_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
		}
	}
}

func appendText(frame []byte, message proto.Message, text string) []byte {
	must(0, prototext.Unmarshal([]byte(text), message))
	return protowire.AppendBytes(frame, must(proto.Marshal(message)))
}

// hasFile is a NameNode with a file of one byte, on a DataNode.
func hasFile(more, dataNode string) func(net.Conn) {
	_, port, _ := net.SplitHostPort(dataNode)
	return nameNode("status: SUCCESS", map[string]string{
		"FileInfo":       `fs {fileType: IS_FILE path: "" length: 1 permission {perm: 420} owner: "ann" group: "g" modification_time: 1 access_time: 1 ` + more + `}`,
		"ServerDefaults": `serverDefaults {blockSize: 1 bytesPerChecksum: 512 writePacketSize: 1 replication: 1 fileBufferSize: 1}`,
		"BlockLocations": `locations {fileLength: 1 underConstruction: false isLastBlockComplete: true blocks {
			b {poolId: "p" blockId: 1 generationStamp: 1 numBytes: 1} offset: 0 corrupt: false blockToken {identifier: "" password: "" kind: "" service: ""}
			locs {id {ipAddr: "127.0.0.1" hostName: "" datanodeUuid: "" xferPort: ` + port + ` infoPort: 0 ipcPort: 0}}}}`,
	})
}

var standby = nameNode(`status: ERROR exception_class: "org.apache.hadoop.ipc.StandbyException"`, nil)

func read(ctx context.Context, c *Client, authority string, use func(fs.FS) error) error {
	session := c.Session("ann")
	defer session.Close()
	return session.Read(ctx, &url.URL{Host: authority, Path: "/f"}, use)
}

func stat(top fs.FS) error    { _, err := fs.Stat(top, "."); return err }
func content(top fs.FS) error { _, err := fs.ReadFile(top, "."); return err }

func TestEachFaultIsNamedInBoundedTime(t *testing.T) {
	for want, server := range map[string]func(net.Conn){
		"sent nothing for 300ms": silent,
		"it is on standby":       standby,
		"is not a NameNode":      says("HTTP/1.1 400 Bad Request\r\n\r\n"),
		"not a NameNode; the":    says("\x00\x00\x00\x07\x04\x08\x01\x10\x00\x02\x00"),
		"demands Kerberos":       nameNode(`status: FATAL message: "SIMPLE authentication is not enabled.  Available:[TOKEN, KERBEROS]"`, nil),
		"no NameNode was active": nameNode(`status: ERROR exception_class: "org.apache.hadoop.ipc.RetriableException" message: "starting"`, nil),
		"denied to the user ann": nameNode(`status: ERROR exception_class: "org.apache.hadoop.security.AccessControlException"`, nil),
		"does not exist":         nameNode("status: SUCCESS", map[string]string{"FileInfo": ""}),
		"erasure-coded":          hasFile("ecPolicy {id: 1}", serve(t, silent)),
		"encrypted files": hasFile(`fileEncryptionInfo {suite: AES_CTR_NOPADDING cryptoProtocolVersion: ENCRYPTION_ZONES
			key: "" iv: "" keyName: "" ezKeyVersionName: ""}`, serve(t, silent)),
		"sent nothing": hasFile("", serve(t, silent)),
		// It agrees to send the block, and hangs up.
		"closed the connection": hasFile("", serve(t, func(conn net.Conn) {
			_, _ = io.WriteString(conn, "\x0d\x08\x00\x22\x09\x0a\x05\x08\x02\x10\x80\x04\x10\x00")
			_ = conn.(*net.TCPConn).CloseWrite()
			silent(conn)
		})),
	} {
		if err := read(t.Context(), New(t.TempDir(), brief), serve(t, server), content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAStopEndsAWaitForANameNodeOrADataNode(t *testing.T) {
	for _, dataNode := range []bool{false, true} {
		ctx, stop := context.WithCancel(t.Context())
		address := serve(t, func(conn net.Conn) { stop(); silent(conn) })
		if dataNode {
			address = serve(t, hasFile("", address))
		}
		if err := read(ctx, New(t.TempDir(), Timeouts{time.Hour, time.Hour, time.Hour}), address, content); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheActiveNameNodeIsAwaitedAndRemembered(t *testing.T) {
	var hung, asked atomic.Int32
	active := hasFile("", serve(t, silent))
	dir, site := t.TempDir(), "<configuration>"
	for name, value := range map[string]string{
		"dfs.ha.namenodes.ns":           "a,b",
		"dfs.namenode.rpc-address.ns.a": serve(t, func(conn net.Conn) { hung.Add(1); silent(conn) }),
		"dfs.namenode.rpc-address.ns.b": serve(t, func(conn net.Conn) {
			if asked.Add(1) == 1 {
				standby(conn)
			} else {
				active(conn)
			}
		}),
	} {
		site += "<property><name>" + name + "</name><value>" + value + "</value></property>"
	}
	must(0, os.WriteFile(filepath.Join(dir, "hdfs-site.xml"), []byte(site+"</configuration>"), 0o600))
	c := New(dir, Timeouts{Silence: time.Second, Failover: time.Minute})
	for range 3 {
		must(0, read(t.Context(), c, "ns", stat))
	}
	if hung.Load() != 2 {
		t.Errorf("the one that hangs was asked %d times, want twice for the first read and no more", hung.Load())
	}
	if err := read(t.Context(), c, "", stat); err == nil || !strings.Contains(err.Error(), "yarn.hdfs") {
		t.Errorf("with no default file system, got %v", err)
	}
}
