package hdfs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	gohdfs "github.com/colinmarc/hdfs/v2"

	"github.com/weftrm/weft/shared/ids"
)

// notReady is the answer of a NameNode that is starting, or has too much to do.
type notReady struct{ error }

type remoteError interface {
	error
	gohdfs.Error
}

// folder is the file system below a path.
type folder struct {
	client *gohdfs.Client
	user   ids.User
	top    string
}

func (f folder) Open(name string) (fs.File, error) {
	reader, err := f.client.Open(path.Join(f.top, name))
	if err != nil {
		return nil, explain(err, f.user)
	}
	return &file{reader: reader, user: f.user}, nil
}

type file struct {
	reader   *gohdfs.FileReader
	user     ids.User
	buffered *bufio.Reader // the library reads less than a checksum's 512 bytes badly
}

func (f *file) Stat() (fs.FileInfo, error) { return f.reader.Stat(), nil }

func (f *file) Close() error { return f.reader.Close() }

func (f *file) Read(p []byte) (n int, err error) {
	defer func() {
		if cause := recover(); cause != nil { // the library trusts the sizes in a DataNode's packets
			n, err = 0, fmt.Errorf("a DataNode sent what cannot be read: %v", cause)
		}
	}()
	if f.buffered == nil {
		f.buffered = bufio.NewReaderSize(f.reader, 64<<10)
	}
	n, err = f.buffered.Read(p[:min(len(p), f.buffered.Size()-1)])
	return n, explain(err, f.user)
}

func (f *file) ReadDir(n int) (entries []fs.DirEntry, err error) {
	infos, err := f.reader.Readdir(n)
	for _, info := range infos {
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries, explain(err, f.user)
}

// explain leaves out a path that the caller gives itself, and puts the NameNode's words in place of their class.
func explain(err error, user ids.User) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	remote, isRemote := errors.AsType[remoteError](err)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case errors.Is(err, fs.ErrPermission) || isRemote && strings.HasSuffix(remote.Exception(), ".AccessControlException"):
		return fmt.Errorf("%w to the user %s", fs.ErrPermission, user)
	case !isRemote:
		return err
	}
	err = errors.New(firstLine(remote.Message()))
	if class := remote.Exception(); strings.HasSuffix(class, ".RetriableException") || strings.HasSuffix(class, ".SafeModeException") {
		return notReady{err}
	}
	return err
}

// Version differs once a file of HDFS has been replaced, or its rights have changed. It is "" for any other file.
func Version(info fs.FileInfo) string {
	status, ok := info.Sys().(*gohdfs.FileStatus)
	if !ok {
		return ""
	}
	return fmt.Sprint(status.GetFileId(), " ", status.GetOwner(), " ", status.GetGroup())
}
