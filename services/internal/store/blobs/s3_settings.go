package blobs

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	s3IdleConnections = 256

	// roleTimeout bounds each request for a role's keys, for which all callers wait.
	roleTimeout = 3 * time.Second
)

// parseS3Location takes the prefix as it is written, as the aws command does.
func parseS3Location(location string) (bucket, prefix string, err error) {
	rest, ok := strings.CutPrefix(location, "s3://")
	bucket, prefix, _ = strings.Cut(rest, "/")
	prefix = strings.TrimSuffix(prefix, "/")
	if !ok || strings.ContainsAny(rest, "@?") { // it may hold keys, so it is not repeated
		return "", "", errors.New("an S3 store is written s3://BUCKET/PREFIX, with its address in AWS_ENDPOINT_URL and its keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketNameStrict(bucket); err != nil {
		return "", "", fmt.Errorf("%.80q is not the name of a bucket: %w", bucket, err)
	}
	if prefix == "" {
		return bucket, "", nil
	}
	if !fs.ValidPath(prefix) || prefix == "." {
		return "", "", fmt.Errorf("the prefix %.80q must be UTF-8, and no part of it may be . or .. or empty", prefix)
	}
	return bucket, prefix + "/", nil
}

// s3Endpoint is Amazon's by default, of which the library finds the region's own.
func s3Endpoint() (*url.URL, error) {
	for _, name := range []string{"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"} {
		text := os.Getenv(name)
		if text == "" {
			continue
		}
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || strings.Trim(u.Path, "/") != "" {
			return nil, fmt.Errorf("%s must be https://HOST or http://HOST, with a port if need be, and nothing more", name)
		}
		return u, nil
	}
	return &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}, nil
}

// s3Region may be empty. The library then asks the store, once.
func s3Region() string { return cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")) }

func s3Transport() (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = s3IdleConnections, s3IdleConnections
	if bundle := os.Getenv("AWS_CA_BUNDLE"); bundle != "" {
		text, err := os.ReadFile(bundle)
		if err != nil {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %s has no certificate in PEM", bundle)
		}
	}
	return transport, nil
}

func s3Keys(transport *http.Transport) (*credentials.Credentials, error) {
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	if (id == "") != (secret == "") {
		return nil, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
	}
	if id != "" {
		return credentials.NewStaticV4(id, secret, os.Getenv("AWS_SESSION_TOKEN")), nil
	}
	role := &credentials.IAM{Client: &http.Client{Transport: transport, Timeout: roleTimeout}, Region: s3Region()}
	return credentials.New(&profileOrRole{role: role}), nil
}

// noKeysError is a failure to find keys, which is no fault of the store.
type noKeysError string

func (e noKeysError) Error() string { return "there are no AWS keys: " + string(e) }

// profileOrRole takes keys from the shared files, or else from the role of the machine, container or pod. The
// library's own chain would drop the causes, pass over a profile that was asked for, and go on with no keys.
type profileOrRole struct {
	role    *credentials.IAM
	current credentials.Provider
}

func (p *profileOrRole) IsExpired() bool { return p.current == nil || p.current.IsExpired() }

func (p *profileOrRole) Retrieve() (credentials.Value, error) { return p.RetrieveWithCredContext(nil) }

func (p *profileOrRole) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	p.current = nil
	profile := new(credentials.FileAWSCredentials)
	keys, err := profile.RetrieveWithCredContext(cc)
	if err == nil && keys.AccessKeyID != "" {
		p.current = profile
		return keys, nil
	}
	name := os.Getenv("AWS_PROFILE")
	cause := fmt.Sprintf("AWS_ACCESS_KEY_ID is not set, and the shared credentials file gives none for the profile %q", cmp.Or(name, "default"))
	if errors.Is(err, fs.ErrPermission) { // other errors may quote a line of the file
		cause += ": " + err.Error()
	}
	if name != "" || instanceRoleIsOff() {
		return credentials.Value{}, noKeysError(cause)
	}
	if keys, err = p.role.RetrieveWithCredContext(cc); err != nil {
		return credentials.Value{}, noKeysError(cause + "; nor does a role: " + err.Error())
	}
	p.current = p.role
	return keys, nil
}

// instanceRoleIsOff is true if the only role left to try is the machine's, and that is forbidden.
func instanceRoleIsOff() bool {
	other := cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
	return other == "" && strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true")
}
