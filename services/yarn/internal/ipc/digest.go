package ipc

import (
	"crypto/md5" //nolint:gosec // Hadoop's tokens have no other mechanism
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
)

// This is the server's side of DIGEST-MD5 (RFC 2831), with no protection of later frames.

const (
	realm     = "default"
	digestURI = "/" + realm
)

func challenge(nonce string) []byte {
	return []byte(`realm="` + realm + `",nonce="` + nonce + `",qop="auth",charset=utf-8,algorithm=md5-sess`)
}

// directive need not unescape, since every value that is used is base64 or hexadecimal.
var directive = regexp.MustCompile(`([a-z-]+)=(?:"([^"]*)"|([^,]*))`)

// verify checks a client's answer to a challenge. It returns the token's identifier, and the server's own proof.
func verify(answer []byte, nonce string, passwordOf func(identifier []byte) ([]byte, error)) (identifier, proof []byte, err error) {
	said := map[string]string{}
	for _, match := range directive.FindAllStringSubmatch(string(answer), -1) {
		said[match[1]] = match[2] + match[3]
	}
	if identifier, err = base64.StdEncoding.DecodeString(said["username"]); err != nil {
		return nil, nil, Throw(InvalidToken, "the token's identifier is not base64")
	}
	password, err := passwordOf(identifier)
	if err != nil {
		return nil, nil, err
	}
	d := digest{said["username"], base64.StdEncoding.EncodeToString(password), realm, nonce, said["cnonce"]}
	if subtle.ConstantTimeCompare([]byte(said["response"]), []byte(d.of("AUTHENTICATE:"+digestURI))) != 1 {
		return nil, nil, Throw(InvalidToken, "the token is not one that this gateway gave out")
	}
	return identifier, []byte("rspauth=" + d.of(":"+digestURI)), nil
}

type digest struct{ user, password, realm, nonce, clientNonce string }

func (d digest) of(a2 string) string {
	hash := func(parts ...string) []byte {
		sum := md5.Sum([]byte(strings.Join(parts, ":"))) //nolint:gosec // as above
		return sum[:]
	}
	a1 := hash(string(hash(d.user, d.realm, d.password)), d.nonce, d.clientNonce)
	return hex.EncodeToString(hash(hex.EncodeToString(a1), d.nonce, "00000001", d.clientNonce, "auth", hex.EncodeToString(hash(a2))))
}
