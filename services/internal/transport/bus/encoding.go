package bus

import (
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/shared/apierr"
)

// isJSON cannot mistake protobuf, in which { would open a group, and no message has one.
func isJSON(body []byte) bool { return len(body) > 0 && body[0] == '{' }

func decode(body []byte, request proto.Message, mayBeEmpty bool) error {
	name := request.ProtoReflect().Descriptor().Name()
	switch {
	case len(body) > MaxRequest:
		return apierr.New(apierr.Limit, "", "the body is too large: %d bytes, and the limit is %d; split the request", len(body), MaxRequest)
	case len(body) == 0 && !mayBeEmpty:
		return apierr.New(apierr.Invalid, "", "the body is empty; send the %s as protobuf or JSON", name)
	case isJSON(body):
		if err := protojson.Unmarshal(body, request); err != nil {
			return apierr.New(apierr.Invalid, "", "the body is not a valid %s in JSON: %.500v", name, err)
		}
	default:
		// Unknown fields are dropped, or they would be stored, and gain a meaning in some later version.
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, request); err != nil {
			return apierr.New(apierr.Invalid, "", "the body is not a valid %s in protobuf, and JSON must start with {: %v", name, err)
		}
	}
	return nil
}

func encode(reply proto.Message, asJSON bool) ([]byte, error) {
	if asJSON {
		return protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(reply)
	}
	return proto.Marshal(reply)
}
