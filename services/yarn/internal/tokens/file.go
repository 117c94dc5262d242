package tokens

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

// A token file begins with one of these.
const (
	writableFormat = "HDTS\x00"
	protobufFormat = "HDTS\x01"
)

var errCutShort = errors.New("it is cut short")

// ReadFile reads a token file of either format. No bytes are no credentials. It leaves out the gateway's own
// tokens, which Spark copies to its executors, and which would otherwise enter the journal.
func ReadFile(data []byte) (*hadooppb.Credentials, error) {
	var creds hadooppb.Credentials
	var err error
	if body, ok := bytes.CutPrefix(data, []byte(writableFormat)); ok {
		err = (&writable{rest: body}).credentials(&creds)
	} else if body, ok := bytes.CutPrefix(data, []byte(protobufFormat)); ok {
		message, n := protowire.ConsumeBytes(body)
		err = errors.Join(protowire.ParseError(n), proto.Unmarshal(message, &creds))
	} else if len(data) > 0 {
		err = fmt.Errorf("it begins with %.5q", data)
	}
	if err != nil {
		return nil, fmt.Errorf("the tokens are not a Hadoop token file: %w", err)
	}
	creds.Tokens = slices.DeleteFunc(creds.Tokens, func(entry *hadooppb.Credentials_Entry) bool {
		return slices.Contains([]string{masterKind, nodeKind, containerKind}, entry.GetToken().GetKind())
	})
	return &creds, nil
}

// File returns a token file in the format that Hadoop 3 added.
func File(creds *hadooppb.Credentials) ([]byte, error) {
	message, err := proto.Marshal(creds)
	return protowire.AppendBytes([]byte(protobufFormat), message), err
}

// writable reads the older format. After a failure it returns zeros.
type writable struct {
	rest []byte
	err  error
}

func (w *writable) credentials(into *hadooppb.Credentials) error {
	for n := w.length(); n > 0 && w.err == nil; n-- {
		into.Tokens = append(into.Tokens, &hadooppb.Credentials_Entry{
			Alias: w.text(), Token: &hadooppb.Token{Identifier: w.bytes(), Password: w.bytes(), Kind: w.text(), Service: w.text()},
		})
	}
	for n := w.length(); n > 0 && w.err == nil; n-- {
		into.Secrets = append(into.Secrets, &hadooppb.Credentials_Entry{Alias: w.text(), Secret: w.bytes()})
	}
	return w.err
}

func (w *writable) text() *string { return new(string(w.bytes())) }

func (w *writable) bytes() []byte { return w.take(w.length()) }

// length reads a vint: a byte below 128, or 0x8F to 0x8D for a number in the next one to three bytes.
func (w *writable) length() (n int) {
	switch first := w.take(1); {
	case w.err != nil:
	case first[0] < 0x80:
		n = int(first[0])
	case first[0] >= 0x8D && first[0] <= 0x8F:
		for _, b := range w.take(0x90 - int(first[0])) {
			n = n<<8 | int(b)
		}
	default:
		w.err = errors.New("a length in it is out of range")
	}
	return n
}

func (w *writable) take(n int) (taken []byte) {
	if w.err == nil && n > len(w.rest) {
		w.err = errCutShort
	}
	if w.err == nil {
		taken, w.rest = w.rest[:n], w.rest[n:]
	}
	return taken
}
