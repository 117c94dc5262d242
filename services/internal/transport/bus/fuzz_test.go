package bus

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// FuzzDecode wants a body to mean the same in both encodings, or to get a refusal that can be sent.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		"", "{", "\x0a\x01x\x10\x05", "\x1a\x07\x32\x05\x0a\x03a\xffb", "\xf8\x07\x01",
		`{"cursor": "0.1.2", "asks": [{"id": "1", "resources": {"vcores": "NaN"}, "launch": {"env": {"a": "é"}}, "strict": 9}], "commit": {"checkpoint": "YQ=="}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		request := new(weftv1.AllocateRequest)
		if refusal := decode(body, request, false); refusal != nil {
			if _, err := encode(&weftv1.Reply{Error: apierr.Proto(refusal)}, isJSON(body)); err != nil || errors.Is(refusal, apierr.Internal) {
				t.Fatalf("the refusal %q gives %v", refusal, err)
			}
			return
		}
		for _, asJSON := range []bool{false, isJSON(body)} { // a launch in protobuf may hold bytes that JSON cannot
			again := new(weftv1.AllocateRequest)
			encoded, err := encode(request, asJSON)
			if err := errors.Join(err, decode(encoded, again, true)); err != nil || !proto.Equal(request, again) {
				t.Fatalf("%v comes back as %v, %v", request, again, err)
			}
		}
	})
}
