package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/transfer"
)

// ErrResultsMissing means that the node could not keep some of the files that a container's Outputs matched.
var ErrResultsMissing = errors.New("not all were kept")

// Kept returns the Keep of an application's submission, even after the cluster has forgotten the rest of it.
// A batch keeps the uploads that it names, too. An admin of its queue gets none of a batch's, and otherwise [apierr.Forbidden].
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
	if _, disk := errors.AsType[*fs.PathError](err); err != nil && !disk {
		if _, cause := io.Copy(io.Discard, from); cause != nil { // damage is known only at the end
			err = cause
		}
	}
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
	err := c.route.Download(ctx, file, to, func(ctx context.Context, offset int64, direct bool) ([]byte, *weftv1.SignedRange, error) {
		var reply weftv1.ReadKeptReply
		err := c.conn.Call(ctx, "kept-read", &weftv1.ReadKeptRequest{Id: id, Sha256: file.SHA256, Offset: offset, Direct: direct}, &reply)
		return reply.GetData(), reply.GetSigned(), err
	})
	if errors.Is(err, transfer.ErrDamaged) {
		return fmt.Errorf("%q of %s: %w", file.Name, id, err)
	}
	return err
}
