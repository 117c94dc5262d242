package check_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	someUUID      = "6f1c1a52-8d0b-4c57-9a35-0d1f6c9e7b21"
	someApp       = "application_1700000000000_0001"
	someContainer = "container_1700000000000_0001_01_000002"

	day     = 24 * 60 * 60 * 1000 // in milliseconds
	century = 100 * 365 * day
)

var someHash = strings.Repeat("0f", 32)

// rule is a check of one kind of message, which it takes as JSON without the outer braces.
type rule struct {
	t     *testing.T
	check func(fields string) error
}

func ruleOf[M any, P interface {
	*M
	proto.Message
}](t *testing.T, check func(P) error) rule {
	return rule{t, func(fields string) error {
		message := P(new(M))
		if err := protojson.Unmarshal([]byte("{"+fields+"}"), message); err != nil {
			t.Fatalf("%.200s: %v", fields, err)
		}
		return check(message)
	}}
}

// within returns the rule with the fields put in a frame, in the place of its %s.
func (r rule) within(frame string) rule {
	return rule{r.t, func(fields string) error { return r.check(fmt.Sprintf(frame, fields)) }}
}

func (r rule) accepts(all ...string) {
	r.t.Helper()
	for _, fields := range all {
		if err := r.check(fields); err != nil {
			r.t.Errorf("%.200s: %v", fields, err)
		}
	}
}

func (r rule) refuses(fields, field, text string) {
	r.t.Helper()
	apitest.WantRefusal(r.t, r.check(fields), apierr.Invalid, field, text)
}

// upTo tries a number at its highest and one above, in the place of the format's %d.
func (r rule) upTo(highest int, field, format string) {
	r.t.Helper()
	apitest.WantLimit(r.t, highest, apierr.Invalid, field, func(n int) error { return r.check(fmt.Sprintf(format, n)) })
}

// from tries a number at its lowest and one below.
func (r rule) from(lowest int, field, format string) {
	r.t.Helper()
	r.accepts(fmt.Sprintf(format, lowest))
	r.refuses(fmt.Sprintf(format, lowest-1), field, fmt.Sprintf("not %d", lowest-1))
}

// bytes tries a text at its longest and one byte longer, in the place of the format's %s.
func (r rule) bytes(limit int, field, format string) {
	r.t.Helper()
	apitest.WantLimit(r.t, limit, apierr.Limit, field, func(n int) error { return r.check(fmt.Sprintf(format, apitest.Text(n))) })
}

// items tries a list at its longest and one item longer. Each item has its number in the place of its %d.
func (r rule) items(limit int, field, format, item string) {
	r.t.Helper()
	apitest.WantLimit(r.t, limit, apierr.Limit, field, func(n int) error { return r.check(fmt.Sprintf(format, apitest.Numbered(n, item))) })
}

// name tries a text that has the limit of names.
func (r rule) name(field, format string) {
	r.t.Helper()
	r.bytes(apitest.Stated(r.t, "Names", 0), field, format)
}

// word tries a name that may not be empty.
func (r rule) word(field, format string) {
	r.t.Helper()
	r.name(field, format)
	r.refuses(fmt.Sprintf(format, ""), field, "is required")
}

// attributes tries the attributes of an ask or a node, whose field has this path.
func (r rule) attributes(field string) {
	r.t.Helper()
	r.items(apitest.Stated(r.t, "Tags and constraints", 1), field, `"attributes": {%s}`, `"a%d": "b"`)
	r.word(field, `"attributes": {"%s": "b"}`)
	r.name(field+".a", `"attributes": {"a": "%s"}`)
}

func TestResources(t *testing.T) {
	r, most := ruleOf(t, check.Resources), apitest.Stated(t, "Any amount", 0)
	r.accepts(``, `"vcores": 0.001`, `"vcores": 2.007`, `"others": {"example.com/fpga_2-a": 1}`, `"others": {"`+apitest.Text(63)+`": 1}`)
	r.from(0, "memory_mib", `"memory_mib": %d`)
	r.upTo(most, "memory_mib", `"memory_mib": %d`)
	r.from(0, "others.gpu", `"others": {"gpu": %d}`)
	r.upTo(most, "others.gpu", `"others": {"gpu": %d}`)
	r.accepts(fmt.Sprintf(`"vcores": %de-3`, most))
	for _, vcores := range []string{fmt.Sprintf("%de-3", most+1), "-0.5", "1e300", `"NaN"`, `"Infinity"`} {
		r.refuses(`"vcores": `+vcores, "vcores", fmt.Sprintf("from 0 to %d", most/1000))
	}
	r.refuses(`"vcores": 0.0001`, "vcores", "multiple of 0.001")
	r.refuses(`"vcores": 1.0005`, "vcores", "multiple of 0.001")
	for _, kind := range []string{"", "GPU", "2d", "a b", "memory", "vcores", apitest.Text(64)} {
		r.refuses(`"others": {"`+kind+`": 1}`, "others", fmt.Sprintf("%q is not a name", kind))
	}
}

func TestCutLeavesWholeCharacters(t *testing.T) {
	for limit, want := range []string{"", "a", "a", "aé", "aé"} {
		if got := check.Cut("aé", limit); got != want {
			t.Errorf("cut to %d bytes it is %q, want %q", limit, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	longest := apitest.Stated(t, "Names", 0)
	apitest.WantLimit(t, longest, apierr.Limit, "name", func(n int) error { return check.AppName(apitest.Text(n)) })
	apitest.WantLimit(t, longest, apierr.Limit, "user", func(n int) error { return check.User(apitest.Text(n)) })
	apitest.WantLimit(t, 1024, apierr.Limit, "queue", func(n int) error { return check.QueueName(apitest.Text(n)) })
	apitest.WantRefusal(t, check.User(""), apierr.Invalid, "user", "is required")
	apitest.WantRefusal(t, check.QueueName(""), apierr.Invalid, "queue", "is required")
}
