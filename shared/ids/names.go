package ids

import (
	"fmt"
	"net/url"
	"strings"
)

// User is the name of a person or a program that holds credentials.
type User string

// Node is the name of a machine.
type Node string

// Token makes a name safe as one token of a NATS subject. Each byte other than A-Z, a-z, 0-9, _ and -
// becomes = and two capital hexadecimal digits, so first.last is first=2Elast.
func Token[Name ~string](name Name) string {
	var token strings.Builder
	for _, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-' {
			token.WriteByte(c)
		} else {
			fmt.Fprintf(&token, "=%02X", c)
		}
	}
	return token.String()
}

// ParseToken reverses [Token]. It accepts only what Token makes, so that a name has one token.
func ParseToken[Name ~string](token string) (Name, error) {
	name, err := url.PathUnescape(strings.ReplaceAll(token, "=", "%"))
	if err != nil || name == "" || Token(name) != token {
		return "", fmt.Errorf("%.80q is not an encoded name", token)
	}
	return Name(name), nil
}
