package blobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	signedLife = 5 * time.Minute

	// s3Tries covers a kept connection that the store has closed. Callers try again for longer.
	s3Tries = 2
)

// S3 is a [Store] under one prefix of a bucket, in any store that speaks S3.
//
// Some stores keep objects as files, so no key should be another's folder, as "a" is of "a/b".
type S3 struct {
	core           *minio.Core
	transport      *countingTransport
	name           string // for errors
	bucket, prefix string // the prefix is empty, or ends in a slash
}

var _ Store = (*S3)(nil)

// OpenS3 takes s3://bucket/prefix, and the rest from the usual AWS settings. It makes no request.
func OpenS3(location string) (*S3, error) {
	bucket, prefix, err := parseS3Location(location)
	if err != nil {
		return nil, err
	}
	endpoint, err := s3Endpoint()
	if err != nil {
		return nil, err
	}
	transport, err := s3Transport()
	if err != nil {
		return nil, err
	}
	keys, err := s3Keys(transport)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s at %s", location, endpoint.Host)
	counted := &countingTransport{Transport: transport}
	core, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Transport: counted, Region: s3Region(), MaxRetries: s3Tries,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &S3{core: core, transport: counted, name: name, bucket: bucket, prefix: prefix}, nil
}

// Close ends the connections that were kept for later requests.
func (s *S3) Close() { s.transport.CloseIdleConnections() }

// Put hashes nothing, since readers check what they get.
func (s *S3) Put(ctx context.Context, key Key, data []byte) error {
	object, err := s.object(key)
	if err != nil {
		return err
	}
	_, err = s.core.PutObject(ctx, s.bucket, object, bytes.NewReader(data), int64(len(data)), "", "", minio.PutObjectOptions{DisableContentSha256: true})
	if minio.ToErrorResponse(err).Code == minio.InternalError { // SeaweedFS has no other answer for it
		return fmt.Errorf("%s could not store a blob, and may be full: it says only %s", s.name, minio.InternalError)
	}
	return s.explain(err)
}

// Read returns exactly length bytes from an offset, or an error.
func (s *S3) Read(ctx context.Context, key Key, offset, length int64) ([]byte, error) {
	object, err := s.object(key)
	switch {
	case err != nil:
		return nil, err
	case offset < 0 || length < 0:
		return nil, fmt.Errorf("no blob has %d bytes at offset %d", length, offset)
	case length == 0: // which no range can say
		return nil, nil
	}
	var options minio.GetObjectOptions
	span := fmt.Sprintf("%d-%d", offset, offset+length-1)
	options.Set("Range", "bytes="+span)
	body, info, header, err := s.core.GetObject(ctx, s.bucket, object, options)
	short := fmt.Errorf("%s: %w, or ends before byte %d", s.name, ErrNotFound, offset+length)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return nil, short
	} else if err != nil {
		return nil, s.explain(err)
	}
	defer body.Close()
	// A store cuts a range at the blob's end, and may send the whole blob in place of one.
	given := header.Get("Content-Range")
	if info.Size >= 0 && info.Size < length && (given == "" || strings.HasSuffix(given, "/"+strconv.FormatInt(offset+info.Size, 10))) {
		return nil, short
	}
	if whole := offset == 0 && info.Size == length; !whole && !strings.HasPrefix(given, "bytes "+span+"/") {
		return nil, fmt.Errorf("%s gave %d bytes of blob %s, in place of the %d at offset %d", s.name, info.Size, key, length, offset)
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, s.explain(fmt.Errorf("read blob %s: %w", key, err))
	}
	return data, nil
}

