package blobs

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
)

// countingTransport counts the requests to a store, by whether the store did its part.
type countingTransport struct {
	*http.Transport
	succeeded, failed atomic.Int64
}

// RoundTrip implements [http.RoundTripper].
func (t *countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	switch {
	case errors.Is(err, context.Canceled): // the caller has gone, which says nothing of the store
	case err == nil && (response.StatusCode < http.StatusBadRequest || request.Method != http.MethodPut && blobIsMissing(response)):
		t.succeeded.Add(1)
	default:
		t.failed.Add(1)
	}
	return response, err
}

func blobIsMissing(response *http.Response) bool {
	return response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusRequestedRangeNotSatisfiable
}

// Requests returns how many requests the store has served, and how many it has refused or not answered. A nil store has had none.
func (s *S3) Requests() (succeeded, failed int64) {
	if s == nil {
		return 0, 0
	}
	return s.transport.succeeded.Load(), s.transport.failed.Load()
}
