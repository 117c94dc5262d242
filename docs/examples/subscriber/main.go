// Command subscriber adds a line to a file for each container that ends. It can be killed at any instant and
// started again, and no container is missed or counted twice.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: subscriber FILE")
	}
	ledger, err := os.OpenFile(os.Args[1], os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	saved, err := lastCursor(ledger)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(run(context.Background(), ledger, saved))
}

// lastCursor also drops a line that a crash has torn.
func lastCursor(ledger *os.File) (string, error) {
	text, err := io.ReadAll(ledger)
	if err != nil {
		return "", err
	}
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	cursor := bytes.TrimSpace(text[bytes.LastIndexByte(text, ' ')+1:])
	return string(cursor), ledger.Truncate(int64(len(text)))
}

func run(ctx context.Context, ledger io.Writer, saved string) error {
	c, err := client.Open(ctx, "")
	if err != nil {
		return err
	}
	defer c.Close()
	query := history.Query{Kinds: []history.Kind{history.ContainerFinish}, After: saved, FromStart: true}
	for record, err := range history.Subscribe(ctx, c, query) {
		if err != nil {
			return err // apierr.Stale, if retention has passed the cursor
		}
		end := record.ContainerFinish
		if _, err := fmt.Fprintln(ledger, end.ID, end.VCoreSeconds, record.Cursor); err != nil {
			return err
		}
	}
	return nil
}
