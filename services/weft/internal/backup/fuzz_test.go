package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	journalpb "github.com/weftrm/weft/schemas/journal"
)

// FuzzBackupFile gives any content a checksum that holds, and wants it to be read or refused as invalid.
// With one bit changed after that, it must be refused.
func FuzzBackupFile(f *testing.F) {
	var whole bytes.Buffer
	err := encode(&whole, func(add func(*record) error) error {
		return errors.Join(
			add(&record{Kind: &journalpb.BackupRecord_Batch{Batch: []byte("a batch")}}),
			add(&record{Kind: &journalpb.BackupRecord_HistoryEnd{HistoryEnd: 7}}))
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(whole.Bytes()[:whole.Len()-sha256.Size], uint(30))
	f.Add([]byte(magic+"1\r\n"), uint(0))
	path := filepath.Join(f.TempDir(), "backup")
	f.Fuzz(func(t *testing.T, content []byte, at uint) {
		sum := sha256.Sum256(content)
		data := slices.Concat(content, sum[:])
		if err := readThrough(path, data); err != nil && !errors.Is(err, ErrInvalid) {
			t.Fatalf("got %v", err)
		}
		data[at%uint(len(data))] ^= 1
		if err := readThrough(path, data); !errors.Is(err, ErrInvalid) {
			t.Fatalf("with a changed bit, got %v", err)
		}
	})
}

func readThrough(path string, data []byte) error {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	file, err := Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, err := range file.records() {
		if err != nil {
			return err
		}
	}
	return nil
}
