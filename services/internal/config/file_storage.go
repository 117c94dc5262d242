package config

import (
	"slices"
	"strings"

	"github.com/weftrm/weft/services/internal/system/lazyregexp"
)

// blobsURL takes the names that S3 allows a bucket, and a prefix of the characters that are safe in any store's keys.
var blobsURL = lazyregexp.New(`^s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[A-Za-z0-9._=-]+)*/?$`)

// maxBlobsURL leaves most of a key's 1,024 bytes for a blob's own name.
const maxBlobsURL = 512

func (f *configFile) checkBlobs() error {
	blobs := f.Storage.Blobs
	if blobs.Value == "" {
		return nil
	}
	parts := strings.Split(blobs.Value, "/")
	if !blobsURL.MatchString(blobs.Value) || len(blobs.Value) > maxBlobsURL || slices.Contains(parts, ".") || slices.Contains(parts, "..") {
		return blobs.Errorf("storage.blobs must be s3://bucket/prefix, not %.80q: a bucket has 3 to 63 of a-z, 0-9, . and -, "+
			"and a prefix has names of letters, digits and ._=- between slashes", blobs.Value)
	}
	return nil
}

func (f *configFile) storage() Storage {
	s := f.Storage
	storage := Storage{
		Journal: s.Journal.Value, History: s.History.Value, Logs: s.Logs.Value, Files: s.Files.Value,
		HistoryAge: s.HistoryAge.Value, LogsAge: s.LogsAge.Value, FilesAge: s.FilesAge.Value,
		Blobs: strings.TrimSuffix(s.Blobs.Value, "/"),
	}
	storage.Fixed = FixedSizes{s.Journal.Source != "", s.History.Source != "", s.Logs.Source != "", s.Files.Source != "" || storage.Blobs != ""}
	if storage.Blobs != "" && s.Files.Source == "" {
		storage.Files = defaultFilesInS3
	}
	return storage
}
