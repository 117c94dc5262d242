package client

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// ErrResultsMissing means that the node could not keep some of the files that a container's Outputs matched.
var ErrResultsMissing = errors.New("not all were kept")

// Kept returns the Keep of an application's submission, even after the cluster has forgotten the rest of it.
// The error is [apierr.NotFound] if it kept nothing, or if that has expired.
func (c *Client) Kept(ctx context.Context, app ids.App) ([]launch.File, error) {
	return c.kept(ctx, app.String())
}

// Download writes the content of a file that [Client.Kept] returned.
func (c *Client) Download(ctx context.Context, app ids.App, file launch.File, to io.Writer) error {
	return c.download(ctx, app.String(), file, to)
}

// FetchResults puts the files that a container's Outputs matched in dir, replacing any of the same names, and counts them.
// It makes dir only if there are some. The error is [apierr.NotFound] if they were never stored, or have expired.
// After [ErrResultsMissing] the files in dir are whole; after any other error they may not be.
func (c *Client) FetchResults(ctx context.Context, id ids.Container, dir string) (files int, err error) {
	kept, err := c.kept(ctx, id.String())
	if err != nil || len(kept) == 0 {
		return 0, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil { //nolint:gosec // the user's umask decides
		return 0, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	from, to := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		to.CloseWithError(c.download(ctx, id.String(), kept[0], to))
	}()
	files, err = unpackResults(from, root)
	from.CloseWithError(err)
	<-done
	return files, err
}

func (c *Client) kept(ctx context.Context, id string) (files []launch.File, err error) {
	var reply weftv1.ListKeptReply
	err = c.conn.Call(ctx, "kept-list", &weftv1.ListKeptRequest{Id: id}, &reply)
	for _, file := range reply.GetFiles() {
		files = append(files, launch.FileFromProto(file))
	}
	return files, err
}

func (c *Client) download(ctx context.Context, id string, file launch.File, to io.Writer) error {
	hash := sha256.New()
	to = io.MultiWriter(to, hash)
	for offset := int64(0); offset < file.Size; offset += launch.ChunkSize {
		var reply weftv1.ReadKeptReply
		if err := c.conn.Call(ctx, "kept-read", &weftv1.ReadKeptRequest{Id: id, Sha256: file.SHA256, Offset: offset}, &reply); err != nil {
			return err
		}
		if _, err := to.Write(reply.GetData()); err != nil {
			return err
		}
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != file.SHA256 {
		return fmt.Errorf("%q of %s is damaged: its SHA-256 is %s, not %s", file.Name, id, got, file.SHA256)
	}
	return nil
}

// unpackResults does not trust the node: it makes only plain files, inside root, and no more than a node may send.
func unpackResults(from io.Reader, root *os.Root) (files int, err error) {
	const maxBytes, maxFiles = 1 << 30, 200_000
	plain, err := gzip.NewReader(from)
	if err != nil {
		return 0, err
	}
	var missing error
	for archive, room := tar.NewReader(plain), int64(maxBytes); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			if _, err = io.CopyN(io.Discard, plain, 1); errors.Is(err, io.EOF) { // the checksums come last
				return files, missing
			}
			return files, cmp.Or(err, errors.New("the results go on past their end"))
		case err != nil:
			return files, err
		case header.Typeflag == tar.TypeXGlobalHeader:
			if why := header.PAXRecords["comment"]; why != "" {
				missing = fmt.Errorf("%w: %s", ErrResultsMissing, why)
			}
			continue
		case header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name):
			return files, fmt.Errorf("the result %.200q is not a plain file inside its folder", header.Name)
		case header.Size > room || files == maxFiles:
			return files, fmt.Errorf("the results pass the limit of %d MiB or %d files", maxBytes>>20, maxFiles)
		}
		if err := writeResult(root, header, archive); err != nil {
			return files, err
		}
		files, room = files+1, room-header.Size
	}
}

func writeResult(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o777); err != nil {
		return err
	}
	// What is there may be a link, whose target is not to be written.
	if err := root.Remove(header.Name); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
