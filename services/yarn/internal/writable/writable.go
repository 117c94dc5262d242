// Package writable owns the numbers, byte strings and tokens of Hadoop's older serialisation.
package writable

import (
	"errors"
	"math/bits"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

// AppendVInt appends a number as WritableUtils.writeVLong does: one byte up to 127, and otherwise a byte
// that says how many follow, and then those, highest first.
func AppendVInt(to []byte, n uint64) []byte {
	if n < 0x80 {
		return append(to, byte(n))
	}
	length := (bits.Len64(n) + 7) / 8
	to = append(to, byte(0x90-length))
	for shift := 8 * (length - 1); shift >= 0; shift -= 8 {
		to = append(to, byte(n>>shift))
	}
	return to
}

// AppendBytes appends a length and the bytes, which is also the form of a Text.
func AppendBytes[T string | []byte](to []byte, data T) []byte {
	return append(AppendVInt(to, uint64(len(data))), data...)
}

// AppendToken reverses [Reader.Token].
func AppendToken(to []byte, t *hadooppb.Token) []byte {
	to = AppendBytes(AppendBytes(to, t.GetIdentifier()), t.GetPassword())
	return AppendBytes(AppendBytes(to, t.GetKind()), t.GetService())
}

var errCutShort = errors.New("it is cut short")

// Reader reads from the front of some bytes. After a failure it returns zeros.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a reader of data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Token reads a token.
func (r *Reader) Token() *hadooppb.Token {
	return &hadooppb.Token{Identifier: r.Bytes(), Password: r.Bytes(), Kind: new(r.Text()), Service: new(r.Text())}
}

// Text reads a length and that much text.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Bytes reads a length and that many bytes.
func (r *Reader) Bytes() []byte { return r.take(r.Length()) }

// Length reads a number below 16 Mi.
func (r *Reader) Length() (n int) {
	switch first := r.take(1); {
	case r.err != nil:
	case first[0] < 0x80:
		n = int(first[0])
	case first[0] >= 0x8D && first[0] <= 0x8F:
		for _, b := range r.take(0x90 - int(first[0])) {
			n = n<<8 | int(b)
		}
	default:
		r.err = errors.New("a length in it is out of range")
	}
	return n
}

func (r *Reader) take(n int) (taken []byte) {
	if r.err == nil && n > len(r.rest) {
		r.err = errCutShort
	}
	if r.err == nil {
		taken, r.rest = r.rest[:n], r.rest[n:]
	}
	return taken
}
