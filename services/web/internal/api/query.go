package api

import (
	"cmp"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/shared/apierr"
)

// decodeQuery sets the fields of a struct by their query tags. It refuses what it does not know, since a
// misspelt filter would otherwise return everything. An empty value sets nothing, but is true for a switch.
func decodeQuery(query url.Values, into any) error {
	fields := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(into).Elem().Fields() {
		fields[field.Tag.Get("query")] = value
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		field, known := fields[name]
		if !known {
			names := strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
			return apierr.New(apierr.Invalid, "", "there is no parameter %.80q; this route takes %s", name, cmp.Or(names, "none"))
		}
		if len(query[name]) > 1 && field.Kind() != reflect.Slice {
			return apierr.New(apierr.Invalid, name, "may be given only once")
		}
		for _, text := range query[name] {
			if want := set(field, text); want != "" {
				return apierr.New(apierr.Invalid, name, "must be %s, not %.80q", want, text)
			}
		}
	}
	return nil
}

// set returns what the text should have been, if it will not do.
func set(field reflect.Value, text string) (want string) {
	switch kind := field.Kind(); {
	case kind == reflect.Bool:
		on, err := strconv.ParseBool(cmp.Or(text, "true"))
		if err != nil {
			return "true or false"
		}
		field.SetBool(on)
	case text == "":
	case kind == reflect.String:
		field.SetString(text)
	case kind == reflect.Slice: // of strings
		for word := range strings.SplitSeq(text, ",") {
			field.Set(reflect.Append(field, reflect.ValueOf(word).Convert(field.Type().Elem())))
		}
	case field.CanInt():
		n, err := strconv.ParseInt(text, 10, field.Type().Bits())
		if err != nil || n < 0 {
			return "a whole number, 0 or more"
		}
		field.SetInt(n)
	default:
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return "a time such as 2026-01-31T09:00:00Z, with %2B for a plus"
		}
		field.Set(reflect.ValueOf(at))
	}
	return ""
}
