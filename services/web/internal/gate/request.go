package gate

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// Request is one that has passed the gate.
type Request struct {
	Cluster *client.Client // with the rights of the token
	Token   auth.Token
	Query   url.Values

	http *http.Request
	body []byte
}

func readRequest(w http.ResponseWriter, r *http.Request, token auth.Token) (*Request, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, apierr.New(apierr.Invalid, "", "the query cannot be read: %.200v", err)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, withStatus{apierr.New(apierr.Limit, "", "a body may have up to %d bytes", maxBody), http.StatusRequestEntityTooLarge}
	} else if err != nil {
		return nil, apierr.New(apierr.Invalid, "", "the body cannot be read: %v", err)
	}
	return &Request{Token: token, Query: query, http: r, body: body}, nil
}

// Path returns the part of the path that a wildcard of the route stands for.
func (r *Request) Path(name string) string { return r.http.PathValue(name) }

// App reads the wildcard id as an application's.
func (r *Request) App() (ids.App, error) { return check.ID("id", r.Path("id"), ids.ParseApp) }

// Body reads the body into a struct. No body is the same as {}.
func (r *Request) Body(into any) error {
	if len(bytes.TrimSpace(r.body)) == 0 {
		return nil
	}
	if !json.Valid(r.body) {
		return apierr.New(apierr.Invalid, "", "the body is not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return apierr.New(apierr.Invalid, wrong.Field, "a JSON %.80s does not fit here", wrong.Value)
	} else if err != nil {
		return apierr.New(apierr.Invalid, "", "the body: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
