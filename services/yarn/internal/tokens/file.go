package tokens

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/yarn/internal/writable"
)

// A token file begins with one of these.
const (
	writableFormat = "HDTS\x00"
	protobufFormat = "HDTS\x01"
)

// ReadFile reads a token file of either format. No bytes are no credentials. It leaves out the gateway's own
// tokens, which Spark copies to its executors, and which would otherwise enter the journal.
func ReadFile(data []byte) (*hadooppb.Credentials, error) {
	var creds hadooppb.Credentials
	var err error
	if body, ok := bytes.CutPrefix(data, []byte(writableFormat)); ok {
		err = readWritable(writable.NewReader(body), &creds)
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

// File returns a token file in the older format, which every version of Hadoop reads.
func File(creds *hadooppb.Credentials) []byte {
	file := writable.AppendVInt([]byte(writableFormat), uint64(len(creds.GetTokens())))
	for _, entry := range creds.GetTokens() {
		file = writable.AppendToken(writable.AppendBytes(file, entry.GetAlias()), entry.GetToken())
	}
	file = writable.AppendVInt(file, uint64(len(creds.GetSecrets())))
	for _, entry := range creds.GetSecrets() {
		file = writable.AppendBytes(writable.AppendBytes(file, entry.GetAlias()), entry.GetSecret())
	}
	return file
}

func readWritable(r *writable.Reader, into *hadooppb.Credentials) error {
	for n := r.Length(); n > 0 && r.Err() == nil; n-- {
		into.Tokens = append(into.Tokens, &hadooppb.Credentials_Entry{Alias: new(r.Text()), Token: r.Token()})
	}
	for n := r.Length(); n > 0 && r.Err() == nil; n-- {
		into.Secrets = append(into.Secrets, &hadooppb.Credentials_Entry{Alias: new(r.Text()), Secret: r.Bytes()})
	}
	return r.Err()
}