// Size returns the length of a blob.
func (s *S3) Size(ctx context.Context, key Key) (int64, error) {
	object, err := s.object(key)
	if err != nil {
		return 0, err
	}
	info, err := s.core.StatObject(ctx, s.bucket, object, minio.StatObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey { // the answer has no body to say what is missing
		if exists, err := s.core.BucketExists(ctx, s.bucket); err != nil {
			return 0, s.explain(err)
		} else if !exists {
			return 0, s.explain(minio.ErrorResponse{Code: minio.NoSuchBucket})
		}
	}
	return info.Size, s.explain(err)
}

// Delete passes over keys that are not there.
func (s *S3) Delete(ctx context.Context, keys []Key) (err error) {
	objects := make([]minio.ObjectInfo, len(keys))
	for i, key := range keys {
		if objects[i].Key, err = s.object(key); err != nil {
			return err
		}
	}
	results, err := s.core.RemoveObjectsWithIter(ctx, s.bucket, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err != nil {
		return s.explain(err)
	}
	for result := range results {
		if err := s.explain(result.Err); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return s.explain(ctx.Err()) // for which the library stops without a word
}

// List passes over objects whose names could be no key. It ends at its first error.
func (s *S3) List(ctx context.Context) iter.Seq2[Key, error] {
	return func(yield func(Key, error) bool) {
		options := minio.ListObjectsOptions{Prefix: s.prefix, Recursive: true, FetchOwner: new(false)}
		for object := range s.core.ListObjectsIter(ctx, s.bucket, options) {
			if object.Err != nil {
				yield("", s.explain(object.Err))
				return
			}
			key, ours := strings.CutPrefix(object.Key, s.prefix)
			if ours && validS3Key(Key(key)) && !yield(Key(key), nil) {
				return
			}
		}
		if ctx.Err() != nil { // for which the library stops without a word
			yield("", s.explain(ctx.Err()))
		}
	}
}

// SignPut returns a URL to which anyone may PUT exactly length bytes, for five minutes and any number of times.
func (s *S3) SignPut(ctx context.Context, key Key, length int64) (string, error) {
	return s.sign(ctx, http.MethodPut, key, http.Header{"Content-Length": {strconv.FormatInt(length, 10)}})
}

// SignGet returns a URL from which anyone may GET a blob, or any range of it, for five minutes.
func (s *S3) SignGet(ctx context.Context, key Key) (string, error) {
	return s.sign(ctx, http.MethodGet, key, nil)
}

func (s *S3) sign(ctx context.Context, method string, key Key, header http.Header) (string, error) {
	object, err := s.object(key)
	if err != nil {
		return "", err
	}
	signed, err := s.core.PresignHeader(ctx, method, s.bucket, object, signedLife, nil, header)
	if err != nil {
		return "", s.explain(err)
	}
	return signed.String(), nil
}

func (s *S3) object(key Key) (string, error) {
	if !validS3Key(key) {
		return "", fmt.Errorf("%.80q is not the key of a blob", key)
	}
	return s.prefix + string(key), nil
}

// validS3Key also refuses empty parts between slashes, which stores drop or take for folders.
func validS3Key(key Key) bool {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-/"
	return strings.Trim(string(key), alphabet) == "" && !strings.Contains("/"+string(key)+"/", "//")
}

// explain names the store and the cause. It leaves out the request's URL.
func (s *S3) explain(err error) error {
	if err == nil {
		return nil
	}
	if answer, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return s.explainAnswer(answer)
	}
	if noKeys, ok := errors.AsType[noKeysError](err); ok {
		return fmt.Errorf("%s: %w", s.name, noKeys)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer in time: %w", s.name, context.DeadlineExceeded)
	}
	if request, ok := errors.AsType[*url.Error](err); ok && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("%s cannot be reached: %w", s.name, request.Err)
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

// s3FullCodes are what MinIO and Ceph say of a quota. Others give the status 507.
var s3FullCodes = []string{"XMinioAdminBucketQuotaExceeded", "QuotaExceeded"}

func (s *S3) explainAnswer(answer minio.ErrorResponse) error {
	switch {
	case answer.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", s.name, ErrNotFound)
	case answer.Code == minio.NoSuchBucket:
		return fmt.Errorf("%s: there is no bucket %s; make it", s.name, s.bucket)
	case answer.StatusCode == http.StatusInsufficientStorage || slices.Contains(s3FullCodes, answer.Code):
		return fmt.Errorf("%s: %w (%s)", s.name, ErrFull, answer.Code)
	case answer.StatusCode == http.StatusForbidden || answer.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s refused the cluster's AWS keys: %s: %.200q", s.name, answer.Code, answer.Message)
	default:
		return fmt.Errorf("%s answered %s: %.200q", s.name, answer.Code, answer.Message)
	}
}
