package client

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weftrm/weft/shared/launch"
)

// UploadFile uploads a regular file. The result has its base name and its time, and is executable if the file is.
func (c *Client) UploadFile(ctx context.Context, path string) (launch.File, error) {
	info, err := os.Stat(path) // before Open, which would block on a pipe
	if err != nil {
		return launch.File{}, err
	}
	if !info.Mode().IsRegular() {
		return launch.File{}, fmt.Errorf("%s is not a regular file", path)
	}
	content, err := os.Open(path)
	if err != nil {
		return launch.File{}, err
	}
	defer content.Close()
	file, err := c.Upload(ctx, filepath.Base(path), content)
	file.Executable, file.ModTime = info.Mode()&0o111 != 0, info.ModTime().UTC()
	return file, err
}
