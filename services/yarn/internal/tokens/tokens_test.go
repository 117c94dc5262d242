package tokens

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/shared/ids"
)

var (
	mint    = mintOf("secret", "")
	attempt = ids.Attempt{App: ids.App{Cluster: 1700000000000, Number: 7}, Number: 2}
	nodeA   = &hadooppb.NodeID{Host: new("a"), Port: new(int32(8041))}
)

func mintOf(secret, old string) Mint {
	return Mint{Secret: func() string { return secret }, OldSecret: func() (string, bool) { return old, old != "" }, Life: time.Hour}
}

func TestATokenOutlastsItsSecretOnlyWhileThatIsTheOldOne(t *testing.T) {
	master := mint.Token(Identity{Attempt: attempt, User: "ann", Key: mint.Key()})
	container := mint.ContainerToken(ids.Container{Attempt: attempt, Number: 3}, nodeA)
	for old, good := range map[string]bool{"secret": true, "other": false, "": false} {
		next := mintOf("next", old)
		if password, _ := next.Password(master.GetIdentifier()); bytes.Equal(password, master.GetPassword()) != good {
			t.Errorf("with the old secret %q, the master's token is not good: %t", old, good)
		}
		if _, err := next.Container(container, nodeA); (err == nil) != good {
			t.Errorf("with the old secret %q, the container's token gives %v", old, err)
		}
		if next.Key() == mint.Key() {
			t.Error("masters would not be sent new tokens")
		}
	}
}

func TestATokenLastsForItsPeriodAndTheNext(t *testing.T) {
	for age, good := range map[time.Duration]bool{0: true, 119 * time.Minute: true, 121 * time.Minute: false} {
		token := mint.Token(Identity{attempt, "ann", nodeA, Key(time.Now().Add(-age).Unix())})
		if password, err := mint.Password(token.GetIdentifier()); bytes.Equal(password, token.GetPassword()) != good || (err == nil) != good {
			t.Errorf("a key of the age %s gives %v", age, err)
		}
	}
}

func TestATokenIsGoodOnlyForWhatItNames(t *testing.T) {
	id := ids.Container{Attempt: attempt, Number: 3}
	token := mint.ContainerToken(id, nodeA)
	if got, err := mint.Container(token, nodeA); got != id || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := mint.Container(token, &hadooppb.NodeID{Host: new("b"), Port: new(int32(8041))}); err == nil {
		t.Error("another node took it")
	}
	if _, err := mintOf("other", "").Container(token, nodeA); err == nil {
		t.Error("another gateway took it")
	}
	if _, err := mint.Container(mint.Token(Identity{attempt, "ann", nodeA, mint.Key()}), nodeA); err == nil {
		t.Error("a node token passed for a container's")
	}
}

var older = "HDTS\x00\x02" + "\x00\x01i\x01p\x10" + masterKind + "\x00" + "\x02s3\x8e\x01\x2c" + strings.Repeat("i", 300) + "\x00\x02S3\x01s" + "\x01\x01k\x01v" + "\x00\x00"

func TestAFileKeepsAllButTheGatewaysOwnTokens(t *testing.T) {
	want := &hadooppb.Credentials{
		Tokens:  []*hadooppb.Credentials_Entry{{Alias: new("s3"), Token: &hadooppb.Token{Identifier: bytes.Repeat([]byte("i"), 300), Password: []byte{}, Kind: new("S3"), Service: new("s")}}},
		Secrets: []*hadooppb.Credentials_Entry{{Alias: new("k"), Secret: []byte("v")}},
	}
	if got, err := ReadFile([]byte(older)); !proto.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if got := string(File(want)); !strings.HasPrefix(got, writableFormat) || !strings.HasSuffix(older[:len(older)-2], got[len(writableFormat)+1:]) {
		t.Errorf("it is written as %q", got)
	}
	for n := 1; n < len(older)-2; n++ { // the last two bytes are padding
		if _, err := ReadFile([]byte(older[:n])); err == nil {
			t.Errorf("its first %d bytes were taken for a file", n)
		}
	}
}

func FuzzTokenFile(f *testing.F) {
	f.Add([]byte(older))
	f.Add([]byte("HDTS\x01\x08\x12\x06\x0a\x01k\x1a\x01v"))
	f.Fuzz(func(t *testing.T, data []byte) {
		creds, err := ReadFile(data)
		if err != nil {
			return
		}
		// The older format cannot tell an empty field from none, so only a second trip must change nothing.
		file := File(creds)
		if again, err := ReadFile(file); err != nil || !bytes.Equal(File(again), file) || len(again.GetTokens()) != len(creds.GetTokens()) {
			t.Fatalf("%v came back as %v, %v", creds, again, err)
		}
	})
}
