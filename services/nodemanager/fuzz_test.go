package nodemanager

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/launch"
)

// FuzzPushes wants a push that is sent again to order nothing again.
func FuzzPushes(f *testing.F) {
	encode := func(push *weftv1.Push) []byte {
		data, err := proto.Marshal(push)
		must(err)
		return data
	}
	first := encode(&weftv1.Push{Session: 1, Term: 2, Previous: 1, Orders: []*weftv1.Order{shell(1, ""), stop(2)}})
	f.Add(first, encode(&weftv1.Push{Session: 1, Term: 3, Previous: 3, Orders: []*weftv1.Order{stop(1)}}))
	f.Add(first, first[:9])
	f.Fuzz(func(t *testing.T, a, b []byte) {
		read := func(pushes ...[]byte) []*weftv1.Order {
			var messages []*nats.Msg
			for _, data := range pushes {
				messages = append(messages, &nats.Msg{Data: data})
			}
			orders, _ := (&Manager{log: zap.NewNop()}).readPushes(&session{id: 1}, 1, messages)
			return orders
		}
		if once, twice := read(a, b), read(a, a, b, b); !slices.EqualFunc(once, twice, func(x, y *weftv1.Order) bool { return proto.Equal(x, y) }) {
			t.Fatalf("the pushes order %v, and with repeats %v", once, twice)
		}
	})
}

// FuzzOrder wants a container to succeed, or to say why it could not start. The program is not the fuzzer's to choose.
func FuzzOrder(f *testing.F) {
	f.Add("ann", "x", "A", "b", "", "d/f")
	f.Add("", "\x00", "PATH", "", "/absent", "../f")
	f.Add("../..", "", "=", "\xff", "\xff", "\xff\x00")
	f.Fuzz(func(t *testing.T, user, arg, variable, value, cwd, name string) {
		c := newCluster(t)
		c.startManager()
		order := start(1, launch.Spec{
			Command: []string{"true", "--", arg}, Env: map[string]string{variable: value}, Files: []launch.File{c.upload(name, []byte("a"))},
		})
		order.Start.User, order.Start.Launch.Cwd = user, &cwd
		if _, err := proto.Marshal(order); err != nil {
			t.Skip("no tracker could send it")
		}
		c.order(order)
		if exit := c.exit(1); exit.GetExitStatus() != 0 && exit.GetDiagnostics() == "" {
			t.Fatalf("it ended with %v", exit)
		}
		c.awaitNoFolders()
	})
}
